"""Turns a COCO scene into the per-image dicts that a validation loop produces."""

import numpy as np

import mlflow_detmetrics as dm


def per_image(truth, predictions, *, ids=True, convert=np.array):
    """Two lists in order of image id, with boxes as x, y, width, height."""
    found, wanted = [], []
    for image in sorted(image["id"] for image in truth["images"]):
        objects = [row for row in truth["annotations"] if row["image_id"] == image]
        detections = [row for row in predictions if row["image_id"] == image]
        target = _columns(objects, convert)
        target["iscrowd"] = convert([row.get("iscrowd", 0) for row in objects])
        areas = [row.get("area", row["bbox"][2] * row["bbox"][3]) for row in objects]
        wanted.append(target | {"area": convert(areas)} | ({"image_id": image} if ids else {}))
        scores = convert([row["score"] for row in detections])
        found.append(_columns(detections, convert) | {"scores": scores})
    return found, wanted


def _columns(rows, convert):
    boxes, labels = [row["bbox"] for row in rows], [row["category_id"] for row in rows]
    return {"boxes": convert(boxes), "labels": convert(labels)}


def corners(place):
    """One of many places that do not overlap."""
    return [5 + 48 * place, 20, 45 + 48 * place, 60]


def seen(labels, places, *, score=0.9, **more):
    """A perfect prediction and its target."""
    target = {"boxes": [corners(place) for place in places], "labels": labels, **more}
    return {**target, "scores": [score] * len(labels)}, target


def evaluator_of(images, *, batch=1, **options):
    """`images` are pairs of a prediction and a target."""
    evaluator = dm.Evaluator(**options)
    for at in range(0, len(images), batch):
        evaluator.update(*map(list, zip(*images[at : at + batch], strict=True)))
    return evaluator


def scored(images, **options):
    return evaluator_of(images, **options).compute()


def aps(result):
    return {name: row["AP"] and round(row["AP"], 9) for name, row in result.per_class.items()}
