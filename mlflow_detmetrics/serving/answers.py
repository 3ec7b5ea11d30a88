"""Turns a served model's answers into what `Evaluator` takes."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from ..errors import InputError, examples
from .runtime.settings import Settings

LOWEST_THRESHOLD = -1e30  # Scores can be logits.


def everything_from(model: Any) -> dict[str, float] | None:
    """The `params` with which a loaded model keeps all its detections, as mAP needs."""
    if Settings.of(model.metadata.metadata):
        return {"score_threshold": LOWEST_THRESHOLD}
    schema = model.metadata.get_params_schema()
    has_threshold = schema and any(each.name == "score_threshold" for each in schema.params)
    return {"score_threshold": 0.0} if has_threshold else None


def rows_in(output: Any, column: str | None = None) -> list[Any]:
    """A model may answer with dicts, a column of dicts, or a frame with a column per key."""
    if not hasattr(output, "columns"):
        return list(output)
    if column in output.columns or len(output.columns) == 1:
        return list(output[column if column in output.columns else output.columns[0]])
    return output.to_dict("records")


def as_batch(rows: Iterable[Any], class_names: Mapping[int, str]) -> list[dict[str, Any]]:
    """A compact dict for each row. `class_names` are the model's, to which the rows' own add."""
    batch, names = [], dict(class_names)
    for row in rows:
        if not (isinstance(row, Mapping) and {"scores", "labels"} <= row.keys()):
            given = examples(row) if isinstance(row, Mapping) else type(row).__name__
            raise InputError(f"The model answers with {given}, not boxes, scores and labels.")
        if class_names:  # Then a label without a name is of no class, whichever has its number.
            names |= {int(key): f"label {key}" for key in row["labels"] if key not in names}
        names |= names_in(row)
        found = {key: values for key, values in row.items() if key != "names"}
        for key in found.keys() & {"boxes", "scores", "labels", "keypoints", "obb"}:
            found[key] = np.asarray(found[key])
        batch.append(found | {"box_format": "xyxy", "class_names": names})
    return batch


def names_in(row: Mapping[str, Any]) -> dict[int, str]:
    """By label. A label without a name is served with its number for one."""
    pairs = zip(row["labels"], row.get("names", ()), strict=False)
    return {int(label): name for label, name in pairs if name != str(label)}
