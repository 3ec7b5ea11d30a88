import pytest

import mlflow_detmetrics as dm


def test_rf_detr_keeps_its_curves_and_its_average_is_registered(libraries, use_store):
    aside, decision = libraries.launch("--name shapes -- python rfdetr_train.py")
    assert "our metrics begin with detmetrics/" in aside
    theirs = dict(libraries.curve("val/ema_mAP_50_95"))
    assert dict(libraries.curve("detmetrics/val/mAP")) == pytest.approx(theirs, abs=1e-4)
    assert max(theirs.values()) > 0
    assert [step for step, _ in libraries.curve("val/recall")] == list(theirs)
    assert len(libraries.curve("detmetrics/test/mAP")) == 1
    assert libraries.curve("val/mAP") == libraries.curve("test/mAP") == []

    assert "passed" in decision
    assert libraries.registered_step() == max(theirs, key=theirs.get)
    assert (
        "checkpoint_best_total.pth"
        in (libraries.folder / "printed.txt").read_text().splitlines()[-1]
    )
    use_store(libraries.uri)
    assert dm.load(libraries.runs()[0].info.run_id).source.step == max(theirs)


def test_deepforests_images_without_objects_count(libraries):
    assert libraries.launch("-- python deepforest_train.py") == []
    folder = libraries.folder
    result = dm.evaluate(folder / "data/valid/_annotations.coco.json", folder / "found.json")
    assert (result.predictions.image % 3 == 2).any()
    assert result.summary["mAP"] > 0
    expected = {
        "val/mAP": result.summary["mAP"],
        "val/AP/red": result.per_class["red"]["AP"],
        "val/precision": dm.operating_point(result).precision,
    }
    assert {key: libraries.curve(key)[-1][1] for key in expected} == pytest.approx(expected)


def test_torchgeo_chooses_its_checkpoint_by_our_map(libraries):
    (decision,) = libraries.launch("--name shapes -- python torchgeo_train.py")
    curve = dict(libraries.curve("val/mAP"))
    assert (len(curve), "passed" in decision) == (3, True)
    assert libraries.saved("best.json") == pytest.approx(max(curve.values()))
    assert curve[libraries.registered_step()] == max(curve.values()) > 0
