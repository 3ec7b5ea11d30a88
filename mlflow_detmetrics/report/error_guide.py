"""The kinds of error in words: what each means, and what helps."""

from typing import NamedTuple

from ..analysis.error_breakdown import ErrorBreakdown, ErrorKind


class Explanation(NamedTuple):
    """`case` is what a single detection of that kind is captioned with."""

    name: str
    case: str
    meaning: str
    remedy: str


ERROR_KINDS = {
    "classification": Explanation(
        "Misclassification",
        "on another class",
        "a detection on an object of another class",
        "Check that the confused classes are labelled consistently, and add examples of them.",
    ),
    "localization": Explanation(
        "Poor localisation",
        "poorly placed",
        "the right class with too little overlap",
        "Try a higher input resolution or more weight on the localisation loss, and check that "
        "the labels fit their objects tightly.",
    ),
    "both": Explanation(
        "Wrong class and place",
        "near another class",
        "a detection near an object of another class",
        "This usually shrinks with longer training or a larger model.",
    ),
    "duplicate": Explanation(
        "Duplication",
        "a duplicate",
        "a second detection of an object already found",
        "Apply non-maximum suppression, or lower its overlap threshold.",
    ),
    "background": Explanation(
        "Background detections",
        "on the background",
        "a detection where nothing is labelled",
        "Look among them for real objects that lack a label. If there are none, "
        "train with more images of such backgrounds.",
    ),
    "missed": Explanation(
        "Undetected objects",
        "undetected",
        "an object with no usable detection at any score",
        "Add training examples of these classes, try a higher input resolution, and keep "
        "low-scoring detections.",
    ),
}


def costliest(errors: dict[str, ErrorKind]) -> list[tuple[str, ErrorKind]]:
    """A gain that is undefined, since the fix would leave no objects, comes first."""
    return sorted(errors.items(), key=lambda each: -(1 if each[1].gain is None else each[1].gain))


def where_a_fix_pays(errors: ErrorBreakdown, kind: str) -> list[tuple[str, float]]:
    """Up to three classes with their gains. None is under a tenth of the first's."""
    gains = list(errors.gain_per_class[kind].items())[:3]
    return [(name, gain) for name, gain in gains if gain >= max(gains[0][1] / 10, 0.0005)] or gains[
        :1
    ]
