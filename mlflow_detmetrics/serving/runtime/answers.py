"""Turns what a detector has found in one image into a row of plain lists."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import UnusableModelError

ALWAYS = "boxes", "scores", "labels", "names"
_NEEDED = "Return a dict with boxes (N, 4), scores (N,) and labels (N,)."
_OVERSHOOT = 0.5  # Resizing carries probabilities a little past 0 and 1.


def answer(
    found: Any, size: tuple[int, int], threshold: float, class_names: Mapping[int, str]
) -> dict[str, list[Any]]:
    """The detections that reach `threshold`, highest score first. `size` is the image's."""
    if isinstance(found, Mapping) and found.get("obb") is not None:
        corners = _corners(found["obb"])
        around = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        found = {"boxes": around, **found, "obb": corners}
    if not (isinstance(found, Mapping) and {"boxes", "scores", "labels"} <= found.keys()):
        given = f"the keys {list(found)}" if isinstance(found, Mapping) else type(found).__name__
        raise UnusableModelError(f"The detector returns {given}. {_NEEDED}")
    count = len(scores := _numbers(found["scores"]).ravel())
    boxes, labels = _column(found, "boxes", count, 4), _column(found, "labels", count)
    if (labels != labels.round()).any():
        raise UnusableModelError("The detector's labels are not whole numbers.")
    is_sound = np.isfinite(scores) & np.isfinite(boxes).all(axis=1)  # JSON has no NaN.
    order = np.argsort(-scores, kind="stable")
    kept = order[(is_sound & (scores >= threshold))[order]].tolist()
    ids = labels[kept].astype(np.int64).tolist()
    row = {"boxes": boxes[kept].tolist(), "scores": scores[kept].tolist(), "labels": ids}
    row["names"] = list(map(str, ids))
    others = {"names": _name, "masks": _run_lengths, "keypoints": _pose, "obb": _finite}
    for key, convert in others.items():
        if (column := found.get(key)) is not None:
            if len(column) != count:
                raise UnusableModelError(f"The detector has {count} scores, {len(column)} {key}.")
            row[key] = [convert(column[at], size) for at in kept]
    row["names"] = list(map(class_names.get, ids, row["names"]))
    return row


def _array(values: Any) -> NDArray[Any]:
    if hasattr(values, "detach"):  # A tensor, on any device. numpy lacks some of its floats.
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() else values
    return np.asarray(values)


def _numbers(values: Any) -> NDArray[np.float64]:
    try:
        return _array(values).astype(np.float64)
    except (TypeError, ValueError):
        raise UnusableModelError(f"The detector returns more than numbers. {_NEEDED}") from None


def _column(found: Mapping[str, Any], key: str, count: int, *row: int) -> NDArray[np.float64]:
    column = _numbers(found[key])
    if column.shape != (count, *row) and (count or column.size):
        raise UnusableModelError(
            f"The detector has {count} scores, and {key} of the shape {column.shape}. {_NEEDED}"
        )
    return column.reshape(count, *row)


def _name(name: Any, _size: tuple[int, int]) -> str:
    return str(name)


def _run_lengths(mask: Any, size: tuple[int, int]) -> dict[str, Any]:
    """COCO's compressed form. Floats are probabilities, or logits if any is far outside 0 to 1."""
    from pycocotools.mask import encode

    if not isinstance(mask, Mapping):
        bitmap = _array(mask)
        bitmap = bitmap[0] if bitmap.ndim == 3 and len(bitmap) == 1 else bitmap
        are_logits = bitmap.min() < -_OVERSHOOT or bitmap.max() > 1 + _OVERSHOOT
        filled = bitmap > (0 if are_logits else 0.5)
        is_whole = bitmap.shape == size[::-1]
        mask = encode(np.asfortranarray(filled, np.uint8)) if is_whole else {"size": bitmap.shape}
    if tuple(mask["size"]) != size[::-1]:
        raise UnusableModelError(
            f"A mask has the shape {tuple(mask['size'])}, and its image {size[::-1]}. "
            "Scale masks back to the original image."
        )
    counts = mask["counts"]
    return {"size": [*size[::-1]], "counts": counts if isinstance(counts, str) else counts.decode()}


def _pose(pose: Any, size: tuple[int, int]) -> list[list[float]]:
    """x, y and confidence of each point. A model that gives no confidence is sure."""
    points = _numbers(pose)
    points = points.reshape(-1, 3) if points.ndim == 1 and not len(points) % 3 else points
    if points.ndim != 2 or points.shape[1] not in (2, 3):
        raise UnusableModelError(f"A pose has the shape {points.shape}. Give (K, 2) or (K, 3).")
    return _finite(np.column_stack([points, np.ones(len(points))])[:, :3], size)


def _finite(points: NDArray[np.float64], _size: tuple[int, int]) -> list[list[float]]:
    return np.where(np.isfinite(points), points, 0).tolist()


def _corners(boxes: Any) -> NDArray[np.float64]:
    """`(N, 4, 2)`, from that or from centres, sizes and radians clockwise."""
    given = _numbers(boxes)
    if not given.size or given.shape[1:] in ((4, 2), (8,)):
        return given.reshape(-1, 4, 2)
    if given.shape[1:] != (5,):
        raise UnusableModelError(f"`obb` has the shape {given.shape}. Give (N, 5) or (N, 4, 2).")
    x, y, width, height, angle = given.T[..., None]
    with np.errstate(invalid="ignore"):
        offsets = (width * (-1, 1, 1, -1) + 1j * height * (-1, -1, 1, 1)) / 2 * np.exp(1j * angle)
        return np.stack([x + offsets.real, y + offsets.imag], axis=-1)
