"""Pairs the images of two truths: by name or id where both have them, and else by their objects."""

from collections.abc import Sequence
from itertools import chain, groupby, pairwise

import numpy as np

from ...arrays import FloatArray, IntArray
from ...data import Truth
from ...data.catalog import alphabetical_ranks
from ...engine.protocols import Protocol
from ...shapes.lengths import flagged

PIXELS = 1 + 1e-6  # By how much two lengths may differ, and still be the same.
_NEIGHBOURS = 64


def are_paired_by_objects(first: Truth, second: Truth) -> bool:
    return first.images.are_anonymous or second.images.are_anonymous


def measure(truth: Truth, protocol: Protocol) -> dict[str, list[FloatArray]]:
    """Lengths, one per object, under the name of what they measure."""
    flags = {f"{name} flags": flagged(truth, getattr(truth, name)) for name in protocol.flags}
    return protocol.shape.lengths(truth) | flags


def in_order(rows: list[FloatArray], kinds: IntArray) -> FloatArray:
    """Sorting within a kind makes the objects' order irrelevant, and cannot widen a difference."""
    return np.array([row.take(np.lexsort((row, kinds))) for row in rows])


def shared_ranks(
    truths: Sequence[Truth], protocol: Protocol, tie_breaks: Sequence[Sequence[int]] = ((), ())
) -> list[IntArray]:
    """For two truths of one fingerprint, each image's place in an order that both share.

    Args:
        tie_breaks: For each truth, a number per image that orders those with the same objects.
    """
    if not are_paired_by_objects(*truths):
        return [truth.images.alphabetical_ranks for truth in truths]
    vectors = [_vectors(truth, protocol) for truth in truths]
    ours, theirs = (
        np.argsort(_ranks(*side)) for side in zip(truths, vectors, tie_breaks, strict=True)
    )
    # Rounding can reorder images that are nearly alike, so each group of one content is checked.
    for _, group in groupby(range(len(ours)), lambda at: truths[0].contents[ours[at]]):
        if len(places := list(group)) > 1:
            sides = zip(vectors, (ours, theirs), strict=True)
            tables = (np.array([each[at] for at in order[places]]) for each, order in sides)
            theirs[places] = theirs[places][partners_within_a_pixel(*tables)]
    return [np.argsort(ours), np.argsort(theirs)]


def _vectors(truth: Truth, protocol: Protocol) -> list[FloatArray]:
    """All that is measured of each image's objects."""
    rows = list(chain.from_iterable(measure(truth, protocol).values()))
    table = in_order(rows, truth.kinds(np.arange(len(truth.images)))).T.copy()
    return [table[first:last].ravel() for first, last in pairwise(truth.image_offsets)]


def _ranks(truth: Truth, vectors: list[FloatArray], tie_breaks: Sequence[int]) -> IntArray:
    lengths = [vector.astype(">f8").tobytes() for vector in vectors]
    last = tie_breaks or [0] * len(vectors)
    return alphabetical_ranks(list(zip(truth.contents, lengths, last, strict=True)))


def partners_within_a_pixel(ours: FloatArray, theirs: FloatArray) -> IntArray:
    """For each of our rows, one of theirs: within a pixel, for as many as can have that."""
    rows = np.arange(len(ours))
    is_close = (np.abs(ours - theirs) <= PIXELS).all(axis=1)
    if is_close.all():
        return rows
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import maximum_bipartite_matching
    from scipy.spatial import KDTree

    count = min(len(rows), _NEIGHBOURS)
    _, near = KDTree(theirs).query(ours, count, p=np.inf, distance_upper_bound=PIXELS)
    near = np.column_stack([near, np.where(is_close, rows, len(rows))])
    row, rank = np.nonzero(near < len(rows))
    ends = row.astype(np.int32), near[row, rank].astype(np.int32)
    graph = csr_array((np.ones(len(row)), ends), shape=(len(rows), len(rows)))
    partners = maximum_bipartite_matching(graph, perm_type="column")
    partners[partners < 0] = np.setdiff1d(rows, partners)
    return partners
