import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.inputs.batches.padding import blank
from tests.support.batches import per_image
from tests.support.scenes import scenes, seeded_scene

TARGET = {"boxes": [[10, 10, 50, 50]], "labels": [1]}
FOUND = {**TARGET, "scores": [0.9]}


def filled(found, wanted, batch=3, **options):
    evaluator = dm.Evaluator(box_format="xywh", **options)
    for at in range(0, len(found), batch):
        evaluator.update(found[at : at + batch], wanted and wanted[at : at + batch])
    return evaluator


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@given(scenes(), st.integers(1, 4), st.booleans(), st.sampled_from([list, np.array]))
def test_equals_evaluate(scene, batch, ids, convert):
    boxes = np.reshape([row["bbox"] for row in scene.truth["annotations"]], (-1, 4))
    assume(not blank(boxes).any())  # In a batch, those are padding.
    names = {each["id"]: each["name"] for each in scene.truth["categories"]}
    lists = per_image(*scene, ids=ids, convert=convert)
    ours, expected = filled(*lists, batch, class_names=names).compute(), dm.evaluate(*scene)
    assert ours.summary == expected.summary
    assert ours.per_class == expected.per_class


def test_with_truth_needs_no_targets_and_notes_unseen_images():
    scene = seeded_scene()
    found, wanted = per_image(*scene)
    found = [
        one | {"image_id": other["image_id"]} for one, other in zip(found, wanted, strict=True)
    ]
    assert filled(found, None, truth=scene.truth).compute().summary == dm.evaluate(*scene).summary
    assert "2 images" in filled(found[2:], None, truth=scene.truth).compute().notes[0]


def test_merged_shards_equal_one_evaluator_after_pickling():
    found, wanted = per_image(*seeded_scene())
    shards = [pickle.dumps(filled(found[at::3], wanted[at::3])) for at in (2, 0, 1)]
    merged = dm.Evaluator()
    for shard in shards:
        merged.merge(pickle.loads(shard))
    assert merged.compute().summary == filled(found, wanted).compute().summary


def test_evaluators_with_other_settings_do_not_merge():
    with pytest.raises(dm.InputError, match="iou_thresholds"):
        dm.Evaluator().merge(dm.Evaluator(iou_thresholds=[0.3]))


def test_a_repeated_image_counts_once():
    found, wanted = per_image(*seeded_scene())
    padded = filled(found + found[:3], wanted + wanted[:3]).compute()
    assert padded.per_class == filled(found, wanted).compute().per_class
    assert "3 repeats" in padded.notes[0]


def test_one_id_for_different_images_is_refused():
    evaluator = dm.Evaluator()
    evaluator.update(
        [FOUND] * 2, [TARGET | {"image_id": 0}, TARGET | {"image_id": 0, "labels": [2]}]
    )
    with pytest.raises(dm.InputError, match="came twice"):
        evaluator.compute()


def test_copies_what_it_keeps_and_forgets_on_reset():
    found = {key: np.array(value, float) for key, value in FOUND.items()}
    evaluator = dm.Evaluator()
    evaluator.update([found], [TARGET])
    for column in found.values():
        column[:] = 7
    assert evaluator.compute().summary["mAP"] == 1
    evaluator.reset()
    with pytest.raises(dm.InputError, match="no images"):
        evaluator.compute()


def test_a_diverged_model_is_repaired_and_noted():
    boxes = [[np.nan] * 4, [50, 50, 10, 10], [0, 0, np.inf, 5], [10, 10, 50, 50], [0, 0, 5, 5]]
    evaluator = dm.Evaluator()
    scores = [0.1, 0.1, 0.1, 0.5, np.inf]
    evaluator.update([{"boxes": boxes, "labels": [1] * 5, "scores": scores}], [TARGET])
    result = evaluator.compute()
    assert result.summary["mAP"] == 1
    assert "3 predicted boxes" in result.notes[0]
    assert "1 predicted score" in result.notes[1]
    assert evaluator.compute().notes == result.notes


def test_shifted_labels_are_refused():
    boxes = [[20 * at, 0, 20 * at + 15, 15] for at in range(9)]
    labels = np.arange(9) % 3
    evaluator = dm.Evaluator()
    found = {"boxes": boxes, "labels": labels, "scores": np.ones(9)}
    evaluator.update([found], [{"boxes": boxes, "labels": labels + 1}])
    with pytest.raises(dm.InputError, match="class_map"):
        evaluator.compute()


@pytest.mark.parametrize(
    ("predictions", "targets", "message"),
    [
        ([TARGET], [FOUND], "swapped"),
        ([FOUND], None, "needs the targets"),
        (FOUND, TARGET, "one dict per image"),
        ([FOUND], [], "1 images and targets for 0"),
        ([TARGET], [TARGET], "no 'scores'"),
        ([FOUND | {"scores": [0.9, 0.8]}], [TARGET], "1 boxes, but 2 scores"),
        ([FOUND | {"boxes": [[1, 2, 3, 4, 5]]}], [TARGET], "Rotated"),
        ([FOUND | {"labels": ["cat"]}], [TARGET], "not numbers"),
        ([FOUND | {"image_id": 1}], [TARGET | {"image_id": 2}], "same order"),
    ],
)
def test_a_bad_batch_is_named_and_leaves_nothing(predictions, targets, message):
    evaluator = dm.Evaluator()
    evaluator.update([FOUND], [TARGET])
    with pytest.raises(dm.InputError, match=message):
        evaluator.update(predictions, targets)
    assert len(evaluator.compute().predictions) == 1


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_tensors_of_any_type_with_gradients(torch, dtype):
    device = "cuda" if torch.cuda.is_available() else "cpu"

    def tensor(values):
        return torch.tensor(values, dtype=getattr(torch, dtype), device=device, requires_grad=True)

    found = {key: tensor(value) * 1 for key, value in FOUND.items()}
    nothing = {"boxes": torch.zeros(0, 4), "labels": torch.zeros(0), "scores": torch.zeros(0)}
    evaluator = dm.Evaluator()
    evaluator.update([found], [TARGET | {"image_id": torch.tensor([3])}])
    evaluator.update([found, nothing], [TARGET | {"image_id": torch.tensor(at)} for at in (4, 5)])
    with torch.no_grad():
        found["scores"] *= 0
    result = evaluator.compute()
    assert result.summary["mAR_100"] == pytest.approx(2 / 3)
    assert result.predictions.scores == pytest.approx([0.9, 0.9], abs=0.01)
