"""The truth that a framework evaluates against, which it holds as a pycocotools `COCO`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from ..data import Id, Truth, as_id
from ..inputs.batches.sampling import Shares
from ..inputs.reading import read_truth

NO_CHECKPOINT = (
    "Nothing is registered for this evaluation, because its loop tells of no checkpoint. For "
    "that, run `mlflow-detmetrics register` with the weights and their --step."
)


class CocoTruth(NamedTuple):
    """With `only_seen`, the images that no batch had are left out."""

    dataset: Mapping[str, Any]
    only_seen: bool

    @property
    def class_names(self) -> dict[Id, str]:
        named = (each for each in self.dataset.get("categories", ()) if each.get("name"))
        return {as_id(each["id"]): each["name"] for each in named}

    def read(self, shares: Shares, origin: str) -> Truth:
        dataset = dict(self.dataset)
        if self.only_seen:
            seen = {key for share in shares for batch in share for key in batch.image_ids}
            for part, key in (("images", "id"), ("annotations", "image_id")):
                dataset[part] = [each for each in dataset[part] if as_id(each[key]) in seen]
        return replace(read_truth(dataset), origin=origin)


class Splits:
    """Names a job's data sets in the order in which they first come: `val`, `val_1` and so on."""

    def __init__(self) -> None:
        self._known: dict[str, list[object]] = {}

    def of(self, data_set: object, stage: str = "val") -> str:
        if data_set not in (known := self._known.setdefault(stage, [])):
            known.append(data_set)
        return f"{stage}_{known.index(data_set)}".removesuffix("_0")
