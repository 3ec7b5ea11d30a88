import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mlflow_detmetrics.engine.ranking import order_by_score

GROUPS = st.sampled_from([0, 1, 2, 2**30])
SCORES = (
    st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from([0.0, -0.0, 5e-324, -5e-324])
    | st.integers(0, 4).map(lambda steps: 0.5 + steps * 2**-53)
)


@given(st.lists(st.tuples(GROUPS, SCORES), max_size=30))
def test_order_is_by_group_then_falling_score_then_row(rows):
    groups = np.array([group for group, _ in rows], np.int64)
    scores = np.array([score for _, score in rows], np.float64)
    expected = sorted(range(len(rows)), key=lambda at: (rows[at][0], -rows[at][1]))

    assert order_by_score(groups, scores).tolist() == expected
    assert list(zip(groups.tolist(), scores.tolist(), strict=True)) == rows


def test_scores_that_differ_in_the_last_bit_are_told_apart():
    scores = np.array([0.5, np.nextafter(0.5, 1), -1e300, 1e300, 0.5])
    assert order_by_score(np.zeros(5, np.int64), scores).tolist() == [3, 1, 0, 4, 2]
