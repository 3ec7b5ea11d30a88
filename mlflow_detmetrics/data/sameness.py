"""Whether two evaluations had the same truth, and if not, how it differs."""

from collections import Counter
from collections.abc import Collection

import numpy as np

from ..errors import counted, examples, quote
from .image_pairs import are_paired_by_objects, shared_ranks
from .measurements import PIXELS, in_order, measure
from .truth import Truth


def truth_difference(
    first: Truth,
    second: Truth,
    *,
    iou_type: str = "bbox",
    flags: Collection[str] = (),
    names_images: bool = True,
) -> str | None:
    """None if the fingerprints agree and the objects agree within a pixel; else what differs.

    Masks, keypoints and `flags` count only where the scoring reads them.
    """
    if first is second:
        return None
    truths, by_objects = (first, second), are_paired_by_objects(first, second)
    if len({t.anonymous_fingerprint if by_objects else t.fingerprint for t in truths}) > 1:
        return _image_difference(first, second, names_images) or _content_difference(first, second)
    ranks = shared_ranks(truths, iou_type, flags)
    kinds = first.kinds(ranks[0]), second.kinds(ranks[1])
    ours, theirs = (measure(truth, iou_type, flags) for truth in truths)
    for name in ours:
        gaps = np.abs(in_order(ours[name], kinds[0]) - in_order(theirs[name], kinds[1])).max(axis=0)
        if count := int((gaps > PIXELS).sum()):
            row = np.argsort(kinds[0], kind="stable")[gaps.argmax()]
            image = first.images.keys[first.image[row]]
            extent = "" if name.endswith("flags") else " by more than a pixel"
            example = f", as in the image {quote(image)}" * names_images
            return f"the {name} of {counted(count, 'object')} differ{extent}{example}"
    return None


def federation_difference(first: Truth, second: Truth, *, names_images: bool = True) -> str | None:
    """How two truths that are otherwise the same differ in what LVIS adds, if they do."""
    if odd := sorted({image for image, *_ in _class_lists(first) ^ _class_lists(second)}):
        images = f"the images {examples(odd, 3)}" if names_images else counted(len(odd), "image")
        return f"the absent or partly labelled classes differ in {images}"
    if odd := sorted({name for name, _ in _frequencies(first) ^ _frequencies(second)}):
        return f"the frequency differs for the classes {examples(odd, 3)}"
    return None


def _class_lists(truth: Truth) -> set[tuple[str, str, str]]:
    """The image, the list and the class's name, for each known class on a list."""
    names = dict(zip(truth.classes.ids, truth.classes.labels, strict=True))
    return {
        (key, kind, names[listed])
        for key, image in zip(truth.images.keys, truth.images, strict=True)
        for kind, ids in (("absent", image.absent_classes), ("partial", image.partial_classes))
        for listed in ids or ()
        if listed in names
    }


def _frequencies(truth: Truth) -> set[tuple[str, str]]:
    classes = truth.classes
    return {(classes.labels[at], classes.frequencies[at]) for at in np.unique(truth.label)}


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
