import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import a_truth, an_object

TRUTH = a_truth([an_object()])
ROWS = np.array([[1, 10, 10, 40, 40, 1, 1]])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.uint8, ">f8"])
def test_any_type_of_number(dtype):
    assert dm.evaluate(TRUTH, ROWS.astype(dtype)).summary["mAP"] == 1


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ROWS[:, :6], r"shape \(1, 6\).*\(N, 7\): image_id, x, y"),
        (ROWS[0], r"shape \(7,\)"),
        (ROWS.astype(str), "Give numbers"),
        (np.ones((2, 8)), "Rotated boxes"),
        (np.array([[1, 10, 10, 40, 40, 1, 0.9]]), r"class id is 0\.9.*changed places"),
        (np.array([[np.nan, 10, 10, 40, 40, 1, 1]]), "nan.*no such image"),
        (np.array([[2**24 + 1, 10, 10, 40, 40, 1, 1]], np.float32), "float32 rounds ids"),
    ],
)
def test_refusals(rows, message):
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(TRUTH, rows)


def test_an_array_in_place_of_the_truth():
    with pytest.raises(dm.InputError, match="The truth comes first"):
        dm.evaluate(ROWS, TRUTH)
