from dataclasses import replace

import numpy as np
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.scoring.setup_notes import setup_notes
from tests.benchmarks.workloads import SHAPES, make
from tests.support.batches import per_image
from tests.support.scenes import a_detection, a_truth, an_object, found_exactly, scene_from

DETR = "coco-val2017-50-detr"


@pytest.fixture(params=["predictions-800.json", "predictions-320.json", 1, 3])
def scene(request):
    """DETR's output, or so many objects that are found exactly."""
    if isinstance(request.param, str):
        return scene_from(request.getfixturevalue("shared_data") / DETR, request.param)
    boxes = [(100, 90, 120, 110), (300, 200, 40, 60), (400, 50, 80, 30)][: request.param]
    objects = [an_object(box, category=at) for at, box in enumerate(boxes, 1)]
    truth = a_truth(objects)
    truth["images"][0] |= {"width": 640, "height": 480}
    return truth, found_exactly(objects)


def rewritten(predictions, box):
    return [row | {"bbox": box(*row["bbox"])} for row in predictions]


def corners(x, y, width, height):
    return [x, y, x + width, y + height]


def centres(x, y, width, height):
    return [x + width / 2, y + height / 2, width, height]


def normalised(truth, predictions):
    sizes = {image["id"]: [image["width"], image["height"]] * 2 for image in truth["images"]}
    return [r | {"bbox": np.divide(r["bbox"], sizes[r["image_id"]]).tolist()} for r in predictions]


def loop_notes(truth, predictions):
    """The notes of an Evaluator whose targets are corners, as it expects."""
    evaluator = dm.Evaluator()
    objects = [row | {"area": 1} for row in rewritten(truth["annotations"], corners)]
    evaluator.update(*per_image(truth | {"annotations": objects}, predictions))
    return evaluator.compute().notes


@pytest.mark.parametrize(("box", "cure"), [(corners, "xyxy"), (centres, "cxcywh")])
def test_another_box_format_is_named(scene, box, cure):
    truth, predictions = scene
    wrong = rewritten(predictions, box)
    (note,) = dm.evaluate(truth, wrong).notes
    assert f"Pass box_format='{cure}' (--box-format {cure})" in note
    assert dm.evaluate(truth, dm.read_predictions(wrong, truth, box_format=cure)).notes == []

    (note,) = dm.evaluate(truth, normalised(truth, wrong)).notes
    assert "normalised" in note
    assert f"box_format='{cure}'" in note


def test_sizes_for_corners_in_an_evaluator(scene):
    assert "box_format='xywh'" in loop_notes(*scene)[-1]
    assert "convert them to xyxy" in loop_notes(*scene)[-1]


def test_normalised_boxes_with_and_without_image_sizes(scene):
    truth, predictions = scene
    (note,) = dm.evaluate(truth, normalised(truth, predictions)).notes
    assert note.endswith("Multiply them by the image's width and height.")
    (note,) = loop_notes(truth, normalised(truth, rewritten(predictions, corners)))
    assert note.endswith("Scale them to pixels.")


def test_shifted_ids_within_the_truths(scene):
    truth, predictions = scene
    truth["categories"] = [{"id": key} for key in range(92)]
    (note,) = dm.evaluate(
        truth, [row | {"category_id": row["category_id"] - 1} for row in predictions]
    ).notes
    assert "one lower than the truth's" in note
    assert "class_map={0: 1" in note


def test_the_suggested_class_map_can_be_pasted():
    objects = [an_object(image=at, category=at % 2 + 2) for at in range(10)]
    truth = a_truth(objects, classes={1: "a", 2: "b", 3: "c"})
    found = [row | {"category_id": row["category_id"] - 1} for row in found_exactly(objects)]
    (note,) = dm.evaluate(truth, [*found, a_detection(category=3, score=0.01)]).notes
    assert "class_map={1: 2, 2: 3} " in note


def test_areas_of_larger_images(scene):
    truth, predictions = scene
    for row in truth["annotations"]:
        row["area"] = 4 * row.get("area", row["bbox"][2] * row["bbox"][3])
    (note,) = dm.evaluate(truth, predictions).notes
    assert "scale `area` too" in note


def test_predictions_cut_at_a_high_score(shared_data):
    truth, predictions = scene_from(shared_data / DETR, "predictions-800.json")
    (note,) = dm.evaluate(truth, [row for row in predictions if row["score"] > 0.5]).notes
    assert "keep them down to about 0.001" in note


