"""Our metrics and the module's own, side by side."""

import gc
import weakref

import mlflow
import pytest

pytest.importorskip("lightning.pytorch", reason="Lightning is not installed")

import torch
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from lightning.pytorch.loggers import MLFlowLogger

import mlflow_detmetrics as dm
from tests.integrations.lightning_models import Drifting, Replay, loader, trainer
from tests.integrations.registry import judged, versions
from tests.support.scenes import a_truth, an_object
from tests.tracking.runs import history, only_run, warnings_in


@pytest.fixture(autouse=True)
def without_autolog_afterwards(store):
    yield
    dm.autolog(disable=True)
    mlflow.pytorch.autolog(disable=True)


def fit(model, *callbacks, **options):
    job = trainer(**{"max_epochs": 4, "callbacks": list(callbacks), **options})
    job.fit(model, loader(), loader())
    return job


def curve(store, key):
    return history(store, only_run(store).info.run_id, key)


def test_callbacks_monitor_this_evaluations_map_whatever_their_order(store):
    stop = EarlyStopping("val/mAP", mode="max", patience=1, check_on_train_epoch_end=False)
    best = ModelCheckpoint(monitor="val/AP/cat", mode="max")
    job = fit(Drifting(), stop, best, dm.LightningCallback())
    values = [value for _, value in curve(store, "val/mAP")]
    assert stop.best_score.item() == pytest.approx(max(values)) == pytest.approx(values[2])
    assert job.callback_metrics["val/mAP"].item() == pytest.approx(values[3])
    assert "epoch=2" in best.best_model_path


def test_a_monitored_metric_that_has_no_value_does_not_end_the_training(caplog):
    stop = EarlyStopping("val/AP/cat", mode="max", patience=9, check_on_train_epoch_end=False)
    job = fit(Drifting(), stop, dm.LightningCallback(lambda *_: 1 / 0))
    assert (job.current_epoch, stop.best_score.item()) == (4, 0)
    assert sum("val/AP/cat is monitored" in each for each in warnings_in(caplog)) == 1


class LogsItsOwn(Drifting):
    def __init__(self, key, since=0):
        super().__init__()
        self.key, self.since = key, since

    def on_validation_epoch_end(self):
        if self.current_epoch >= self.since:
            self.log(self.key, 7.0)


@pytest.mark.parametrize(
    ("key", "root"),
    [("val/loss", "val"), ("val/recall", "detmetrics/val"), ("val/mAP", "detmetrics/val")],
)
def test_our_keys_move_aside_only_for_the_very_same_key(store, caplog, key, root):
    dm.autolog(register=dm.Gate("pets"))
    best = ModelCheckpoint(monitor="detmetrics/val/mAP", mode="max")
    job = fit(
        LogsItsOwn(key), best, logger=MLFlowLogger("Default", tracking_uri=store.tracking_uri)
    )
    (run,) = store.search_runs(["0"])
    assert {point.value for point in store.get_metric_history(run.info.run_id, key)} == {7}
    assert job.callback_metrics[key] == 7
    ours = history(store, run.info.run_id, f"{root}/mAP")
    assert [step for step, _ in ours] == [3, 7, 11, 15]
    assert judged(store) == ours[2]
    assert dm.load(run.info.run_id, step="best").source.step == 11
    assert len(warnings_in(caplog)) == (root != "val")
    if root != "val":
        assert [each for each in run.data.metrics if each.startswith("val/")] == [key]


@pytest.mark.parametrize("key", ["val/recall", "val/mAP"])
def test_our_curves_move_aside_whole_for_a_key_that_comes_later(store, caplog, key):
    dm.autolog(register=dm.Gate("pets"), synchronous=True)
    best = ModelCheckpoint(monitor="detmetrics/val/mAP", mode="max")
    with mlflow.start_run() as run:
        logger = MLFlowLogger(run_id=run.info.run_id, tracking_uri=store.tracking_uri)
        fit(LogsItsOwn(key, since=2), best, logger=logger)
    assert [each for each in curve(store, key) if each[0] > 7] == [(11, 7), (15, 7)]
    ours = curve(store, "detmetrics/val/mAP")
    for name in ("mAP", "recall", "AP/cat", "best/mAP"):
        assert [step for step, _ in curve(store, f"detmetrics/val/{name}")] == [3, 7, 11, 15]
    assert max(value for _, value in curve(store, "detmetrics/val/best/mAP")) == ours[2][1] < 7
    assert judged(store) == ours[2]
    assert dm.load(logger.run_id, step="best").source.step == 11
    assert len(warnings_in(caplog)) == 1


