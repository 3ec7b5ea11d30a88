import zipfile

import mlflow
import pytest

pytest.importorskip("lightning.pytorch", reason="Lightning is not installed")

import torch
from lightning.pytorch.loggers import MLFlowLogger
from lightning.pytorch.tuner import Tuner
from PIL import Image
from torchmetrics import MetricCollection
from torchmetrics.detection import MeanAveragePrecision
from torchvision.ops import box_convert

import mlflow_detmetrics as dm
from tests.integrations.lightning_models import (
    HEIGHT,
    WIDTH,
    Replay,
    Replaying,
    Scenes,
    SpawningData,
    loader,
    logged,
    returns_pair,
    trainer,
    updates_metric,
)
from tests.integrations.photos import photo_sizes
from tests.support.reference import close_to
from tests.tracking.runs import only_run, steps, warnings_in

REFERENCE = close_to(Scenes().reference())
ORIGINAL = {"orig_size": torch.tensor([HEIGHT, WIDTH])}
SIDES = torch.tensor([WIDTH, HEIGHT] * 2)
RESIZED, GAIN = {"size": torch.tensor([128, 128])}, 128 / SIDES


@pytest.fixture(autouse=True)
def autolog(store):
    dm.autolog(evidence=False)
    yield
    dm.autolog(disable=True)


def validated(store, model, **options):
    trainer(**options).validate(model, loader(), verbose=False)
    return logged(only_run(store))


def complaints(caplog):
    return [message for message in warnings_in(caplog) if "in Lightning" in message]


def converted(images, box_format="xyxy", gain=1, **more):
    return [
        {**image, "boxes": box_convert(image["boxes"] * gain, "xyxy", box_format), **more}
        for image in images
    ]


def test_fit_and_test_share_a_run_of_our_own(store, caplog):
    job, model = trainer(), Replay()
    dm.autolog()
    job.fit(model, loader(), [loader(), loader(Scenes(seed=1))])
    assert only_run(store).info.status == "FINISHED"
    job.test(model, loader(Scenes(seed=2)), verbose=False)

    run = only_run(store)
    assert run.info.status == "FINISHED"
    assert steps(store, run.info.run_id) == steps(store, run.info.run_id, "val_1/mAP") == [3, 7]
    for seed, prefix in enumerate(["val", "val_1", "test"]):
        assert logged(run, prefix) == close_to(Scenes(seed=seed).reference())
    assert any(key.endswith("/dog") for key in run.data.metrics)
    assert not complaints(caplog)
    with zipfile.ZipFile(job.checkpoint_callback.best_model_path) as checkpoint:
        assert not any(b"detmetrics" in checkpoint.read(name) for name in checkpoint.namelist())


def test_a_failure_fails_our_run_and_leaves_the_metric_as_it_was(store):
    def breaks_later(module, *batch):
        assert module.current_epoch == 0
        return batch

    update = vars(MeanAveragePrecision)["update"]
    with pytest.raises(AssertionError):
        trainer().fit(Replay(breaks_later), loader(), loader())
    assert only_run(store).info.status == "FAILED"
    assert vars(MeanAveragePrecision)["update"] is update


def test_the_other_package_logs_to_the_active_run_and_leaves_it_open(store):
    package = pytest.importorskip("pytorch_lightning", reason="pytorch-lightning is not installed")
    model = type("Model", (Replaying, package.LightningModule), {})()
    with mlflow.start_run():
        assert validated(store, model, package=package) == REFERENCE
        assert only_run(store).info.status == "RUNNING"


def test_points_line_up_with_the_metrics_of_the_mlflow_logger(store, empty_database, tmp_path):
    def logs_too(module, *batch):
        module.log("theirs", 1.0, batch_size=1)
        return batch

    (tmp_path / "other.db").write_bytes(empty_database.read_bytes())
    logger = MLFlowLogger(tracking_uri=f"sqlite:///{tmp_path / 'other.db'}")
    job = trainer(logger=logger, val_check_interval=2, accumulate_grad_batches=2)
    job.fit(Replay(logs_too), loader(), loader())
    ours, theirs = (steps(logger.experiment, logger.run_id, key) for key in ("val/mAP", "theirs"))
    assert ours == theirs
    assert len(ours) == 4
    assert not store.search_runs([each.experiment_id for each in store.search_experiments()])