def test_high_scores_are_no_cut_where_every_object_is_found():
    objects = [an_object(image=at) for at in range(60)]
    found = [row | {"score": 0.9 + at / 1000} for at, row in enumerate(found_exactly(objects))]
    assert dm.evaluate(a_truth(objects), found).notes == []
    assert "seem to be cut" in dm.evaluate(a_truth(objects), found[1:]).notes[0]


def test_a_note_survives_log_and_load_once(store):
    truth = a_truth([an_object((100, 90, 120, 110))])
    evaluator = dm.Evaluator(truth)
    evaluator.update(
        [{"image_id": 1, "boxes": [[100, 90, 120, 110]], "labels": [1], "scores": [1]}]
    )
    result = evaluator.compute()
    assert len(result.notes) == 1
    assert dm.load(dm.log(result)).notes == result.notes


@pytest.mark.parametrize(
    ("name", "file", "iou_type"),
    [
        ("coco-keypoints", "predictions.json", "keypoints"),
        ("coco-val2014-100", "predictions-bbox.json", "bbox"),
        ("coco-val2014-100", "predictions-segm.json", "segm"),
        (DETR, "predictions-320.json", "bbox"),
        (DETR, "predictions-800.json", "bbox"),
        ("crowdpose", "predictions.json", "bbox"),
        ("labelme-maskrcnn", "predictions.json", "segm"),
        ("toy-cats", "predictions.json", "bbox"),
        ("voc100-multiformat", "predictions.json", "bbox"),
    ],
)
def test_public_sets_get_no_false_note(shared_data, name, file, iou_type):
    result = dm.evaluate(*scene_from(shared_data / name, file), iou_type=iou_type)
    was_cut = name in ("labelme-maskrcnn", "voc100-multiformat")  # At 0.5 and at 0.4.
    assert ["lowest score" in note for note in setup_notes(result)] == [True] * int(was_cut)


@pytest.mark.parametrize("name", SHAPES)
@pytest.mark.parametrize("noise", [1, 4])
def test_simulated_workloads_get_no_note(name, noise):
    workload = make(shape := replace(SHAPES[name], images=12), noise=noise)
    options = {"iou_type": shape.iou_type, "max_detections": 300}
    assert dm.evaluate(workload.truth, workload.results(), **options).notes == []


@pytest.mark.parametrize("first_id", [0, 1])
@pytest.mark.parametrize(("images", "side"), [(1, 400), (3, 400), (12, 400), (40, 100)])
def test_an_untrained_model_is_neither_refused_nor_misdiagnosed(images, side, first_id):
    for seed in [*range(40), 213, 229, 506, 1074]:  # The last four are lucky draws.
        random = np.random.default_rng(seed)
        boxes = random.uniform([0, 0, side / 2, side / 2], [150, 150, side, side], (images, 4))
        objects = [
            an_object(box, image=at, category=at % 2 + 1) for at, box in enumerate(boxes.tolist())
        ]
        low, high = [0, 0, 0, 4, 4, 0, first_id], [images, 300, 300, 400, 400, 1, first_id + 2]
        rows = random.uniform(low, high, (30 * images, 7))
        rows[:, [0, 6]] = np.floor(rows[:, [0, 6]])
        notes = dm.evaluate(a_truth(objects, classes={1: "a", 2: "b"}), rows).notes
        assert [note for note in notes if "seem" in note] == [], seed


def test_a_pile_of_identical_boxes():
    objects = [an_object(category=at) for at in range(2000)]
    found = [a_detection(category=2000 + at % 60) for at in range(6000)]
    truth = a_truth(objects, classes={key: str(key) for key in range(2060)})
    assert dm.evaluate(truth, found).notes == []


@pytest.mark.parametrize("box", [(0, 0, 0, 0), (1e15,) * 4, (-1e15, -1e15, 1, 1), (1e-300,) * 4])
def test_extreme_boxes_and_empty_images(box):
    for objects, found in [
        ([an_object(box)], [a_detection()]),
        ([an_object()], [a_detection(box)]),
        ([an_object(box)], [a_detection(box)]),
        ([an_object(box)], [a_detection(image=2)]),
        ([], [a_detection(box)]),
    ]:
        truth = a_truth(objects, images=[1, 2], classes={1: "cat"})
        truth["images"][0] |= {"width": 640, "height": 480}
        notes = dm.evaluate(truth, found).notes
        assert [note for note in notes if "normalised" not in note] == []


def test_no_images():
    assert dm.evaluate(a_truth([], classes={1: "cat"}), []).notes == []
