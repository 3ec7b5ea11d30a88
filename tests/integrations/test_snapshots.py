"""With `embed_photos`, every step shows the same few photos."""

import base64
import io
import re
from pathlib import Path

import mlflow
import numpy as np
import pytest
from PIL import Image

import mlflow_detmetrics as dm
from tests.support.report import data_of
from tests.support.scenes import a_truth, an_object
from tests.tracking.runs import only_run, warnings_in

IMAGES = 12
MEAN, SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def colour(number):
    return 20 * number + 10, 250 - 20 * number, 7


def simulated(number):
    """A black object on a colour that tells which image it is, and the object's box."""
    pixels, box = (
        np.full((60, 90, 3), colour(number), np.uint8),
        [5 * number, 10, 5 * number + 20, 40],
    )
    pixels[10:40, box[0] : box[2]] = 0
    return pixels, box


def train(identity, as_given, **options):
    with dm.Recorder(
        "a loop", dm.AutologOptions(embed_photos=True, synchronous=True, **options)
    ) as recorder:
        for step in range(3):
            for batch in np.random.default_rng(step).permutation(IMAGES).reshape(-1, 3).tolist():
                pixels, boxes = zip(*map(simulated, batch), strict=True)
                targets = [
                    {"boxes": [box], "labels": [0], **identity(number)}
                    for number, box in zip(batch, boxes, strict=True)
                ]
                found = [{**each, "scores": [0.9]} for each in targets]
                recorder.update(
                    "val", found, targets, images=as_given and list(map(as_given, pixels))
                )
            recorder.end_evaluation(step)


def logged(store):
    return Path(mlflow.artifacts.download_artifacts(run_id=only_run(store).info.run_id))


def photos_by_step(store):
    """Which of the simulated images each step's picture shows, from left to right."""
    steps = {}
    for file in logged(store).glob("images/val_photos+*.png"):
        pixels = np.array(Image.open(file).convert("RGB")).astype(int)
        columns = [
            (np.abs(pixels - colour(n)).max(axis=2) < 6).sum(axis=0) > 50 for n in range(IMAGES)
        ]
        shown = sorted((each.argmax(), number) for number, each in enumerate(columns) if each.any())
        steps[int(re.search(r"step\+(\d+)", file.name)[1])] = [number for _, number in shown]
    return steps


def assert_same_four(store, steps=range(3)):
    shown = photos_by_step(store)
    assert sorted(shown) == list(steps)
    assert all(each == shown[min(shown)] and len(each) == 4 for each in shown.values())


def assert_boxes_lie_on_their_objects(store):
    result = dm.load(only_run(store).info.run_id)
    photos = data_of((logged(store) / "val_report.html").read_text())["photos"]
    assert len(photos) >= 4
    for image, photo in photos.items():
        jpeg = io.BytesIO(base64.b64decode(photo["url"].partition(",")[2]))
        is_dark = (
            Image.open(jpeg)
            .resize(photo["size"])
            .convert("L")
            .point(lambda grey: 255 * (grey < 50))
        )
        ((x, y, width, height),) = result.truth.boxes.T[result.truth.image == int(image)]
        assert is_dark.getbbox() == pytest.approx((x, y, x + width, y + height), abs=3)


def normalised(pixels):
    return (pixels.transpose(2, 0, 1) / 255 - MEAN) / SPREAD


@pytest.mark.parametrize(
    ("identity", "as_given"),
    [
        (lambda number: {}, normalised),
        (lambda number: {"image_id": number}, Image.fromarray),
        (lambda number: {"orig_size": (60, 90)}, lambda p: np.pad(p, [(0, 50), (0, 9), (0, 0)])),
        (lambda number: {"orig_size": (60, 90)}, lambda p: np.pad(p, [(15, 15), (0, 0), (0, 0)])),
        (lambda number: {"orig_size": (60, 90)}, lambda pixels: pixels[:, ::2]),
        (lambda number: {"file_name": f"{number}.png"}, lambda pixels: pixels / 255),
    ],
)
def test_photos_from_shuffled_batches_are_the_same_and_keep_their_boxes(store, identity, as_given):
    train(identity, as_given)
    assert_same_four(store)
    assert_boxes_lie_on_their_objects(store)


def test_images_with_equal_labels_are_told_apart_by_their_pixels(store):
    train(lambda number: {"boxes": [[0, 0, 9, 9]]}, normalised)
    assert_same_four(store)


