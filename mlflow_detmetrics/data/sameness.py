"""Whether two evaluations had the same truth, and if not, how it differs."""

from collections import Counter

import numpy as np

from ..errors import counted, examples, quote
from .arrays import FloatArray
from .truth import Truth

_PIXELS = 1 + 1e-6


def truth_difference(first: Truth, second: Truth) -> str | None:
    """None if the fingerprints agree and the objects agree within a pixel; else what differs."""
    if first is second:
        return None
    if first.fingerprint != second.fingerprint:
        return _content_difference(first, second)
    offsets = np.abs(_measurements(first) - _measurements(second))
    for kind, gaps in (("boxes", offsets[:-1].max(axis=0, initial=0)), ("areas", offsets[-1])):
        if gaps.max(initial=0) > _PIXELS:
            row = np.argsort(first.kinds, kind="stable")[gaps.argmax()]
            image = first.images.keys[first.image[row]]
            return (
                f"the {kind} of {counted(int((gaps > _PIXELS).sum()), 'object')} differ by more "
                f"than a pixel, most of all in the image {quote(image)}"
            )
    return None


def _content_difference(first: Truth, second: Truth) -> str:
    if odd := sorted(set(first.images.keys) ^ set(second.images.keys)):
        return (
            f"they have {len(first.images):,} and {len(second.images):,} images, and only one has "
            f"{examples(odd, 3)}"
        )
    ours, theirs = (
        Counter(t.classes.labels[at] for at in t.label.tolist()) for t in (first, second)
    )
    if odd := sorted(set(ours) ^ set(theirs)):
        return f"only one has objects of the classes {examples(odd, 3)}"
    if (crowds := first.crowd.sum()) != second.crowd.sum():
        return f"they have {crowds:,} and {second.crowd.sum():,} crowd objects"
    if odd := [name for name in ours if ours[name] != theirs[name]]:
        return f"they have {ours[odd[0]]:,} and {theirs[odd[0]]:,} objects of {quote(odd[0])}"
    return "their objects are on different images"


def _measurements(truth: Truth) -> FloatArray:
    """Each side, two diagonals, and the area per outline, each sorted within a kind. `(7, N)`.

    Sorting makes the objects' order irrelevant, and cannot widen a difference. The diagonals tell
    objects apart that have traded one coordinate. Moving every side by a pixel changes the area by
    about the outline's length, however thin the box is.
    """
    x, y, width, height = truth.boxes
    outline = 2 * (width + height) + 4
    rows = x, y, x + width, y + height, (x + y) / 2, (x - y) / 2, truth.area / outline
    return np.array([row.take(np.lexsort((row, truth.kinds))) for row in rows])
