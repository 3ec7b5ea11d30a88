import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlflow_detmetrics import arrays

counts = st.lists(st.integers(0, 9), max_size=12)


def integers(values):
    return np.array(values, np.int64)


@pytest.mark.parametrize(("keys", "starts"), [([], []), ([4], [0]), ([1, 1, 2, 5, 5], [0, 2, 3])])
def test_runs_of_equal_keys(keys, starts):
    assert arrays.group_starts(integers(keys)).tolist() == starts
    assert arrays.changes(integers(keys)).tolist() == [at in starts for at in range(len(keys))]


def test_prefix_sums():
    assert arrays.prefix_sums(integers([])).tolist() == [0]
    assert arrays.prefix_sums(integers([2, 0, 3])).tolist() == [0, 2, 2, 5]
    assert arrays.prefix_sums(np.ones(300, bool))[-1] == 300


def test_expand_ranges():
    assert arrays.expand_ranges(integers([5, 9, 0]), integers([2, 0, 3])).tolist() == [
        5,
        6,
        0,
        1,
        2,
    ]
    assert arrays.expand_ranges(integers([]), integers([])).tolist() == []


@given(counts, st.integers(1, 20))
def test_batches_hold_each_item_once_and_overrun_by_one_at_most(lengths, size):
    batches = arrays.batches(arrays.prefix_sums(integers(lengths)), size)
    assert [length for batch in batches for length in lengths[batch]] == lengths
    assert all(sum(lengths[batch][:-1]) < size for batch in batches)


@given(counts)
def test_order_by_is_stable(keys):
    assert arrays.order_by(integers(keys)).tolist() == sorted(
        range(len(keys)), key=keys.__getitem__
    )


def test_undefined_values():
    ratios = arrays.ratio(integers([1, 0, 0]), integers([2, 0, 4]))
    assert [arrays.defined(value) for value in ratios] == [0.5, None, 0]
    assert arrays.defined_mean(ratios) == 0.25
    assert arrays.defined_mean(ratios[1:2]) is None
