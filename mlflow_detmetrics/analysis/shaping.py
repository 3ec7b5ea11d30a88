"""Says when something other than the model's skill shapes a result."""

import numpy as np

from ..engine.evaluation import Evaluation
from ..errors import counted, examples

_MANY_CROWDS = 0.1  # Of all rows. COCO has about 0.01.
_FEWEST = 3


def shaping_notes(result: Evaluation) -> list[str]:
    finders = _crowds, _ignore_flags, _empty_masks, _placeholder_areas, _bare_images
    return [note for find in finders if (note := find(result))]


def _crowds(result: Evaluation) -> str | None:
    truth = result.truth
    if not (crowds := int(truth.crowd.sum())):
        return None
    share = f"`iscrowd` is set on {crowds:,} of {counted(len(truth), 'object')}"
    if result.protocol.federated:
        return f"{share}. LVIS's rules have no crowds, so these count as ordinary objects."
    by_class = np.bincount(truth.label[truth.crowd], minlength=len(truth.classes))
    lost = np.flatnonzero((by_class > 0) & (by_class == truth.class_finder.objects))
    if crowds <= _MANY_CROWDS * len(truth) and not len(lost):
        return None
    names = examples(truth.classes.labels[at] for at in lost)
    effect = f", which leaves no AP for {names}" if names else ""
    return (
        f"{share}. Crowds need not be found{effect}. If they are single objects, read the truth "
        "with crowds=False (--no-crowds)."
    )


def _ignore_flags(result: Evaluation) -> str | None:
    truth = result.truth
    if result.protocol.federated:
        flags, effect = truth.ignore, "LVIS's rules leave those out."
    else:
        flags = truth.ignore & ~result.scene.reusable
        effect = "As in pycocotools, that has no effect. To leave them out, set `iscrowd`."
    count = int(flags.sum())
    return f"`ignore` is set on {counted(count, 'object')}. {effect}" if count else None


def _empty_masks(result: Evaluation) -> str | None:
    if result.protocol.iou_type != "segm":
        return None
    is_empty = result.truth.require_masks().area == 0
    if not (empty := int((result.scene.wanted[0] & is_empty).sum())):
        return None
    return (
        f"The polygon or mask of {counted(empty, 'object')} is empty. No detection can match "
        "those, so they count as missed. Draw or remove them."
    )


def _placeholder_areas(result: Evaluation) -> str | None:
    """Converters that have no area to give write 0, 1, or one number for all."""
    truth = result.truth
    stated, boxes = truth.stated_area, truth.boxes[2] * truth.boxes[3]
    is_constant = len(truth) >= _FEWEST and not np.ptp(stated) and boxes.max() > 4 * boxes.min()
    count = len(truth) if is_constant else int(((stated <= 1) & (boxes > 8 * 8)).sum())
    scales_oks = result.protocol.iou_type == "keypoints"
    reads_areas = scales_oks or (len(result.protocol.bands) > 1 and result.summary["mAP"] != 0)
    if not count or not reads_areas:
        return None
    return (
        f"The `area` of {counted(count, 'object')} seems to be a placeholder, but is used as given"
        f"{' for OKS and' * scales_oks} for the values by size. "
        "Correct it, or leave it out."
    )


def _bare_images(result: Evaluation) -> str | None:
    has_objects = np.diff(result.truth.image_offsets) > 0
    bare = int((has_objects & (np.diff(result.predictions.image_offsets) == 0)).sum())
    if bare < _FEWEST or bare <= has_objects.sum() / 2:
        return None
    return (
        f"There are no detections on {bare:,} of the {has_objects.sum():,} images that have "
        "objects, so those count as missed. Check that the predictions cover the whole split."
    )
