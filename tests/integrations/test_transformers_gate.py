import json
from unittest import mock

import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.integrations import registration
from tests.integrations.registry import download, judged, run_as_printed, versions
from tests.integrations.trainers import SIZE, a_trainer, torch, transformers
from tests.tracking.runs import history, only_run, warnings_in

GATE = dm.Gate("pets")
SERVABLE = {
    *("config.json", "model.safetensors", "preprocessor_config.json"),
    *("requirements.txt", "conda.yaml", "python_env.yaml"),
}


@pytest.fixture(autouse=True)
def autolog(store):
    dm.autolog(register=GATE)
    yield
    dm.autolog(disable=True)


def curve(store, key="val/mAP"):
    return history(store, only_run(store).info.run_id, key)


def test_the_checkpoint_with_the_least_loss_is_registered_with_its_own_numbers(store):
    ranked = {"metric_for_best_model": "loss", "save_strategy": "epoch", "save_total_limit": 2}
    trainer = a_trainer(
        num_train_epochs=6, learning_rate=0.03, lr_scheduler_type="constant", **ranked
    )

    def penalise(model, _inputs, output):
        """Which epoch has the least loss must not depend on the machine's rounding."""
        output.loss = output.loss + 100 * (not model.training and trainer.state.global_step != 6)

    trainer.model.register_forward_hook(penalise)
    trainer.train()
    losses = {
        row["step"]: row["eval_loss"] for row in trainer.state.log_history if "eval_loss" in row
    }
    step, points = min(losses, key=losses.get), dict(curve(store))
    assert step != max(points)
    assert points[max(points)] != points[step] < max(points.values())
    assert judged(store) == (step, points[step])

    folder = download(store)
    assert {file.name for file in folder.glob("*.*")} == SERVABLE
    loaded = a_trainer(transformers.DetrForObjectDetection.from_pretrained(folder))
    dm.autolog(disable=True)
    assert loaded.evaluate()["eval_loss"] == pytest.approx(losses[step])


@pytest.mark.parametrize("name", ["val/mAP", "mAP_50", "eval_mAP"])
def test_the_best_model_is_chosen_by_our_metric(store, name):
    trainer = a_trainer(num_train_epochs=3, save_strategy="epoch", metric_for_best_model=name)
    trainer.train()
    points = dict(curve(store, "val/" + name.removeprefix("val/").removeprefix("eval_")))
    assert len(points) == 3
    assert trainer.state.best_metric == max(points.values()) > 0
    assert judged(store)[0] == max(points, key=points.get)


def test_a_metric_that_has_no_value_does_not_end_the_training(store, caplog):
    trainer = a_trainer(save_strategy="epoch", metric_for_best_model="val/AP/unicorn")
    trainer.train()
    assert trainer.state.global_step == trainer.state.max_steps
    assert sum("val/AP/unicorn is monitored" in each for each in warnings_in(caplog)) == 1


def test_without_a_metric_the_last_checkpoint_is_registered_once(store, capsys):
    dm.autolog(disable=True)
    trainer = a_trainer(callbacks=[dm.TrainerCallback(register=GATE)])
    trainer.train()
    assert judged(store) == curve(store)[-1]
    trainer.evaluate()
    assert capsys.readouterr().err.count("The model of step 6 passed") == 1


def test_the_printed_command_leaves_out_the_optimisers_state_too(store, caplog):
    with mock.patch.object(registration, "register_result", side_effect=OSError):
        a_trainer().train()
    done = run_as_printed(warnings_in(caplog)[-1])
    assert done.returncode == 0, done.stderr
    assert {file.name for file in download(store).glob("*.*")} == SERVABLE


def test_of_two_processors_of_one_size_the_one_that_validation_calls_is_saved(store):
    unused = transformers.DetrImageProcessor(size=SIZE, do_normalize=False)
    a_trainer().train()
    saved = json.loads((download(store) / "preprocessor_config.json").read_text())
    assert (saved["do_normalize"], unused.do_normalize) == (True, False)


class Averaging(transformers.TrainerCallback):
    def on_evaluate(self, *_args, model, **_kwargs):
        with torch.no_grad():
            model.class_labels_classifier.weight.mul_(0.5)


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"save_strategy": "no"}, "has no best checkpoint"),
        ({"eval_strategy": "no"}, "step 6, where no val evaluation"),
        ({"save_strategy": "epoch", "callbacks": [Averaging()]}, "the weights changed"),
    ],
)
def test_a_checkpoint_without_its_own_evaluation_is_not_registered(store, caplog, options, why):
    a_trainer(**options).train()
    assert versions(store) == []
    (warning,) = warnings_in(caplog)
    assert why in warning


def test_an_interrupted_training_registers_nothing(store):
    class Interrupting(transformers.TrainerCallback):
        def on_save(self, *_args, **_kwargs):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        a_trainer(save_strategy="epoch", callbacks=[Interrupting()]).train()
    assert versions(store) == []
    assert dm.load(only_run(store).info.run_id, step="checkpoint").source.step == 3


def test_a_resumed_training_goes_on_counting_and_registers_its_own_checkpoint(store):
    dm.autolog(disable=True)
    a_trainer(num_train_epochs=1).train()
    dm.autolog(register=GATE)
    a_trainer().train(resume_from_checkpoint=True)
    assert [judged(store)] == curve(store)
    assert judged(store)[0] == 6


def test_a_misspelt_class_is_raised_before_training():
    dm.autolog(register=dm.Gate("pets", at_least={"AP/dogg": 0.1}))
    trainer = a_trainer()
    with pytest.raises(dm.InputError, match="Did you mean 'dog'"):
        trainer.train()
    assert trainer.state.global_step == 0
