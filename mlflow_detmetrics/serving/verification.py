"""Whether a model that has been tried is the one that some evidence is of."""

from collections.abc import Iterator, Mapping

from ..data import Id, Truth
from ..errors import InputError, counted, examples
from ..inputs.joining.predictions import is_placeholder
from ..scoring.result import Result
from .runtime.settings import Settings
from .sample import Sample
from .trial import Trial

_SUSPECTS = (
    "Check that these are the weights of this step, that they get images of the size that was "
    "evaluated (flavor_options), and that their labels are the evaluation's (class_map)."
)
# Of the evidence's mAP. Validation can draw masks more coarsely, so only a collapse counts.
_LEAST_SHARE, _MARGIN = 0.5, 0.05

Verdict = tuple[bool, str]


def verdicts(
    result: Result, settings: Settings, trial: Trial, sample: Sample, classes: Mapping[int, Id]
) -> Iterator[Verdict]:
    """Whether it passes, and a sentence that says why, for each thing that can be told."""
    shape, names = result.protocol.shape, trial.class_names
    if shape.key not in settings.outputs:
        yield False, f"The evidence is of {shape.plural}, and the model returns none."
    elif len(sample):
        yield from _on_photos(result, trial, sample, classes)
    elif _are_other_classes(names, result.truth, classes):
        theirs = examples((f"{label}: {name}" for label, name in names.items()), 3)
        ours = examples(
            map("{}: {}".format, result.truth.classes.ids, result.truth.classes.labels), 3
        )
        cure = "If these are the right weights, pass class_map (--class-map)."
        yield (
            False,
            f"The model's classes ({theirs}) are not those of the evidence ({ours}). {cure}",
        )
    else:
        cure = "For that, pass photos (--photos)"
        yield True, f"It was not compared with the evidence, because there are no photos. {cure}."


def _on_photos(
    result: Result, trial: Trial, sample: Sample, classes: Mapping[int, Id]
) -> Iterator[Verdict]:
    photos = counted(len(sample), "photo")
    found, needed = sample.agreement(trial.answers, classes)
    figures = f"on {photos}: the agreement is {found:.2f}, and {needed:.2f} is needed"
    if found < needed:
        yield False, f"It does not agree with the evidence {figures}. {_SUSPECTS}"
        return
    yield True, f"It agrees with the evidence {figures}."
    if (shape := result.protocol.shape).scores_the_box:
        return
    try:
        judged, served = sample.mean_aps(trial.rows[: len(sample)], classes)
    except InputError as error:
        yield False, f"Its {shape.plural} cannot be scored. {error}"
        return
    figures = f"an mAP of {served:.2f} there, and those of the evidence {judged:.2f}"
    yield served >= _LEAST_SHARE * judged - _MARGIN, f"Its {shape.plural} have {figures}."


def _are_other_classes(names: Mapping[int, str], truth: Truth, classes: Mapping[int, Id]) -> bool:
    """Whether a model has been joined by id alone, although its labels are not the truth's ids."""
    is_by_id = all(label == key for label, key in classes.items())
    if not (names and is_by_id) or any(map(truth.class_finder.knows, names.values())):
        return False
    with_objects = {truth.classes.ids[at] for at in truth.class_finder.objects.nonzero()[0]}
    is_named = truth.classes.have_names and not all(map(is_placeholder, names.values()))
    return not with_objects <= names.keys() or (is_named and not names.keys() <= classes.keys())
