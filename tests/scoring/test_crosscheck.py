import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import seeded_scene


@pytest.fixture
def result():
    return dm.evaluate(*seeded_scene(images=4, objects=30, detections=60))


def test_a_true_result_passes_quietly(result, capsys):
    assert 0 <= dm.crosscheck(result) <= 1e-12
    assert capsys.readouterr().out == ""


def test_a_changed_summary_fails(result):
    result.summary["mAP_75"] += 1e-11
    with pytest.raises(dm.CrosscheckError, match=r"mAP_75 is .* in pycocotools"):
        dm.crosscheck(result)


def test_a_value_on_one_side_only_fails(result):
    result.per_class["class 2"]["AR"] = None
    with pytest.raises(dm.CrosscheckError, match="AR of 'class 2'"):
        dm.crosscheck(result)


def test_a_changed_curve_fails(result):
    result.pr_curves.precision[3, 0, 50] += 1e-9
    with pytest.raises(dm.CrosscheckError, match="P-R curve of 'class 1'"):
        dm.crosscheck(result)
