"""What is to be registered: a model as it was given or, with a flavor, a package of it."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from ..analysis.operating_point import point_at_lowest_iou
from ..errors import InputError
from ..inputs.files.paths import short_name
from ..inputs.joining.classes import ClassMap
from ..serving.flavors import CURE, RAW, Flavor
from ..serving.labels import chosen_classes, classes_by_label, names_in_truth
from ..serving.package import Package, flavor_of, settings_in
from ..serving.runtime.settings import Settings
from ..serving.sample import Sample
from ..serving.trial import UnloadableError, try_model
from ..serving.verification import verdicts
from ..tracking.models import Model, fetched, located, mlmodel_in, weights_digest
from ..tracking.photo_folders import photos_of
from .candidate import Candidate
from .definition import Check


class Offer(NamedTuple):
    """The user's `model`, and the arguments of `register` that go with it."""

    model: str | os.PathLike[str]
    flavor: Flavor | None = None
    leave_out: Sequence[str] = ()
    photos: Path | None = None
    class_map: ClassMap | None = None


class Entry:
    """Its temporary files last as long as `stack`.

    Attributes:
        model: Its digest is known at once. A package has its files only after `try_out`.
        settings: None unless a gate has packaged the model, now or earlier.
    """

    def __init__(self, candidate: Candidate, offer: Offer, stack: ExitStack) -> None:
        self._candidate, self._offer, self._stack = candidate, offer, stack
        self._client, flavor = candidate.registered.client, offer.flavor
        leave_out = [*offer.leave_out, *(flavor.leave_out if flavor else ())]
        self._given = stack.enter_context(located(self._client, offer.model, leave_out))
        self._classes = chosen_classes(candidate.result, offer.class_map)
        self._package: Package | None = None
        self.settings: Settings | None = None
        if flavor is None or flavor.name == RAW:
            self._take_as_given()
            if self.settings and self._needs_new_settings(self.settings):
                files = stack.enter_context(fetched(self._client, self._given))
                self._pack(files, flavor_of(files, self.settings))
        else:
            self._pack(stack.enter_context(fetched(self._client, self._given, leave_out)), flavor)

    def difference(self) -> str | None:
        """How it is known to differ from the model that `evaluate_model` has run."""
        run = self._candidate.result.model
        if not run.weights_digest:
            return None
        if self.settings:
            digest = self.settings.weights_digest
        else:
            digest = self._mlmodel.get("model_uuid") or self._raw_digest()
        if digest != run.weights_digest:
            return "other weights"
        if self.settings and (self.settings.flavor, self.settings.options) != (
            run.flavor,
            run.options,
        ):
            return "another flavor or other flavor_options"
        return None

    def try_out(self, difference: str | None) -> list[Check]:
        """Whether the model loads, and is the one that the candidate's result is of."""
        sample = self._sample() if self.settings else None
        if difference and not sample:  # Only photos could show that it behaves alike.
            cure = "Evaluate this model, or pass a flavor and photos (--photos) to compare it."
            return [Check(False, f"The evaluation is of {difference}. {cure}")]
        if self.settings is None or sample is None:
            raw = f"These are raw weights, which MLflow cannot load or serve. {CURE}"
            foreign = "It is an MLflow model that no gate has packaged, and so it was not tried."
            return [Check(True, foreign if self._mlmodel else raw)]
        try:
            checks = self._checks(self.settings, sample)
        except UnloadableError as error:
            if not self._may_go_raw():
                return [Check(False, str(error))]
            self._take_as_given()
            return [Check(True, str(error)), *self.try_out(difference)]
        return (
            [Check(True, f"The evaluation is of {difference}."), *checks] if difference else checks
        )

    def _pack(self, weights: Model, flavor: Flavor) -> None:
        result, threshold = self._candidate.result, self._candidate.gate.score_threshold
        self._package = Package(
            weights,
            flavor,
            judged_by=result,
            score_threshold=point_at_lowest_iou(result, threshold).score_threshold or 0.0,
            class_names=names_in_truth(self._classes, result.truth),
        )
        self.model, self.settings = Model(self._package.digest, {}), self._package.settings

    def _needs_new_settings(self, settings: Settings) -> bool:
        is_as_judged = self._candidate.gate.score_threshold in (None, settings.score_threshold)
        return not is_as_judged or self._offer.class_map is not None

    def _raw_digest(self) -> str:
        with fetched(self._client, self._given) as files:
            return weights_digest(files)

    def _take_as_given(self) -> None:
        mlmodel = mlmodel_in(self._given, self._client)
        self.model, self.settings, self._package = self._given, settings_in(mlmodel), None
        self._mlmodel, signature = mlmodel, mlmodel.get("signature") or {}
        has_signature = signature.get("inputs") and signature.get("outputs")
        if self._candidate.registered.is_in_unity_catalog and not has_signature:
            raise InputError(  # It would refuse the model only after the upload.
                "Unity Catalog takes only an MLflow model with a signature of its inputs and "
                f"outputs, and so no raw weights. {CURE}"
            )

    def _may_go_raw(self) -> bool:
        """Only if nobody has asked for a model that loads, and no server counts on one."""
        registered, alias = self._candidate.registered, self._candidate.gate.alias
        if not self._is_guessed or registered.is_in_unity_catalog:
            return False
        holder = registered.aliased(alias) if alias else None
        return holder is None or registered.tag(holder, "flavor") is None

    @property
    def _is_guessed(self) -> bool:
        return self._offer.flavor is not None and self._offer.flavor.is_guessed

    def _checks(self, settings: Settings, sample: Sample) -> list[Check]:
        result = self._candidate.result
        if self._package:
            self._package.write(folder := self._scratch())
        else:
            folder = self._stack.enter_context(fetched(self._client, self.model)).path or Path()
        # A framework offers its flavor at the end of a training, which may still fill the GPU.
        trial = try_model(folder, sample.photos, sample.with_borders, on_cpu=self._is_guessed)
        classes = self._classes or classes_by_label(trial.names_served, result)
        if self._package:
            self.model = self._package.complete(folder, trial, result, classes)
            self.settings = settings = self._package.settings
        threshold = f"its default score threshold is {settings.score_threshold:.4g}"
        loads = Check(True, f"The model loads as {settings.flavor}, and {threshold}.")
        return [
            loads,
            *(Check(*each) for each in verdicts(result, settings, trial, sample, classes)),
        ]

    def _sample(self) -> Sample:
        result, source, given = self._candidate.result, self._candidate.source, self._offer.photos
        folder = given or photos_of(source.run_id, source.prefix, result.truth.fingerprint)
        sample = Sample(result, folder, self._scratch())
        if given and len(result.predictions) and not len(sample):
            raise InputError(
                f"{short_name(given)} has none of the evaluation's photos, by name and size. "
                "Give their folder as `photos` (--photos), or leave that out."
            )
        return sample

    def _scratch(self) -> Path:
        folder = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        return Path(self._stack.enter_context(folder))
