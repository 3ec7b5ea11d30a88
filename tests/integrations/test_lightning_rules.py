"""The rules for images, classes and rows, as a Lightning module meets them."""

import pytest

pytest.importorskip("lightning.pytorch", reason="Lightning is not installed")

import torch
from torch.utils.data import DataLoader
from torchvision.ops import box_convert
from torchvision.tv_tensors import BoundingBoxes

import mlflow_detmetrics as dm
from tests.integrations.lightning_masks import MaskedScenes
from tests.integrations.lightning_models import (
    HEIGHT,
    WIDTH,
    Drifting,
    Replay,
    Scenes,
    collate,
    loader,
    logged,
    trainer,
)
from tests.support.reference import close_to
from tests.tracking.runs import only_run, warnings_in

EXPECTED = dm.evaluate(*Scenes().coco())


@pytest.fixture(autouse=True)
def autolog(store):
    dm.autolog()
    yield
    dm.autolog(disable=True)


def validated(store, change):
    def step(_module, *sides):
        return [[change(image, at) for at, image in enumerate(side)] for side in sides]

    trainer().validate(Replay(step), loader(), verbose=False)
    return dm.load(only_run(store).info.run_id)


@pytest.mark.filterwarnings("ignore:.*shuffling enabled")
def test_a_shuffled_loader_keeps_the_best_epoch(store):
    shuffled = DataLoader(Scenes(), batch_size=2, collate_fn=collate, shuffle=True)
    trainer(max_epochs=4).fit(Drifting(), loader(), shuffled)
    best = dm.load(only_run(store).info.run_id, step="best")
    assert dm.compare(EXPECTED, best, resamples=1).summary["mAP"].delta == 0


def test_ids_that_restart_get_one_warning_and_no_point(store, caplog):
    def step(_module, predictions, targets):
        return predictions, [each | {"image_id": at} for at, each in enumerate(targets)]

    job = trainer(logger=False)
    job.fit(Replay(step), loader(), loader())
    (warning,) = [each for each in warnings_in(caplog) if "in Lightning" in each]
    assert "came twice" in warning
    assert (
        job.current_epoch,
        store.search_runs([e.experiment_id for e in store.search_experiments()]),
    ) == (2, [])


@pytest.mark.parametrize("has_truth", [False, True])
@pytest.mark.parametrize("ids", [(1, 2), (3, 18)])
def test_names_follow_labels_that_do_not_count_from_zero(store, ids, has_truth):
    scenes = Scenes()
    dm.autolog(truth=scenes.coco()[0] if has_truth else None)
    scenes.images = [
        [side | {"labels": torch.tensor(ids)[side["labels"]], "image_id": at} for side in image]
        for at, image in enumerate(scenes.images)
    ]
    trainer().validate(Replay(), loader(scenes), verbose=False)
    assert dm.load(only_run(store).info.run_id).per_class == EXPECTED.per_class


def test_names_that_fit_no_numbering_are_not_used(store, caplog):
    result = validated(store, lambda image, at: image | {"labels": image["labels"] + at})
    assert list(result.per_class) == ["0", "1", "2"]
    assert any("go by their ids" in each for each in warnings_in(caplog))


def test_padding_rows_and_stated_formats(store):
    def change(image, _at):
        rows = {key: torch.cat([each, each[:2] * 0 - 1]) for key, each in image.items()}
        boxes = box_convert(rows["boxes"], "xyxy", "cxcywh") / 2
        sizes = {"orig_size": [HEIGHT, WIDTH], "size": [HEIGHT // 2, WIDTH // 2]}
        return rows | sizes | {"boxes": BoundingBoxes(boxes, format="CXCYWH", canvas_size=(9, 9))}

    assert validated(store, change).per_class == EXPECTED.per_class
    assert logged(only_run(store)) == close_to(Scenes().reference())


def test_detections_of_background_alone_are_not_lost(store):
    sv = pytest.importorskip("supervision", reason="supervision is not installed")

    def step(_module, predictions, _targets):
        columns = (
            [each[key].numpy() for key in ("boxes", "scores", "labels")] for each in predictions
        )
        found = [sv.Detections(boxes, None, *rest) for boxes, *rest in columns]
        return [sv.Detections.empty() for _ in found], found

    trainer().validate(Replay(step), loader(), verbose=False)
    assert only_run(store).data.metrics["val/errors/background/count"] == 42


def test_a_lone_score_may_be_a_scalar(store):
    result = validated(store, lambda image, _at: {key: rows[0] for key, rows in image.items()})
    assert len(result.predictions) == len(Scenes())


def test_the_truth_shows_which_numbering_the_model_has(store):
    scenes, truth = Scenes(), Scenes().coco()[0]
    scenes.classes = "cat", "dog", "bird"
    scenes.images = [
        [side | {"labels": side["labels"] + 1, "image_id": at} for side in image]
        for at, image in enumerate(scenes.images)
    ]
    dm.autolog(truth=truth)
    trainer().validate(Replay(), loader(scenes), verbose=False)
    assert dm.load(only_run(store).info.run_id).per_class == EXPECTED.per_class


def test_rows_of_zeros_are_padding_among_masks_too(store):
    def step(_module, *sides):
        return [
            [
                {key: torch.cat([rows, torch.zeros_like(rows[:1])]) for key, rows in image.items()}
                for image in side
            ]
            for side in sides
        ]

    scenes = MaskedScenes()
    trainer().validate(Replay(step, iou_type="segm"), loader(scenes), verbose=False)
    assert logged(only_run(store), "val/segm") == close_to(scenes.mask_reference())
