"""Whether two evaluations had the same truth, and if not, how it differs."""

from collections import Counter

import numpy as np

from ..errors import counted, examples, quote
from .arrays import FloatArray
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
        found["masks"] = [*_sides(masks.boxes), _per_outline(masks.area, masks.boxes)]
    if iou_type == "keypoints":
        x, y, visibility = truth.require_poses().points.T
        found["keypoints"] = [row for xy in (x, y) for row in np.where(visibility > 0, xy, _FAR)]
    if difficult:
        found[_FLAGS] = [np.where(truth.difficult, _FAR, 0.0)]
    return found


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
