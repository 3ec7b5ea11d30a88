"""The kinds of error in words: what each means, and what helps."""

from typing import NamedTuple

from ..analysis.error_breakdown import ErrorKind


class Explanation(NamedTuple):
    name: str
    meaning: str
    remedy: str


ERROR_KINDS = {
    "classification": Explanation(
        "Misclassification",
        "a detection on an object of another class",
        "Check that the confused classes are labelled consistently, and add examples of them.",
    ),
    "localization": Explanation(
        "Poor localisation",
        "the right class with too little overlap",
        "Try a higher input resolution or more weight on the localisation loss, and check that "
        "the labels fit their objects tightly.",
    ),
    "both": Explanation(
        "Wrong class and place",
        "a detection near an object of another class",
        "This usually shrinks with longer training or a larger model.",
    ),
    "duplicate": Explanation(
        "Duplication",
        "a second detection of an object already found",
        "Apply non-maximum suppression, or lower its overlap threshold.",
    ),
    "background": Explanation(
        "Background detections",
        "a detection where nothing is labelled",
        "Look among them for real objects that lack a label. If there are none, "
        "train with more images of such backgrounds.",
    ),
    "missed": Explanation(
        "Undetected objects",
        "an object with no usable detection at any score",
        "Add training examples of these classes, try a higher input resolution, and keep "
        "low-scoring detections.",
    ),
}


def costliest(errors: dict[str, ErrorKind]) -> list[tuple[str, ErrorKind]]:
    """A gain that is undefined, since the fix would leave no objects, comes first."""
    return sorted(errors.items(), key=lambda each: -(1 if each[1].gain is None else each[1].gain))
