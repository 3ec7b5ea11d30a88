"""Whether two results have the same settings and truth, and if not, how they differ."""

from collections import Counter

import numpy as np

from ...data import Truth
from ...engine.options import differing_options
from ...engine.protocols import Protocol
from ...errors import counted, examples, quote
from ...scoring.result import Result
from .image_pairs import PIXELS, are_paired_by_objects, in_order, measure, shared_ranks


def why_incomparable(first: Result, second: Result, *, names_images: bool = True) -> str | None:
    """What keeps two results from being ranked against each other, if anything does."""
    if options := differing_options(first.protocol, second.protocol):
        name, (ours, theirs) = next(iter(options.items()))
        return f"the settings differ: {name} is {quote(ours)} and {quote(theirs)}"
    truths, protocol = (first.truth, second.truth), first.protocol
    difference = truth_difference(*truths, protocol, names_images=names_images)
    difference = difference or protocol.difference(*truths, names_images=names_images)
    return difference and f"the truth differs: {difference}"


def truth_difference(
    first: Truth, second: Truth, protocol: Protocol, *, names_images: bool = True
) -> str | None:
    """None if the fingerprints agree and the objects agree within a pixel; else what differs.

    Shapes and flags count only where the `protocol` reads them.
    """
    if first is second:
        return None
    truths, by_objects = (first, second), are_paired_by_objects(first, second)
    if len({t.anonymous_fingerprint if by_objects else t.fingerprint for t in truths}) > 1:
        return _image_difference(first, second, names_images) or _content_difference(first, second)
    ranks = shared_ranks(truths, protocol)
    kinds = first.kinds(ranks[0]), second.kinds(ranks[1])
    ours, theirs = (measure(truth, protocol) for truth in truths)
    for name in ours:
        gaps = np.abs(in_order(ours[name], kinds[0]) - in_order(theirs[name], kinds[1])).max(axis=0)
        if count := int((gaps > PIXELS).sum()):
            row = np.argsort(kinds[0], kind="stable")[gaps.argmax()]
            image = first.images.keys[first.image[row]]
            extent = "" if name.endswith("flags") else " by more than a pixel"
            example = f", as in the image {quote(image)}" * names_images
            return f"the {name} of {counted(count, 'object')} differ{extent}{example}"
    return None


def _image_difference(first: Truth, second: Truth, names_images: bool) -> str | None:
    counts = f"they have {len(first.images):,} and {len(second.images):,} images"
    if are_paired_by_objects(first, second):
        return None if len(first.images) == len(second.images) else counts
    odd = sorted(set(first.images.keys) ^ set(second.images.keys))
    detail = f"only one has {examples(odd, 3)}" if names_images else "not all of the same names"
    return f"{counts}, and {detail}" if odd else None


def _content_difference(first: Truth, second: Truth) -> str:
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
