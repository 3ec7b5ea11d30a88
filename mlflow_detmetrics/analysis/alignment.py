"""Lines up two results on one truth, whichever order their images came in."""

import zlib
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

import numpy as np

from ..data.arrays import IntArray
from ..data.image_pairs import are_paired_by_objects, shared_ranks
from ..data.predictions import Predictions
from ..engine.evaluation import Evaluation

Scored = TypeVar("Scored", bound=Evaluation)


def image_ranks(first: Evaluation, second: Evaluation) -> list[IntArray]:
    """For each result, its images' places in an order that both share."""
    tie_breaks = []
    if are_paired_by_objects(first.truth, second.truth):
        # Nothing tells which background image is which. A checksum of the detections orders them
        # in a way that no loader changes, and that pairs no good image with a good one on purpose.
        tie_breaks = [_checksums(first.predictions), _checksums(second.predictions)]
    protocol = first.protocol
    return shared_ranks((first.truth, second.truth), protocol.iou_type, protocol.flags, tie_breaks)


def in_order_of(other: Evaluation, result: Scored) -> Scored:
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
    return type(result)(truth.tidied(), found.tidied(), result.protocol)


def _checksums(predictions: Predictions) -> list[int]:
    table = np.vstack([predictions.scores, predictions.boxes]).T.copy()
    return [zlib.crc32(table[a:b].tobytes()) for a, b in pairwise(predictions.image_offsets)]
