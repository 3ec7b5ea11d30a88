import os
import runpy
import subprocess
import sys
from pathlib import Path

import mlflow
import pytest
from PIL import Image

import mlflow_detmetrics as dm
from tests.integrations.photos import photo_sizes
from tests.integrations.trainers import (
    a_trainer,
    detr_without_ties,
    simulated_images,
    tiny_detr,
    torch,
    transformers,
)
from tests.tracking.runs import history, only_run, picture_steps, steps, warnings_in

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture(autouse=True)
def _detach():
    yield
    dm.autolog(disable=True)


def all_runs(store):
    return store.search_runs([os.environ["MLFLOW_EXPERIMENT_ID"]], order_by=["start_time"])


def test_the_example_logs_each_epoch_to_a_run_of_our_own(store, caplog):
    runpy.run_path(str(ROOT / "docs/examples/train_transformers.py"))
    run = only_run(store)
    assert run.info.status == "FINISHED"
    assert steps(store, run.info.run_id) == [16, 32, 48]
    assert {"val/AP/red", "val/AP/green"} <= set(run.data.metrics)
    assert 48 in picture_steps(store, run.info.run_id)
    assert not warnings_in(caplog)


def test_evaluations_around_a_training_share_its_run_and_cost_no_forward_pass(store):
    trainer, passes = a_trainer(), []
    trainer.model.register_forward_hook(lambda model, *_: passes.append(model.training))
    dm.autolog()
    dm.autolog()
    trainer.evaluate()
    trainer.train()
    trainer.evaluate(metric_key_prefix="test")
    run = only_run(store)
    assert steps(store, run.info.run_id) == [0, 3, 6]
    assert steps(store, run.info.run_id, "test/mAP") == [6]
    assert passes.count(False) == 4 * 3


def test_the_trainers_own_run_gets_our_points_at_its_steps(store):
    dm.autolog()
    trainer = a_trainer(report_to="mlflow")
    trainer.train()
    trainer.evaluate()
    mlflow.flush_async_logging()
    run, stray = (each.info.run_id for each in all_runs(store))
    assert steps(store, run, "eval_loss") == [3, 6]
    assert steps(store, run) == [3, 6, 6]
    assert steps(store, stray) == []


def test_an_evaluation_follows_a_training_that_had_none(store):
    dm.autolog()
    trainer = a_trainer(report_to="mlflow", eval_strategy="no")
    trainer.train()
    trainer.evaluate()
    mlflow.flush_async_logging()
    assert [steps(store, run.info.run_id) for run in all_runs(store)] == [[6], []]


@pytest.mark.parametrize("baseline", [False, True])
def test_our_run_fails_with_the_training(store, baseline):
    class Crash(transformers.TrainerCallback):
        def on_step_end(self, args, state, control, **_):
            if state.global_step == 4:
                raise MemoryError

    dm.autolog()
    trainer = a_trainer(callbacks=[Crash()])
    if baseline:
        trainer.evaluate()
    with pytest.raises(MemoryError):
        trainer.train()
    run = only_run(store)
    assert run.info.status == "FAILED"
    assert steps(store, run.info.run_id) == [0] * baseline + [3]


def test_each_data_set_has_its_prefix_in_the_active_run(store):
    dm.autolog()
    trainer = a_trainer(images={"day": simulated_images(2), "night": simulated_images(3)})
    with mlflow.start_run() as run:
        trainer.evaluate()
        trainer.predict(simulated_images(1))
        assert only_run(store).info.status == "RUNNING"
    assert "val/mAP" not in only_run(store).data.metrics
    for prefix in ("val_day", "val_night", "test"):
        assert steps(store, run.info.run_id, f"{prefix}/mAP") == [0]


def test_a_callback_that_predicts_after_each_evaluation_costs_no_point(store):
    class Sampling(transformers.TrainerCallback):
        def on_evaluate(self, *_args, **_kwargs):
            trainer.predict(simulated_images(2))

    dm.autolog()
    trainer = a_trainer(callbacks=[Sampling()])
    trainer.train()
    run_id = only_run(store).info.run_id
    assert steps(store, run_id) == steps(store, run_id, "test/mAP") == [3, 6]


def test_only_the_validation_splits_take_the_prefix(store):
    dm.autolog(prefix="mine", evidence=False)
    trainer = a_trainer()
    for prefix in ("eval_night", "validation"):
        trainer.evaluate(metric_key_prefix=prefix)
    assert {key.split("/")[0] for key in only_run(store).data.metrics} == {
        "mine_night",
        "validation",
    }


