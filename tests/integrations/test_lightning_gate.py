import shlex
import sqlite3
import uuid
from contextlib import closing
from unittest import mock

import mlflow
import pytest

pytest.importorskip("lightning.pytorch", reason="Lightning is not installed")

from click.testing import CliRunner
from lightning.pytorch.callbacks import EMAWeightAveraging, LambdaCallback, ModelCheckpoint

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.integrations import registration
from tests.integrations.lightning_models import Drifting, Scenes, loader, trainer
from tests.integrations.registry import download, judged, run_as_printed, versions
from tests.support.server import free_port, gateway
from tests.tracking.runs import history, only_run, plugin, warnings_in

BY_LOSS = {"monitor": "val_loss"}


@pytest.fixture(autouse=True)
def autolog(store):
    dm.autolog(register=dm.Gate("pets", at_least={"AP/cat": 0.01}, alias="champion"))
    yield
    dm.autolog(disable=True)


def fit(*callbacks, model=None, epochs=4, scenes=None, **options):
    job = trainer(max_epochs=epochs, callbacks=list(callbacks))
    job.fit(model or Drifting(), loader(), loader(scenes), **options)


def curve(store):
    return history(store, only_run(store).info.run_id)


def test_the_checkpoint_with_the_least_loss_is_registered_with_its_own_numbers(store, capsys):
    fit(ModelCheckpoint(**BY_LOSS, save_top_k=2, save_last=True))
    points = curve(store)
    assert len({value for _, value in points}) == 4
    assert max(points, key=lambda point: point[1]) == points[2]
    assert judged(store) == points[1]
    assert capsys.readouterr().err.count("The model of step 7 passed") == 1
    (file,) = download(store).glob("*.ckpt")
    assert Drifting.load_from_checkpoint(file).weight.item() == pytest.approx(0.8**8)


@pytest.mark.parametrize(
    ("callbacks", "epoch"),
    [
        pytest.param(lambda: [], 2, id="default"),
        pytest.param(lambda: [ModelCheckpoint(filename="best", **BY_LOSS)], 1, id="fixed name"),
        pytest.param(lambda: [ModelCheckpoint(**BY_LOSS, mode="max")], 0, id="max"),
        pytest.param(lambda: [ModelCheckpoint(save_top_k=0, save_last=True)], 2, id="last only"),
        pytest.param(lambda: [ModelCheckpoint(every_n_train_steps=8)], 1, id="saved first"),
        pytest.param(lambda: [ModelCheckpoint(), ModelCheckpoint(**BY_LOSS)], 1, id="several"),
        pytest.param(lambda: [EMAWeightAveraging(), ModelCheckpoint(**BY_LOSS)], 1, id="average"),
    ],
)
def test_each_way_to_save_registers_its_checkpoint(store, callbacks, epoch):
    fit(*callbacks(), epochs=3)
    assert judged(store) == curve(store)[epoch]


def halve(trainer, module):
    module.weight.data /= 2


@pytest.mark.parametrize(
    ("callbacks", "why"),
    [
        (lambda: [ModelCheckpoint(save_top_k=0)], "has no best checkpoint"),
        (lambda: [ModelCheckpoint(every_n_train_steps=3)], "step 6, where no val evaluation"),
        (lambda: [LambdaCallback(on_train_epoch_end=halve)], "the weights changed"),
    ],
)
def test_a_checkpoint_without_its_own_evaluation_is_not_registered(store, caplog, callbacks, why):
    fit(*callbacks(), epochs=2)
    assert versions(store) == []
    (warning,) = warnings_in(caplog)
    assert "Nothing is registered" in warning
    assert why in warning


def test_neither_a_crash_nor_a_best_from_before_the_resume_is_registered(store, caplog):
    saver = ModelCheckpoint("saved", **BY_LOSS)
    with pytest.raises(RuntimeError, match="the training broke"):
        fit(saver, model=Drifting(fails_in_epoch=2))
    fit(ModelCheckpoint("saved", **BY_LOSS), epochs=3, ckpt_path=saver.best_model_path)
    assert versions(store) == []
    assert "after a resume" in warnings_in(caplog)[-1]


def test_a_failing_gate_is_printed_and_registers_nothing(store, capsys):
    fit(dm.LightningCallback(register=dm.Gate("pets", at_least={"mAP": 0.99})), epochs=1)
    assert versions(store) == []
    assert "failed, and is not registered" in capsys.readouterr().err


