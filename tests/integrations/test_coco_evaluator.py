"""faster-coco-eval's copy of `CocoEvaluator`, in the ways that scripts use one."""

import pytest

pytest.importorskip("lightning.pytorch", reason="Lightning is not installed")
pytest.importorskip("faster_coco_eval")

from faster_coco_eval import COCO
from faster_coco_eval.utils.pytorch import FasterCocoEvaluator

import mlflow_detmetrics as dm
from tests.integrations.lightning_models import Replay, Scenes, loader, trainer
from tests.integrations.trainers import a_trainer, torch
from tests.tracking.runs import history, only_run, warnings_in

SCENES = Scenes()


@pytest.fixture(autouse=True)
def autolog(store):
    dm.autolog()
    yield
    dm.autolog(disable=True)


def an_evaluator():
    truth, _ = SCENES.coco()
    for at, row in enumerate(truth["annotations"], 1):
        row.update(id=at, iscrowd=0, area=row["bbox"][2] * row["bbox"][3])
    return FasterCocoEvaluator(COCO(truth), ["bbox"])


def feed(evaluator, images):
    evaluator.update({at: SCENES[at][0] for at in images})


def figure_of(evaluator):
    evaluator.synchronize_between_processes()
    evaluator.accumulate()
    evaluator.summarize()
    return evaluator.coco_eval["bbox"].stats[0]


def logged(store, key="val/mAP"):
    dm.autolog(disable=True)
    return [value for _, value in history(store, only_run(store).info.run_id, key)]


def test_evaluators_side_by_side_abandoned_narrowed_and_reused(store):
    abandoned, whole, narrowed = (an_evaluator() for _ in range(3))
    narrowed.coco_eval["bbox"].params.catIds = [1]
    feed(abandoned, [0])
    for images in ([0, 1], [2, 3, 4]):
        feed(whole, images)
        feed(narrowed, images)
    figures = [figure_of(whole), figure_of(narrowed)]
    whole.cleanup()
    feed(whole, [5, 6])
    figures.append(figure_of(whole))
    assert len(set(figures)) == 3
    assert logged(store) == pytest.approx(figures[::2])
    assert logged(store, "val_1/mAP") == pytest.approx(figures[1:2])


class UsesAnEvaluator(Replay):
    def on_validation_epoch_start(self):
        self.evaluator = an_evaluator()

    def validation_step(self, batch, batch_idx):
        feed(self.evaluator, range(2 * batch_idx, 2 * batch_idx + len(batch[0])))
        return self.step(self, *batch)

    def on_validation_epoch_end(self):
        figure_of(self.evaluator)


@pytest.mark.parametrize("step", [lambda _, *pair: pair, lambda *_: None])
def test_inside_lightning_each_validation_is_one_point(store, caplog, step):
    trainer().fit(UsesAnEvaluator(step), loader(), loader())
    assert logged(store) == pytest.approx([SCENES.reference()["mAP"]] * 2)
    assert [step for step, _ in history(store, only_run(store).info.run_id)] == [3, 7]
    assert warnings_in(caplog) == []


def compute_metrics(_predicted):
    evaluator = an_evaluator()
    feed(evaluator, range(5))
    return {"coco": figure_of(evaluator)}


def test_inside_transformers_each_evaluation_is_one_point(store, caplog):
    trainer = a_trainer(eval_do_concat_batches=False)
    trainer.compute_metrics = compute_metrics
    trainer.train()
    theirs = [row["eval_coco"] for row in trainer.state.log_history if "eval_coco" in row]
    ours = logged(store)
    assert len(theirs) == len(ours) == 2
    assert max(ours) < min(theirs)  # The untrained model's, not those that the evaluator was fed.
    assert [step for step, _ in history(store, only_run(store).info.run_id)] == [3, 6]
    assert warnings_in(caplog) == []


class TakesTargets(torch.nn.Linear):
    """It has no `labels`, so its steps give us nothing."""

    def forward(self, targets):
        return {"loss": self.weight.sum(), "found": targets}


def test_where_the_steps_of_transformers_give_nothing_its_own_predictions_count(store, caplog):
    trainer = a_trainer(
        TakesTargets(1, 1),
        collate=lambda images: {"targets": torch.zeros(len(images))},
        label_names=["targets"],
    )
    trainer.compute_metrics = compute_metrics
    theirs = trainer.evaluate()["eval_coco"]
    assert logged(store) == pytest.approx([theirs])
    assert warnings_in(caplog) == []
