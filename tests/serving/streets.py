"""Simulated photos with their truth, and the weights and the flavor of a simulated detector."""

import json
from pathlib import Path

import mlflow_detmetrics as dm
from mlflow_detmetrics.inputs import simulated_detector
from mlflow_detmetrics.inputs.simulation import photo_of

FLAVOR = f"{simulated_detector.__file__}:load"
FIRST_ID = 11  # Of the truth's classes. The detector's labels count from 0.
CLASS_MAP = {label: FIRST_ID + label for label in range(6)}


class Streets:
    def __init__(self, folder, images=12):
        whole, self.folder, self.photos = dm.simulate()[0], folder, folder / "photos"
        self.photos.mkdir()
        for at in range(images):
            photo_of(whole, at).save(self.photos / f"{at}.png")
        rows = zip(whole.image.tolist(), whole.label.tolist(), whole.boxes.T.tolist(), strict=True)
        size, classes = {"width": 640, "height": 480}, enumerate(whole.classes.labels, FIRST_ID)
        self.coco = {
            "images": [{"id": at, "file_name": f"{at}.png", **size} for at in range(images)],
            "categories": [{"id": key, "name": name} for key, name in classes],
            "annotations": [
                {"image_id": image, "category_id": FIRST_ID + label, "bbox": box}
                for image, label, box in rows
                if image < images
            ],
        }
        self.file = folder / "truth.json"
        self.file.write_text(json.dumps(self.coco))
        self.truth = dm.read_truth(self.file, photos=self.photos)

    def content(self, image=0):
        return (self.photos / f"{image}.png").read_bytes()

    def evaluate(self, weights, **options):
        options = {"flavor": FLAVOR, "class_map": CLASS_MAP, **options}
        return dm.evaluate_model(weights, self.truth, **options)


def weights_of(skill=0.9, seed=0, name="weights.json"):
    Path(name).write_text(json.dumps({"skill": skill, "seed": seed}))
    return Path(name).absolute()