def test_a_key_that_the_run_has_already_is_left_alone_by_log_too(store):
    with mlflow.start_run() as run:
        mlflow.log_metric("val/mAP", 0.99, step=40)
        for prefix in ("val", "test", "val"):
            dm.log(dm.evaluate(*dm.simulate()), prefix=prefix)
        dm.finish()
    assert curve(store, "val/mAP") == [(40, 0.99)]
    assert [len(curve(store, f"detmetrics/{each}/mAP")) for each in ("val", "test")] == [2, 1]
    assert dm.load(run.info.run_id).source.step == 1


@pytest.mark.parametrize("calls", ["ours theirs theirs", "theirs ours theirs"])
def test_mlflows_own_autolog_neither_unhooks_us_nor_writes_into_our_curves(store, calls):
    for each in calls.split():
        dm.autolog() if each == "ours" else mlflow.pytorch.autolog(
            log_models=False, checkpoint=False
        )
    fit(Drifting())
    assert len(curve(store, "val/mAP")) == 4
    assert curve(store, "val_loss")


class Averaged(Drifting):
    """It validates a copy that is no part of the module, and saves one of the two itself."""

    def __init__(self, saves):
        super().__init__()
        self.saves, self.apart = saves, [torch.nn.Linear(2, 2)]
        self.live = torch.nn.Linear(2, 2)

    def validation_step(self, batch, batch_idx):
        self.apart[0](torch.ones(2))
        return super().validation_step(batch, batch_idx)

    def on_validation_end(self):
        if self.current_epoch in (0, 1):
            saved = self.apart[0] if self.saves == "average" else self.live
            torch.save({"epoch": self.current_epoch, "model": saved.state_dict()}, "mine.pth")
        self.apart[0].weight.data += 1


@pytest.mark.parametrize(
    ("saves", "named", "cause"),
    [
        ("average", "mine.pth", None),
        ("live", "mine.pth", "the weights changed"),
        ("average", "absent.pth", "was not saved"),
        ("average", None, "cannot be compared"),
    ],
)
def test_a_file_is_registered_only_by_the_evaluation_of_its_weights(
    store, caplog, saves, named, cause
):
    dm.autolog(register=dm.Gate("pets"), best_checkpoint=named)
    fit(Averaged(saves))
    if cause:
        assert versions(store) == []
        assert cause in warnings_in(caplog)[-1]
    else:
        assert judged(store) == curve(store, "val/mAP")[1]


def test_images_that_the_metric_never_gets_are_counted(store, caplog):
    dm.autolog()
    model = Replay(lambda module, found, wanted: module.metric.update(found[:1], wanted[:1]))
    trainer().validate(model, loader(), verbose=False)
    (warning,) = warnings_in(caplog)
    assert "leave out 3 images of the loader's 7" in warning
    report = mlflow.artifacts.load_text(f"{only_run(store).info.artifact_uri}/val_report.html")
    assert "leave out 3 images" in report


def test_a_replaced_autolog_frees_its_truth():
    truth = weakref.ref(held := dm.read_truth(a_truth([an_object()])))
    dm.autolog(truth=held)
    dm.autolog()
    del held
    gc.collect()
    assert truth() is None


def test_a_version_that_is_too_old_gets_one_message_and_trains(store, caplog, monkeypatch):
    monkeypatch.setattr("lightning.__version__", "2.0.9")
    dm.autolog()
    assert fit(Drifting()).global_step == 16
    assert warnings_in(caplog) == [
        "mlflow-detmetrics: lightning 2.0.9 is not logged. Upgrade it to 2.1 or later."
    ]