def test_with_a_truth_the_photos_are_among_its_images_with_objects(store):
    objects = [an_object([5 * at, 10, 20, 30], image=at, category=0) for at in (0, 3, 6, 9)]
    train(
        lambda number: {"image_id": number},
        normalised,
        truth=a_truth(objects, images=range(IMAGES)),
    )
    assert sorted(photos_by_step(store)[0]) == [0, 3, 6, 9]


def test_another_splits_ids_do_not_find_the_validations_photos(store, tmp_path):
    Image.new("RGB", (90, 60), "white").save(tmp_path / "0.png")
    target = {"boxes": [[0, 0, 9, 9]], "labels": [0], "image_id": 0}
    with dm.Recorder("a loop", dm.AutologOptions(embed_photos=True, photos=tmp_path)) as recorder:
        recorder.photos = "gone"
        for split in ("val", "test"):
            recorder.update(split, [{**target, "scores": [0.9]}], [target])
        recorder.end_evaluation(0)
    pages = [(logged(store) / f"{split}_report.html").read_text() for split in ("val", "test")]
    assert [len(data_of(page)["photos"]) for page in pages] == [1, 0]


def test_photos_from_files_are_the_same_and_leave_out_those_that_are_missing(store, tmp_path):
    for number in range(1, IMAGES, 2):
        Image.fromarray(simulated(number)[0]).save(tmp_path / f"{number}.png")
    train(lambda number: {"file_name": f"{number}.png"}, None, photos=tmp_path)
    assert_same_four(store)
    assert all(number % 2 for number in photos_by_step(store)[0])
    assert_boxes_lie_on_their_objects(store)


@pytest.mark.parametrize(
    ("as_given", "warnings"),
    [(None, 1), (lambda pixels: "no image", 2), (lambda pixels: pixels[::2, ::2], 1)],
)
def test_without_photos_the_numbers_are_logged_with_a_warning(store, caplog, as_given, warnings):
    train(lambda number: {}, as_given)
    assert only_run(store).data.metrics["val/mAP"] == 1
    assert photos_by_step(store) == {}
    assert len(warnings_in(caplog)) == warnings
    assert "Give autolog their folder" in warnings_in(caplog)[-1]


def test_no_photo_is_kept_unless_asked_for(store):
    pixels, box = simulated(0)
    target = {"boxes": [box], "labels": [0]}
    with dm.Recorder("a loop") as recorder:
        recorder.update("val", [{**target, "scores": [0.9]}], [target], images=[pixels])
        recorder.end_evaluation(0)
    assert photos_by_step(store) == {}
    assert "image/jpeg" not in (logged(store) / "val_report.html").read_text()


def test_lightning_gives_the_images_of_its_batches(store):
    lightning, torch = pytest.importorskip("lightning"), pytest.importorskip("torch")

    class Detector(lightning.LightningModule):
        def validation_step(self, batch, _index):
            return [{**each, "scores": torch.ones(1)} for each in batch[1]], batch[1]

    def example(pixels, box):
        target = {"boxes": torch.tensor([box]).float(), "labels": torch.tensor([1])}
        return torch.tensor(pixels).permute(2, 0, 1) / 255, target

    data = [example(*simulated(number)) for number in range(IMAGES)]
    loader = torch.utils.data.DataLoader(
        data, 5, shuffle=True, collate_fn=lambda rows: tuple(zip(*rows, strict=True))
    )
    callback = dm.LightningCallback(embed_photos=True, synchronous=True)
    lightning.Trainer(callbacks=[callback], logger=False, accelerator="cpu").validate(
        Detector(), loader
    )
    assert_same_four(store, [0])
    assert_boxes_lie_on_their_objects(store)


def test_transformers_images_lose_their_padding_and_normalisation(store):
    from tests.integrations.trainers import a_trainer, padded_by_processor, transformers

    images = []
    for number in range(IMAGES):
        pixels, (x, y, right, bottom) = simulated(number)
        row = {"category_id": 0, "bbox": [x, y, right - x, bottom - y], "area": 600}
        images.append({"pixels": pixels, "image_id": number, "annotations": [row]})
    processor = transformers.DetrImageProcessor(
        size={"shortest_edge": 40, "longest_edge": 64}, pad_size={"height": 64, "width": 80}
    )
    callback = dm.TrainerCallback(embed_photos=True, synchronous=True)
    a_trainer(images=images, collate=padded_by_processor(processor), callbacks=[callback]).train()
    assert_same_four(store, [3, 6])
    assert_boxes_lie_on_their_objects(store)