def test_photos_are_found_by_their_image_ids(store, tmp_path):
    for image in simulated_images():
        Image.fromarray(image["pixels"]).save(tmp_path / f"{image['image_id']}.png")
    dm.autolog(embed_photos=True, photos=tmp_path)
    a_trainer().evaluate()
    assert photo_sizes(store, only_run(store)) == {(200, 100)}


def test_the_explicit_callback_takes_the_place_of_autolog(store):
    def convert(inputs, outputs):
        assert len(outputs.logits) == len(inputs["labels"])
        targets = [{"boxes": [[9, 9, 5, 5]], "labels": [1]} for _ in inputs["labels"]]
        return [{**target, "scores": [0.5]} for target in targets], targets

    dm.autolog()
    a_trainer(callbacks=[dm.TrainerCallback(convert, box_format="xywh", prefix="mine")]).train()
    run = only_run(store)
    assert history(store, run.info.run_id, "mine/AP/dog") == [(3, 1), (6, 1)]
    assert "val/mAP" not in run.data.metrics


def test_disable_undoes_autolog_and_spares_the_explicit_callback(store):
    callback = dm.TrainerCallback()
    methods, trainer = dict(vars(transformers.Trainer)), a_trainer()
    callbacks = list(trainer.callback_handler.callbacks)
    dm.autolog()
    trainer.evaluate()
    dm.autolog(disable=True)
    trainer.evaluate()
    assert dict(vars(transformers.Trainer)) == methods
    assert trainer.callback_handler.callbacks == callbacks
    automatic = history(store, only_run(store).info.run_id)
    trainer.add_callback(callback)
    trainer.evaluate()
    assert [history(store, run.info.run_id) for run in all_runs(store)] == [automatic] * 2
    assert len(automatic) == 1


def test_a_classifier_and_a_prediction_without_labels_are_left_alone(store, caplog):
    def collate(images):
        return {"pixel_values": torch.ones(2, 3, 8, 8), "labels": torch.tensor([0, 1])}

    dm.autolog()
    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4], depths=[1])
    a_trainer(transformers.ResNetForImageClassification(config), collate=collate).train()
    a_trainer(collate=lambda _: {"pixel_values": torch.ones(2, 3, 8, 8)}).predict([{}] * 2)
    assert not all_runs(store)
    assert not warnings_in(caplog)


def test_labels_that_cannot_be_read_are_reported_once(store, caplog):
    dm.autolog()
    assert a_trainer(without=["orig_size"]).train().global_step == 6
    (warning,) = warnings_in(caplog)
    assert "lack orig_size" in warning
    assert not all_runs(store)


def test_a_model_that_emits_nan_trains_on(store):
    class DivergedForObjectDetection(transformers.DetrForObjectDetection):
        def forward(self, pixel_values, pixel_mask=None, labels=None):
            outputs = super().forward(pixel_values, pixel_mask, labels=labels)
            outputs.logits = outputs.logits * torch.nan
            outputs.pred_boxes = outputs.pred_boxes * torch.nan
            return outputs

    dm.autolog()
    model = tiny_detr(DivergedForObjectDetection)
    assert a_trainer(model, save_strategy="no").train().global_step == 6
    assert history(store, only_run(store).info.run_id) == [(3, 0), (6, 0)]


def test_two_processes_log_the_one_process_result_once(store):
    dm.autolog()
    a_trainer(detr_without_ties()).evaluate()
    alone = only_run(store).data.metrics
    assert alone["val/mAP"] > 0

    launch = "torch.distributed.run --nnodes=1 --nproc-per-node=2 --rdzv-backend=c10d"
    launch += " --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1"
    subprocess.run(
        [sys.executable, "-m", *launch.split(), "-m", "tests.integrations.trainer_ranks"],
        env={**os.environ, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"},
        check=True,
        timeout=300,
    )
    for prefix, run in zip(("ids", "no_ids"), all_runs(store)[1:], strict=True):
        assert steps(store, run.info.run_id, f"{prefix}/mAP") == [0]
        expected = {key.replace("val", prefix, 1): value for key, value in alone.items()}
        assert run.data.metrics == pytest.approx(expected, abs=1e-6)


def test_autolog_and_a_star_import_load_no_framework():
    code = "import sys; from mlflow_detmetrics import *; autolog(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "transformers"} & set(modules)
