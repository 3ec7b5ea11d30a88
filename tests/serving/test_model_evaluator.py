import mlflow
import pandas as pd
import pytest

import mlflow_detmetrics as dm
from tests.support.batches import per_image
from tests.support.scenes import seeded_scene

SCENE = seeded_scene()
FOUND, OBJECTS = per_image(*SCENE)
EXPECTED = {key: value for key, value in dm.evaluate(*SCENE).summary.items() if value is not None}
OPTIONS = {"model_type": "object-detection", "evaluator_config": {"box_format": "xywh"}}


def test_a_frame_of_predictions(store):
    frame = pd.DataFrame({"objects": OBJECTS, "found": FOUND})
    with mlflow.start_run() as run:
        outcome = mlflow.models.evaluate(
            data=frame, targets="objects", predictions="found", **OPTIONS
        )
    assert outcome.metrics == EXPECTED
    assert store.get_run(run.info.run_id).data.metrics["val/mAP"] == EXPECTED["mAP"]
    assert "val_pr_curves.png" in [each.path for each in store.list_artifacts(run.info.run_id)]


@pytest.mark.parametrize("answer", [list, pd.Series, pd.DataFrame])
def test_a_model_in_place_of_predictions(store, answer):
    def model(images):
        return answer([FOUND[at] for at in images["image"]])

    frame = pd.DataFrame({"image": range(len(FOUND)), "objects": OBJECTS})
    assert mlflow.models.evaluate(model, frame, targets="objects", **OPTIONS).metrics == EXPECTED


def test_undefined_values_do_not_break_a_logged_model(store):
    box = {"boxes": [[0, 0, 5, 5]], "labels": [1]}
    frame = pd.DataFrame({"objects": [box], "found": [box | {"scores": [1.0]}]})
    with mlflow.start_run():
        model_id = mlflow.create_external_model(name="detector").model_id
        outcome = mlflow.models.evaluate(
            data=frame, targets="objects", predictions="found", model_id=model_id, **OPTIONS
        )
    assert outcome.metrics["mAP_small"] == 1
    assert "mAP_large" not in outcome.metrics