def test_nothing_is_logged_by_the_tuner_a_trial_or_once_disabled(store):
    Tuner(trainer()).lr_find(Replay(), loader(), loader(), num_training=6)
    trainer(fast_dev_run=True).fit(Replay(), loader(), loader())
    job = trainer()
    dm.autolog(disable=True)
    job.validate(Replay(), loader(), verbose=False)
    assert not store.search_runs([each.experiment_id for each in store.search_experiments()])


def like_rf_detr(module, predictions, targets):
    targets = converted(targets, "cxcywh", 1 / SIDES, **ORIGINAL, **RESIZED)
    for target in targets:
        target["area"] = (target["boxes"][:, 2:] * 128).prod(1)
    return {"results": predictions, "targets": targets}


def resized(module, predictions, targets):
    return converted(predictions, gain=GAIN), converted(targets, gain=GAIN, **ORIGINAL, **RESIZED)


def fractions(module, predictions, targets):
    module.metric.update(
        converted(predictions, gain=1 / SIDES), converted(targets, gain=1 / SIDES, **ORIGINAL)
    )


def in_every_way(module, predictions, targets):
    updates_metric(module, predictions, targets)
    return {"loss": torch.zeros(1), "truth": targets, "found": predictions}


def calls_several_metrics(module, predictions, targets):
    MeanAveragePrecision().update(predictions[:1], targets[:1])
    module.metric(predictions, targets)
    both = MetricCollection({"a": MeanAveragePrecision(), "b": MeanAveragePrecision()})
    both.update(converted(predictions), converted(targets))


class Subclass(MeanAveragePrecision):
    def update(self, batch):
        super().update(*batch)


def updates_subclass(module, *batch):
    Subclass().update(batch)


@pytest.mark.parametrize(
    "step",
    [like_rf_detr, resized, fractions, in_every_way, calls_several_metrics, updates_subclass],
)
def test_each_image_counts_once_in_original_pixels(store, step):
    assert validated(store, Replay(step)) == REFERENCE


def test_updates_at_the_end_of_the_epoch_are_read_in_the_metrics_format(store):
    kept = []

    class Late(Replay):
        def on_validation_epoch_end(self):
            for batch in kept:
                self.metric.update(*(converted(side, "cxcywh") for side in batch))
            assert self.metric.compute()["map"] == pytest.approx(Scenes().reference()["mAP"])
            self.metric.reset()

    model = Late(lambda module, *batch: kept.append(batch), box_format="cxcywh")
    assert validated(store, model) == REFERENCE


def test_the_explicit_callback_takes_the_place_of_autologs(store):
    model = Replay(lambda module, predictions, targets: {"odd": [predictions]})
    callback = dm.LightningCallback(
        lambda outputs, batch: (outputs["odd"][0], batch[1]), class_names=["ant", "bee"]
    )
    assert validated(store, model, callbacks=[callback]) == REFERENCE
    run = only_run(store)
    assert steps(store, run.info.run_id) == [0]
    assert any(key.endswith("/bee") for key in run.data.metrics)


def test_the_official_truth_replaces_the_targets(store):
    scenes = Scenes()
    dm.autolog(truth=scenes.coco()[0])
    for image, (_, target) in enumerate(scenes.images):
        target |= {"image_id": image, "boxes": target["boxes"] + 50}
    trainer().validate(Replay(), loader(scenes), verbose=False)
    assert logged(only_run(store)) == REFERENCE


def test_nan_does_not_stop_the_training(store):
    def diverged(module, predictions, targets):
        return converted(predictions, gain=torch.nan, scores=torch.full([6], torch.nan)), targets

    trainer().fit(Replay(diverged), loader(), loader())
    run = only_run(store)
    assert (steps(store, run.info.run_id), run.data.metrics["val/mAP"]) == ([3, 7], 0)


