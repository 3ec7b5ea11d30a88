"""Whether two evaluations had the same truth, and if not, how it differs."""

from collections import Counter

import numpy as np

from ..errors import counted, examples, quote
from .arrays import BoolArray, FloatArray
from .truth import Truth

_PIXELS = 1 + 1e-6
_FAR = 1e9
_FLAGS = "difficult flags"


def truth_difference(
    first: Truth, second: Truth, *, iou_type: str = "bbox", difficult: bool = False
) -> str | None:
    """None if the fingerprints agree and the objects agree within a pixel; else what differs.

    Masks, keypoints and `difficult` flags count only where the scoring reads them.
    """
    if first is second:
        return None
    if first.fingerprint != second.fingerprint:
        return _content_difference(first, second)
    ours, theirs = (_measurements(truth, iou_type, difficult) for truth in (first, second))
    for kind in ours:
        offsets = _in_order(ours[kind], first) - _in_order(theirs[kind], second)
        gaps = np.abs(offsets).max(axis=0)
        if count := int((gaps > _PIXELS).sum()):
            row = np.argsort(first.kinds, kind="stable")[gaps.argmax()]
            image = first.images.keys[first.image[row]]
            extent = "" if kind == _FLAGS else " by more than a pixel"
            return (
                f"the {kind} of {counted(count, 'object')} differ{extent}, as in the image "
                f"{quote(image)}"
            )
    return None


def federation_difference(first: Truth, second: Truth) -> str | None:
    """How two truths that are otherwise the same differ in what LVIS adds, if they do."""
    if odd := sorted({image for image, *_ in _class_lists(first) ^ _class_lists(second)}):
        return f"the absent or partly labelled classes differ in the images {examples(odd, 3)}"
    if odd := sorted({name for name, _ in _frequencies(first) ^ _frequencies(second)}):
        return f"the frequency differs for the classes {examples(odd, 3)}"
    return None


def _class_lists(truth: Truth) -> set[tuple[str, str, str]]:
    """The image, the list and the class's name, for each known class on a list."""
    names = dict(zip(truth.classes.ids, truth.classes.labels, strict=True))
    return {
        (key, kind, names[listed])
        for key, image in zip(truth.images.keys, truth.images, strict=True)
        for kind, ids in (("absent", image.absent_classes), ("partial", image.partial_classes))
        for listed in ids or ()
        if listed in names
    }


def _frequencies(truth: Truth) -> set[tuple[str, str]]:
    classes = truth.classes
    return {(classes.labels[at], classes.frequencies[at]) for at in np.unique(truth.label)}


def _content_difference(first: Truth, second: Truth) -> str:
    if odd := sorted(set(first.images.keys) ^ set(second.images.keys)):
        return (
            f"they have {len(first.images):,} and {len(second.images):,} images, and only one has "
            f"{examples(odd, 3)}"
        )
    ours, theirs = (
        Counter(t.classes.labels[at] for at in t.label.tolist()) for t in (first, second)
    )
    if odd := sorted(set(ours) ^ set(theirs)):
        return f"only one has objects of the classes {examples(odd, 3)}"
    if (crowds := first.crowd.sum()) != second.crowd.sum():
        return f"they have {crowds:,} and {second.crowd.sum():,} crowd objects"
    if odd := [name for name in ours if ours[name] != theirs[name]]:
        return f"they have {ours[odd[0]]:,} and {theirs[odd[0]]:,} objects of {quote(odd[0])}"
    return "their objects are on different images"


def _measurements(truth: Truth, iou_type: str, difficult: bool) -> dict[str, list[FloatArray]]:
    """Lengths in pixels, one per object, under the name of what they measure."""
    found = {"boxes": _sides(truth.boxes), "areas": [_per_outline(truth.area, truth.boxes)]}
    if iou_type == "segm":
        masks = truth.require_masks()
        area = _per_outline(masks.area, masks.boxes)
        found["masks"] = [*_sides(masks.boxes), *masks.centroids(), area]
    if iou_type == "keypoints":
        poses = truth.require_poses()
        x, y, visibility = poses.points.T
        found["keypoints"] = [row for xy in (x, y) for row in np.where(visibility > 0, xy, _FAR)]
        found["keypoints"] += _flagged(truth, poses.blank)
        found["areas"] += _flagged(truth, np.isnan(truth.stated_area))  # OKS has another scale.
    if difficult:
        found[_FLAGS] = _flagged(truth, truth.difficult)
    return found


def _flagged(truth: Truth, flags: BoolArray) -> list[FloatArray]:
    """Where the flagged objects are, which shows a flag that has passed to another object."""
    return [np.where(flags, side, _FAR) for side in _sides(truth.boxes)]


def _sides(boxes: FloatArray) -> list[FloatArray]:
    """With two diagonals, which tell objects apart that have traded one coordinate."""
    x, y, width, height = boxes
    return [x, y, x + width, y + height, (x + y) / 2, (x - y) / 2]


def _per_outline(area: FloatArray, boxes: FloatArray) -> FloatArray:
    """Moving every side by a pixel changes an area by about the length of its outline."""
    return area / (2 * boxes[2:].sum(axis=0, dtype=np.float64) + 4)


def _in_order(rows: list[FloatArray], truth: Truth) -> FloatArray:
    """Sorting within a kind makes the objects' order irrelevant, and cannot widen a difference."""
    return np.array([row.take(np.lexsort((row, truth.kinds))) for row in rows])
