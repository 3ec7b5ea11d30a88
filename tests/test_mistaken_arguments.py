import inspect
import re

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


@pytest.fixture
def arguments(result, store):
    """The positional ones, of each name that has options."""
    point, gate = dm.operating_point(result), dm.Gate("pets")
    analyses = "operating_point", "calibration", "log", "plot_pr_curves", "plot_worst_images"
    return dict.fromkeys(analyses, (result,)) | {
        "read_truth": (TRUTH,),
        "read_predictions": (FOUND, TRUTH),
        "evaluate": (TRUTH, FOUND),
        "worst_images": (result, point),
        "plot_confusion_matrix": (point,),
        "write_report": (result, "report.html"),
        "Gate": ("pets",),
        "register": (gate, "0" * 32, "weights.pt"),
        **dict.fromkeys(("Evaluator", "autolog", "AutologOptions", "simulate"), ()),
    }


def test_a_misspelt_option_is_named_with_the_right_spelling(arguments):
    for name, given in arguments.items():
        option = options_of(name)[-1]
        message = f"{name} has no option '{option}z'. Did you mean '{option}'?"
        with pytest.raises(dm.InputError, match=re.escape(message)) as caught:
            getattr(dm, name)(*given, **{f"{option}z": 1})
        assert isinstance(caught.value, TypeError)


def test_an_option_of_the_wrong_type_is_named(arguments):
    for name, given in arguments.items():
        for option in set(options_of(name)) - {"step"} if name == "register" else options_of(name):
            with pytest.raises(dm.InputError, match=option):
                getattr(dm, name)(*given, **{option: object()})


def test_text_does_not_pass_for_false(result, store):
    with pytest.raises(dm.InputError, match=r"evidence is 'False'\. Give True or False"):
        dm.log(result, evidence="False")


def options_of(name):
    parameters = inspect.signature(getattr(dm, name)).parameters.values()
    return [each.name for each in parameters if each.kind == each.KEYWORD_ONLY]
