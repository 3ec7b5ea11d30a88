"""Says when the data, and not the model's skill, decides part of a result."""

import numpy as np

from ..engine.scene import Scene
from ..errors import counted

_FEWEST = 3


def data_notes(scene: Scene, mean_ap: float | None) -> list[str]:
    notes = _caps(scene) + scene.protocol.shape.notes(scene.truth, scene.wanted[0])
    notes += scene.protocol.notes(scene.truth, scene.reusable)
    return notes + list(filter(None, [_placeholder_areas(scene, mean_ap), _bare_images(scene)]))


def cap_note(scene: Scene) -> str | None:
    """A sentence if the cap on detections keeps even a perfect model from finding everything."""
    caps = scene.protocol.max_detections
    if not caps or (most := scene.truth.most_of_a_class) <= caps[-1]:
        return None
    return (
        f"An image has {most:,} objects of one class, but only {caps[-1]:,} detections count, so "
        "recall cannot reach 1. Raise max_detections to score them all."
    )


def _caps(scene: Scene) -> list[str]:
    if not scene.protocol.max_detections:
        return []
    cap, notes = scene.protocol.max_detections[-1], list(filter(None, [cap_note(scene)]))
    group = "of a class in an image" if scene.protocol.caps_by_class else "in an image"
    if cut := int(np.count_nonzero(scene.rank >= cap)):
        notes.append(
            f"Left out {counted(cut, 'detection')} beyond the best {cap:,} {group} "
            "(max_detections)."
        )
    return notes


def _placeholder_areas(scene: Scene, mean_ap: float | None) -> str | None:
    """Converters that have no area to give write 0, 1, or one number for all."""
    truth = scene.truth
    stated, boxes = truth.stated_area, truth.box_areas
    is_constant = len(truth) >= _FEWEST and not np.ptp(stated) and boxes.max() > 4 * boxes.min()
    count = len(truth) if is_constant else int(((stated <= 1) & (boxes > 8 * 8)).sum())
    shape = scene.protocol.shape
    has_sizes = len(scene.protocol.bands) > 1 and mean_ap != 0
    if not count or not (shape.scales_with_area or has_sizes):
        return None
    overlap = f" for {shape.overlap_name} and" if shape.scales_with_area else ""
    return (
        f"The `area` of {counted(count, 'object')} seems to be a placeholder, but is used as given"
        f"{overlap} for the values by size. Correct it, or leave it out."
    )


def _bare_images(scene: Scene) -> str | None:
    has_objects = np.diff(scene.truth.image_offsets) > 0
    bare = int((has_objects & (np.diff(scene.predictions.image_offsets) == 0)).sum())
    if bare < _FEWEST or bare <= has_objects.sum() / 2:
        return None
    return (
        f"There are no detections on {bare:,} of the {has_objects.sum():,} images that have "
        "objects, so those count as missed. Check that the predictions cover the whole split."
    )