@pytest.mark.parametrize(
    ("step", "extract", "expected"),
    [
        (lambda *_: None, None, "validation_step gave no predictions and targets"),
        (returns_pair, lambda *_: None, "extract returned None"),
        (returns_pair, lambda *_: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_what_cannot_be_read_is_said_once(caplog, step, extract, expected):
    job = trainer(callbacks=[dm.LightningCallback(extract)])
    job.fit(Replay(step), loader(), loader())
    (message,) = complaints(caplog)
    assert expected in message
    assert job.current_epoch == 2


def test_a_classifier_is_left_in_peace(caplog):
    batches = torch.utils.data.DataLoader([(torch.zeros(3), 1)] * 4, batch_size=2)
    trainer().fit(Replay(lambda module, x, y: {"preds": y, "targets": y}), batches, batches)
    assert not warnings_in(caplog)


def test_each_fault_is_said_and_costs_only_its_own_loader(store, caplog):
    swapped = [image[::-1] for image in Scenes().images]
    unlabelled = [(found, {"boxes": target["boxes"]}) for found, target in Scenes().images]
    job = trainer(callbacks=[dm.LightningCallback(lambda outputs, batch: outputs)])
    job.fit(Replay(), loader(), [loader(), loader(swapped), loader(unlabelled)])
    first, second = complaints(caplog)
    assert "The arguments are swapped" in first
    assert "has no 'labels'" in second
    run = only_run(store)
    assert logged(run) == REFERENCE
    assert not any(key.startswith("val_") for key in run.data.metrics)


def test_two_callbacks_share_a_run_and_leave_the_metric_as_it_was(store):
    update = vars(MeanAveragePrecision)["update"]
    job = trainer(callbacks=[dm.LightningCallback(), dm.LightningCallback(protocol="voc")])
    job.fit(Replay(updates_metric), loader(), loader())
    assert vars(MeanAveragePrecision)["update"] is update
    job.test(Replay(updates_metric), loader(), verbose=False)
    run = only_run(store)
    assert logged(run) == logged(run, "test") == REFERENCE
    assert steps(store, run.info.run_id, "val/voc/mAP") == [3, 7]


def test_workers_that_are_spawned_can_be_given_the_data_module(store):
    trainer(max_epochs=1, num_sanity_val_steps=0).fit(Replay(), datamodule=SpawningData())
    assert logged(only_run(store)) == REFERENCE


@pytest.mark.parametrize("precision", ["bf16-mixed", "bf16-true"])
def test_half_precision_scores_the_boxes_that_the_step_sees(store, precision):
    scenes = Scenes()
    if precision == "bf16-true":  # Lightning rounds the batch too.
        for side in (side for image in scenes.images for side in image):
            side |= {key: side[key].bfloat16() for key in side.keys() & {"boxes", "scores"}}
    assert validated(store, Replay(), precision=precision) == close_to(scenes.reference())


def test_an_empty_batch_and_images_with_nothing_in_them_change_nothing(store, caplog):
    nothing = {"boxes": torch.zeros(0, 4), "labels": torch.zeros(0, dtype=torch.long)}
    batches = [([], []), ([{**nothing, "scores": torch.zeros(0)}], [nothing]), *loader()]
    batches = torch.utils.data.DataLoader(batches, batch_size=None)
    trainer().validate(Replay(in_every_way), batches, verbose=False)
    assert logged(only_run(store)) == REFERENCE
    assert not complaints(caplog)


def test_photos_are_found_by_the_targets_file_names(store, tmp_path):
    scenes = Scenes()
    for number, (_, target) in enumerate(scenes.images):
        target |= {"file_name": f"scene-{number}.png", "boxes": target["boxes"] + 12}
        Image.new("RGB", (WIDTH, HEIGHT)).save(tmp_path / target["file_name"])
    dm.autolog(embed_photos=True, photos=tmp_path)
    trainer().validate(Replay(), loader(scenes), verbose=False)
    assert photo_sizes(store, only_run(store)) == {(WIDTH, HEIGHT)}


@pytest.mark.parametrize("objects", [1, 0])
def test_resized_background_images_before_any_object_are_scaled_back(store, objects):
    def image(boxes, **more):
        labels = torch.ones(len(boxes), dtype=torch.int64)
        return {"boxes": torch.tensor(boxes).reshape(-1, 4), "labels": labels, **more}

    sizes = {"orig_size": torch.tensor([400, 400]), "size": torch.tensor([100, 100])}
    box = [10.0, 10, 30, 30]
    images = [
        (image([box], scores=torch.tensor([score])), image(wanted, **sizes))
        for score, wanted in ((0.9, []), (0.8, []), (0.5, [box] * objects))
    ]
    dm.autolog()
    trainer().validate(Replay(), loader(images), verbose=False)

    result = dm.load(only_run(store).info.run_id)
    assert result.predictions.scores == pytest.approx([0.9, 0.8, 0.5])
    assert result.summary["mAP_medium"] == (pytest.approx(1 / 3) if objects else None)
