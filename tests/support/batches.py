"""Turns a COCO scene into the per-image dicts that a validation loop produces."""

import numpy as np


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
