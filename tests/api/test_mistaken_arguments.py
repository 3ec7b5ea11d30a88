import mlflow
import pandas as pd
import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import a_truth, an_object

TRUTH = a_truth([an_object()])
FOUND = [{"image_id": 1, "category_id": 1, "bbox": [10, 10, 40, 40], "score": 0.9}]


@pytest.fixture
def result():
    return dm.evaluate(TRUTH, FOUND)


@pytest.mark.parametrize(
    "name",
    [
        "calibration",
        "crosscheck",
        "error_breakdown",
        "operating_point",
        "plot_pr_curves",
        "plot_worst_images",
        "threshold_for",
    ],
)
def test_summary_in_place_of_a_result(name, result):
    with pytest.raises(dm.InputError, match="Give what evaluate returns"):
        getattr(dm, name)(result.summary)


@pytest.mark.parametrize(
    ("name", "missing_call"),
    [
        ("plot_calibration", "calibration"),
        ("plot_comparison", "compare"),
        ("plot_confusion_matrix", "operating_point"),
        ("plot_errors", "error_breakdown"),
        ("plot_score_curves", "operating_point"),
    ],
)
def test_result_in_place_of_its_analysis(name, missing_call, result):
    with pytest.raises(dm.InputError, match=f"Give what {missing_call} returns"):
        getattr(dm, name)(result)


def test_result_in_place_of_an_evaluator(result):
    with pytest.raises(dm.InputError, match="Give what Evaluator"):
        dm.Evaluator().merge(result)


def test_run_in_place_of_its_id(result, store):
    with mlflow.start_run() as run, pytest.raises(dm.InputError, match=r"run\.info\.run_id"):
        dm.log(result, run_id=run)


def test_a_frame_with_other_columns_is_refused_with_a_cure_that_works():
    frame = pd.DataFrame(FOUND)
    with pytest.raises(dm.InputError, match=r"'confidence'.*image_id, category_id, bbox and score"):
        dm.evaluate(TRUTH, frame.rename(columns={"score": "confidence"}))
    assert dm.evaluate(TRUTH, frame).summary["mAP_50"] == pytest.approx(1)
