import pytest

pytest.importorskip("lightning.pytorch", reason="Lightning is not installed")

import torch
from torchmetrics.detection import MeanAveragePrecision

import mlflow_detmetrics as dm
from tests.integrations.lightning_masks import MaskedScenes
from tests.integrations.lightning_models import (
    HEIGHT,
    WIDTH,
    Replay,
    loader,
    logged,
    returns_pair,
    trainer,
    updates_metric,
)
from tests.integrations.reference import summary_of
from tests.integrations.registry import judged
from tests.support.reference import close_to
from tests.tracking.runs import only_run, warnings_in

SCENES = MaskedScenes()
BOXES, MASKS = close_to(SCENES.reference()), close_to(SCENES.mask_reference())
BOTH = "bbox", "segm"


@pytest.fixture(autouse=True)
def autolog(store):
    dm.autolog(evidence=False)
    yield
    dm.autolog(disable=True)


def validated(store, model):
    """What is logged, by prefix."""
    trainer().validate(model, loader(SCENES), verbose=False)
    run = only_run(store)
    prefixes = [key.removesuffix("/mAP_75") for key in run.data.metrics if key.endswith("/mAP_75")]
    return {prefix: logged(run, prefix) for prefix in prefixes}


def without(key, images):
    return [{name: value for name, value in image.items() if name != key} for image in images]


def returns_boxes_and_updates_metric(module, predictions, targets):
    module.metric(predictions, targets)
    return without("masks", predictions), without("masks", targets)


@pytest.mark.parametrize("step", [returns_pair, returns_boxes_and_updates_metric])
def test_masks_are_logged_beside_boxes(store, caplog, step):
    assert validated(store, Replay(step, iou_type=BOTH)) == {"val": BOXES, "val/segm": MASKS}
    assert BOXES.expected != MASKS
    assert not warnings_in(caplog)


@pytest.mark.parametrize("step", [updates_metric, returns_pair])
def test_masks_need_no_boxes(store, step):
    def boxless(module, *batch):
        return step(module, *(without("boxes", side) for side in batch))

    assert validated(store, Replay(boxless, iou_type="segm")) == {"val/segm": MASKS}


def test_each_type_may_have_a_metric_of_its_own(store):
    def step(module, *batch):
        module.metric.update(*batch)
        module.masks.update(*batch)

    model = Replay(step)
    model.masks = MeanAveragePrecision(iou_type="segm")
    assert validated(store, model) == {"val": BOXES, "val/segm": MASKS}


def test_masks_that_the_module_does_not_score_are_left_alone(store):
    assert validated(store, Replay()) == {"val": BOXES}


def test_resized_and_padded_masks_are_scored_in_original_pixels(store):
    sizes = {"orig_size": (HEIGHT, WIDTH), "size": (HEIGHT // 2, WIDTH // 2)}

    def halved(image):
        masks = torch.nn.functional.pad(image["masks"][:, ::2, ::2], (0, 30, 0, 50))
        return {**image, **sizes, "boxes": image["boxes"] / 2, "masks": masks}

    def step(module, *batch):
        module.metric.update(*(list(map(halved, side)) for side in batch))

    assert validated(store, Replay(step, iou_type=BOTH)) == {"val": BOXES, "val/segm": MASKS}


@pytest.mark.parametrize(
    ("iou_type", "expected"), [("bbox", {"val": BOXES}), ("segm", {"val/segm": MASKS})]
)
def test_an_explicit_type_is_logged_alone(store, iou_type, expected):
    dm.autolog(iou_type=iou_type, evidence=False)
    assert validated(store, Replay(updates_metric, iou_type=BOTH)) == expected


def test_a_type_that_the_module_lacks_is_declined_once(store, caplog):
    dm.autolog(iou_type="keypoints")
    trainer().fit(Replay(), loader(), loader())
    (warning,) = warnings_in(caplog)
    assert "anything for iou_type 'keypoints'" in warning


def test_poses_on_request_are_scored_in_original_pixels(store):
    def halved(image):
        sizes = {"orig_size": (HEIGHT, WIDTH), "size": (HEIGHT // 2, WIDTH // 2)}
        boxes = image["boxes"] / 2
        return {**image, **sizes, "boxes": boxes, "keypoints": boxes.reshape(-1, 2, 2)}

    dm.autolog(iou_type="keypoints", keypoint_sigmas=[0.1, 0.2], evidence=False)
    model = Replay(lambda _, *batch: [list(map(halved, side)) for side in batch])
    trainer().validate(model, loader(SCENES), verbose=False)
    truth, predictions = SCENES.coco()
    for row in (*truth["annotations"], *predictions):
        x, y, width, height = row["bbox"]
        row["keypoints"] = [x, y, 1, x + width, y + height, 1]
    expected = summary_of(truth, predictions, "keypoints", [0.1, 0.2])
    metrics = only_run(store).data.metrics
    assert 0 < expected["mAP"] < 1
    assert {key: metrics[f"val/keypoints/{key}"] for key in expected} == close_to(expected)


@pytest.mark.parametrize(
    "spoil", [lambda masks: masks[:1], lambda masks: masks[:, ::2]], ids=["count", "size"]
)
def test_trouble_with_masks_is_said_once_and_spares_the_boxes(store, caplog, spoil):
    def step(module, predictions, targets):
        return [{**image, "masks": spoil(image["masks"])} for image in predictions], targets

    trainer().fit(Replay(step, iou_type=BOTH), loader(), loader(SCENES))
    run = only_run(store)
    assert logged(run) == BOXES
    assert not any("segm" in key for key in run.data.metrics)
    (warning,) = warnings_in(caplog)
    assert warning.endswith("That evaluation's masks are not logged.")


def test_official_truth_needs_no_masks_in_the_targets(store):
    def step(module, predictions, targets):
        return predictions, without("masks", targets)

    scenes = MaskedScenes()
    for key, (_, target) in enumerate(scenes.images):
        target["image_id"] = key
    dm.autolog(truth=scenes.coco()[0], evidence=False)
    trainer().validate(Replay(step, iou_type=BOTH), loader(scenes), verbose=False)
    assert logged(only_run(store)) == BOXES
    assert logged(only_run(store), "val/segm") == MASKS


def test_a_gate_on_masks_follows_the_prefix_and_registers_their_numbers(store):
    dm.autolog(prefix="held_out", register=dm.Gate("pets", prefix="val/segm"))
    trainer(max_epochs=1).fit(Replay(updates_metric, iou_type=BOTH), loader(), loader(SCENES))
    assert judged(store) == (3, close_to(MASKS.expected["mAP"]))


def test_a_gates_keys_are_those_of_its_type():
    dm.autolog(register=dm.Gate("people", prefix="val/keypoints", at_least={"mAR_50": 0.1}))
    with pytest.raises(dm.InputError, match="'mAR_50' is unknown"):
        dm.autolog(register=dm.Gate("people", prefix="val/segm", at_least={"mAR_50": 0.1}))
