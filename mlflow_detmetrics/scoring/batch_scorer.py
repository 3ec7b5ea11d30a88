"""The one way from an epoch's batches to a result, for `Evaluator` and for `Recorder`."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from ..data import Annotations, ClassInfo, Id, Truth
from ..data.catalog import listed_classes, names_of
from ..data.ids import distinct_ids, id_order
from ..engine.protocols import Protocol
from ..errors import InputError, counted, quote
from ..inputs.batches.epoch import Epoch, join_shares
from ..inputs.batches.naming import Naming
from ..inputs.batches.rows import Snapshot
from ..inputs.batches.sampling import Sampling, Shares
from ..inputs.joining.class_names import (
    ClassNames,
    fitted,
    may_count_from_one,
    names_by_id,
    refuse_misfit,
)
from ..inputs.joining.classes import ClassMap
from ..inputs.joining.columns import build_truth
from ..inputs.joining.images import join_images
from ..inputs.joining.numbering import refuse_shifted_numbering
from ..inputs.joining.predictions import join_predictions
from .result import Result

_OVERHANG = 1.1  # Labels often reach a little past their image.


@dataclass(frozen=True, kw_only=True)
class BatchScorer:
    """How to score.

    Attributes:
        class_names: Of the targets' labels. With a `truth`, those of the model's.
        left_out: How many of the loader's images are in no batch.
    """

    protocol: Protocol
    truth: Truth | None
    class_names: ClassNames | None
    class_map: ClassMap | None
    origin: str = "the data loader's targets"
    left_out: int = 0

    def score(self, shares: Shares, sampling: Sampling, naming: Naming | None = None) -> Result:
        """From the batches of each process. A `naming` fits a framework's names to the labels."""
        listed = [*names_by_id(self.class_names), *names_by_id(self.class_map)]
        listed += () if self.truth is None else self.truth.classes.ids
        epoch = join_shares(
            shares, sampling, self.origin, classes=listed, needs_ids=self.truth is not None
        )
        if naming is None:
            return self._score(epoch)
        if self.left_out:
            note = (
                f"These numbers leave out {counted(self.left_out, 'image')} of the loader's "
                f"{self.left_out + len(epoch.images):,}, which the module kept from its metric."
            )
            epoch.notes.append(note)
            naming.warn(f"{note} To score them, return (predictions, targets) from the step.")
        names = naming.fitted(self.class_names, epoch, self.truth, self.class_map)
        result = replace(self, class_names=names)._score(epoch)
        if not len(result.predictions) and len(epoch.detections.boxes):
            naming.warn("No predicted class is among the truth's, so mAP is 0. Pass class_map.")
        return result

    def _score(self, epoch: Epoch) -> Result:
        if self.truth is None:
            truth, detections = self._truth_of(epoch), epoch.detections
            notes = epoch.notes + self._first_name_notes(epoch, truth)
        else:
            truth, detections = self.truth, self._named(epoch.detections, self.truth)
            notes = epoch.notes + _unseen_notes(epoch, truth)
        predictions = join_predictions(detections, truth, self.class_map)
        predictions = replace(
            predictions, notes=(*notes, *predictions.notes), box_format=epoch.box_format
        )
        result = Result(truth, predictions, self.protocol)
        result.snapshots = _snapshots_in(truth, epoch)
        return result

    def _named(self, detections: Annotations, truth: Truth) -> Annotations:
        """The model's names stand in where its output has none, if the truth knows any of them."""
        names = names_by_id(self.class_names)
        if detections.classes or not any(map(truth.class_finder.knows, names.values())):
            return detections
        return replace(detections, classes=listed_classes(names))

    def _first_name_notes(self, epoch: Epoch, truth: Truth) -> list[str]:
        if isinstance(self.class_names, Mapping | None) or truth.class_finder.objects[:1].any():
            return []
        names = names_by_id(self.class_names)
        if not may_count_from_one(names, set.union(*epoch.class_ids())):
            return []
        return [
            f"No target or prediction has the label 0, which is called {quote(names[0])}. If the "
            "labels count from 1, give `class_names` as a dict."
        ]

    def _truth_of(self, epoch: Epoch) -> Truth:
        objects, detections = epoch.objects, epoch.detections
        assert objects is not None
        own = names_of(objects.classes)
        names = self.class_names
        if not (names or own or self.class_map is not None):
            names = epoch.model_names
        ids = {*distinct_ids(objects.class_ids), *names_by_id(names)}
        if self.class_map is None and not (detections.classes and (names or own)):
            ids |= self._predicted_classes(epoch, names)
        classes = [ClassInfo(key, own.get(key, "")) for key in ids]
        return build_truth(replace(objects, classes=classes), names)

    def _predicted_classes(self, epoch: Epoch, names: ClassNames | None) -> set[Id]:
        """With no list of classes, a class that is only predicted is a class too."""
        assert epoch.objects is not None
        labelled, predicted = epoch.class_ids()
        if predicted <= labelled:
            return set()
        by_id = names_by_id(names)
        if not by_id or min(labelled, key=id_order, default=None) not in predicted:
            unnamed = build_truth(replace(epoch.objects, classes=None))
            refuse_shifted_numbering(epoch.detections, unnamed)
        if names and not isinstance(names, Mapping) and fitted(by_id, labelled, predicted) != by_id:
            refuse_misfit(names, labelled | predicted, "the targets and predictions")
        return set() if names else predicted


def _snapshots_in(truth: Truth, epoch: Epoch) -> dict[int, Snapshot]:
    """By position in the truth. None, if the boxes show that they are in another frame."""
    if not epoch.snapshots:
        return {}
    ids = [epoch.images[at].id for at in epoch.snapshots]
    images = join_images(replace(epoch.detections, image_ids=ids), truth.images)
    snapshots = dict(zip(images.tolist(), epoch.snapshots.values(), strict=True))
    ends = (truth.boxes[:2] + truth.boxes[2:]).T
    reach = [(ends[truth.image == at] / each.size).max(initial=0) for at, each in snapshots.items()]
    return snapshots if max(reach) < _OVERHANG else {}


def _unseen_notes(epoch: Epoch, truth: Truth) -> list[str]:
    if (unseen := len(truth.images) - len(epoch.images)) <= 0:
        return []
    if epoch.odd_repeats and epoch.objects is None:
        raise InputError(
            f"{counted(epoch.odd_repeats, 'image')} came with an image_id that had come before, "
            f"while {unseen:,} of the truth's never came. Do the ids restart in each batch? Give "
            "each image its id in the truth."
        )
    return [f"{counted(unseen, 'image')} of the truth never came, and count as empty."]
