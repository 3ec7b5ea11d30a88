"""Chooses the photos that go into the page: the most telling ones, while there is room."""

from base64 import b64encode
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np

from ...analysis.comparison.changes import Changes
from ...analysis.images import by_mistakes
from ...analysis.outcomes import HIT, NONE
from ..review import WORST_IMAGES, Review

MOST_BYTES = 10_000_000


class Embedded(NamedTuple):
    """`photos` by image, and the images whose photo was looked for in vain."""

    photos: dict[int, dict[str, Any]]
    missing: list[int]


def embed(review: Review, images: Iterable[int]) -> Embedded:
    embedded, room = Embedded({}, []), MOST_BYTES
    for image in images if review.album.is_wanted else ():
        if (photo := review.album.photo(image)) is None:
            embedded.missing.extend([image] if review.photos else [])
            continue
        url = f"data:image/jpeg;base64,{b64encode(photo.jpeg).decode()}"
        if (room := room - len(url)) < 0:
            break
        embedded.photos[image] = {"url": url, "size": photo.size}
    return embedded


def most_telling(review: Review, changes: Changes | None) -> list[int]:
    """The images that may be shown. Every kind of question has its best ones near the front."""
    result = review.result
    worst = by_mistakes(result, review.point).tolist()
    if not review.names_images:
        return worst[:WORST_IMAGES] if review.shows_images else []
    rankings = [
        changes.worst_first().tolist() if changes else [],
        worst,
        result.predictions.image[review.label_issues.detection].tolist(),
        list(_worst_of_each_class(review)),
    ]
    in_turn = (each for each in chain.from_iterable(zip_longest(*rankings)) if each is not None)
    return list(dict.fromkeys([*result.snapshots, *in_turn, *range(len(result.truth.images))]))


def _worst_of_each_class(review: Review) -> Iterator[int]:
    """The weakest class first."""
    mistakes = review.point.outcomes.where(review.point.outcomes.kind != HIT)
    label = np.where(mistakes.true_class == NONE, mistakes.predicted_class, mistakes.true_class)
    worst: dict[int, int] = {}
    for (each, image), _ in Counter(
        zip(label.tolist(), mistakes.image.tolist(), strict=True)
    ).most_common():
        worst.setdefault(each, image)
    ap = [2 if row["AP"] is None else row["AP"] for row in review.result.per_class.values()]
    return (worst[each] for each in sorted(worst, key=ap.__getitem__))
