"""Lines up two results on one truth, whichever order their images came in."""

import zlib
from dataclasses import replace
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from ...arrays import IntArray
from ...data import Predictions
from ...scoring.result import Result
from .image_pairs import are_paired_by_objects, measure, partners_within_a_pixel, shared_ranks


def image_ranks(first: Result, second: Result) -> list[IntArray]:
    """For each result, its images' places in an order that both share."""
    tie_breaks = []
    if are_paired_by_objects(first.truth, second.truth):
        # Nothing tells which background image is which. A checksum of the detections orders them
        # in a way that no loader changes, and that pairs no good image with a good one on purpose.
        tie_breaks = [_checksums(first.predictions), _checksums(second.predictions)]
    return shared_ranks((first.truth, second.truth), first.protocol, tie_breaks)


class Counterparts(NamedTuple):
    """For each of a result's images and objects, its position in another result."""

    images: IntArray
    objects: IntArray

    @classmethod
    def of(cls, result: Result, *, within: Result) -> "Counterparts":
        ranks, orders, tables = image_ranks(within, result), [], []
        for truth, image_rank in zip((within.truth, result.truth), ranks, strict=True):
            lengths = chain.from_iterable(measure(truth, result.protocol).values())
            table = np.vstack([2 * truth.kinds(image_rank), *lengths])  # Kinds lie far apart.
            orders.append(np.lexsort(table[::-1]))
            tables.append(table.T[orders[-1]])
        objects = orders[0][partners_within_a_pixel(tables[1], tables[0])][np.argsort(orders[1])]
        return cls(np.argsort(ranks[0])[ranks[1]], objects)


def in_order_of(other: Result, result: Result) -> Result:
    """`result`, with equal scores ranked as in `other`: ids or a loader's order rank them."""
    ours, theirs = result.truth, other.truth
    if are_paired_by_objects(ours, theirs):
        is_alike = ours.contents == theirs.contents and np.allclose(ours.boxes, theirs.boxes)
    else:
        is_alike = ours.images.keys == theirs.images.keys
    if is_alike:
        return result
    other_ranks, ranks = image_ranks(other, result)
    partner = np.argsort(other_ranks).take(ranks)
    truth = replace(ours, images=theirs.images, image=partner.take(ours.image))
    found = result.predictions
    found = replace(found, images=theirs.images, image=partner.take(found.image))
    return Result(truth.tidied(), found.tidied(), result.protocol)


def _checksums(predictions: Predictions) -> list[int]:
    table = np.vstack([predictions.scores, predictions.boxes]).T.copy()
    return [zlib.crc32(table[a:b].tobytes()) for a, b in pairwise(predictions.image_offsets)]