def test_the_checkpoints_evidence_is_kept_without_a_gate(store):
    dm.autolog()
    fit(ModelCheckpoint(**BY_LOSS))
    kept = dm.load(only_run(store).info.run_id, step="checkpoint")
    assert (kept.source.step, kept.summary["mAP"]) == curve(store)[1]


def test_a_misspelt_class_is_raised_before_training(store):
    dm.autolog(register=dm.Gate("pets", at_least={"AP/catt": 0.1}))
    model = Drifting()
    with pytest.raises(dm.InputError, match="Did you mean 'cat'"):
        fit(model=model)
    assert model.weight.item() == 1


def test_without_names_an_unknown_class_is_warned_of(store, caplog):
    fit(epochs=2, scenes=Scenes().images)
    first, last = warnings_in(caplog)
    assert "'AP/cat' is unknown" in first
    assert "Registration did not complete" in last


def test_when_mlflow_refuses_the_printed_command_registers_later(store, caplog):
    def rename(old, new):
        with closing(sqlite3.connect(mlflow.get_tracking_uri().removeprefix("sqlite:///"))) as db:
            db.execute(f"ALTER TABLE {old} RENAME TO {new}")

    assert versions(store) == []
    breaker = LambdaCallback(on_train_end=lambda *_: rename("model_versions", "away"))
    fit(ModelCheckpoint(**BY_LOSS), breaker)
    rename("away", "model_versions")
    assert versions(store) == []
    command = shlex.split(warnings_in(caplog)[-1].splitlines()[-1])
    assert command[:2] == ["mlflow-detmetrics", "register"]
    assert CliRunner().invoke(main, command[1:]).exit_code == 0
    assert judged(store) == curve(store)[1]
    assert store.get_model_version_by_alias("pets", "champion")


def test_the_printed_commands_work_although_the_run_was_never_started(
    remote_store, shared_server, caplog
):
    name, port = f"my pet's {uuid.uuid4().hex}", free_port()
    mlflow.set_tracking_uri(f"http://127.0.0.1:{port}")
    dm.autolog(register=dm.Gate(name, at_least={"AP/cat": 0.01}), evidence=False)
    fit(ModelCheckpoint("my checkpoints", **BY_LOSS))
    with gateway(shared_server, port=port):
        done = run_as_printed(warnings_in(caplog)[-1])
        assert done.returncode == 0, done.stderr
    assert judged(remote_store, name) == curve(remote_store)[1]


def test_the_printed_command_keeps_the_gates_options_and_its_own_evaluation(store, caplog):
    options = {"least_images": 3, "token": "hunter2"}
    dm.autolog(register=dm.Gate("pets", options=options))
    with (
        mlflow.start_run(),
        mock.patch.object(registration, "register_result", side_effect=OSError),
    ):
        for folder in ("first", "second"):
            fit(ModelCheckpoint(folder), epochs=1)
    first, second = (each.splitlines()[-1] for each in warnings_in(caplog))
    assert "hunter2" not in first

    seen = []
    with plugin("audit", check=lambda gate: seen.append(dict(gate.options))):
        outcomes = [
            CliRunner().invoke(main, shlex.split(c)[1:], "hunter2") for c in (first, second)
        ]
    assert [each.exit_code for each in outcomes] == [2, 0]
    assert "is not the one that you name" in outcomes[0].stderr
    assert seen == [options]


def test_the_run_knows_its_checkpoint_from_the_moment_that_it_is_saved(store):
    known = []

    def look(*_):
        try:
            known.append(dm.load(run.info.run_id, step="checkpoint").source.step)
        except dm.InputError as error:
            known.append("without an evaluation" in str(error) and "unevaluated")

    with mlflow.start_run() as run:
        fit(saver := ModelCheckpoint("saved"), LambdaCallback(on_train_epoch_start=look), epochs=3)
        overwriting = ModelCheckpoint("saved", every_n_train_steps=2)
        looking = LambdaCallback(on_train_batch_start=look)
        fit(overwriting, looking, epochs=4, ckpt_path=saver.best_model_path)
    assert known == [False, 3, 7, 11, 11, "unevaluated", "unevaluated"]


def test_a_bare_validation_registers_nothing(store, caplog):
    trainer().validate(Drifting(), loader(), verbose=False)
    assert len(curve(store)) == 1
    assert versions(store) == warnings_in(caplog) == []
