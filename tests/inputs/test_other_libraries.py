"""Predictions as the real objects of Ultralytics, supervision, pandas, polars and torch."""

import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.support.batches import aps, corners, scored, seen
from tests.support.label_files import SIZE, coco_of
from tests.support.scenes import as_array, compressed, seeded_scene

torch = pytest.importorskip("torch", reason="torch is not installed")
results = pytest.importorskip("ultralytics.engine.results", reason="Ultralytics is not installed")
sv = pytest.importorskip("supervision", reason="supervision is not installed")

PETS = coco_of({7: "cat", 8: "dog"}, [7, 8], ["a.png", "b.png"])
PHOTO = np.zeros((*SIZE[::-1], 3), np.uint8)
FOUND = [[*corners(0), 0.9, 1], [*corners(1), 0.8, 0]]


def a_result(path, rows=FOUND, **shapes):
    boxes = torch.tensor(rows).reshape(-1, len(rows[0]) if rows else 6)
    return results.Results(PHOTO, path, {0: "dog", 1: "cat"}, boxes, **shapes)


@pytest.mark.parametrize("holder", [list, iter])
def test_results_join_by_path_and_names(holder):
    tracked = [[*row[:4], 5, *row[4:]] for row in FOUND]
    found = holder([a_result("/photos/b.jpg", tracked), a_result("/photos/a.jpg")])
    assert aps(dm.evaluate(PETS, found)) == {"cat": 1, "dog": 1}


def test_results_join_a_truth_without_names_by_their_stems():
    truth = PETS | {"images": [{"id": 1}, {"id": 2}]}
    found = [a_result("1.jpg"), a_result("2.jpg", [])]
    assert dm.evaluate(truth, found).summary["mAR_100"] == 0.5


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ([a_result("image0.jpg")], "names no photo"),
        ([a_result("clip.mp4")], "names no photo"),
        ([a_result("x/a.jpg"), a_result("y/a.jpg")], "both about"),
        ([results.Results(PHOTO, "a.jpg", {}, probs=torch.ones(2))], "have no boxes"),
    ],
)
def test_results_that_cannot_be_placed_are_refused(found, message):
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(PETS, found)


def test_masks_and_poses_of_results_are_in_the_original_image():
    bitmap, canvas = np.zeros(SIZE[::-1], bool), torch.zeros(1, 64, 100)
    bitmap[20:60, 6:46], canvas[0, 17:37, 3:23] = True, 1  # Halved, below a margin of 7.
    truth = coco_of({7: "cat"}, [7], ["a.png", "b.png"])
    truth["annotations"] = [
        truth["annotations"][0] | {"segmentation": compressed(bitmap), "keypoints": [9, 30, 2]}
    ]
    shapes = {"masks": canvas, "keypoints": torch.tensor([[[9.0, 30.0]]])}
    found = [a_result("a.png", FOUND[:1], **shapes), a_result("b.png", [])]
    for options in ({"iou_type": "segm"}, {"iou_type": "keypoints", "keypoint_sigmas": [0.05]}):
        evaluator = dm.Evaluator(truth, **options)
        evaluator.update(found)
        assert aps(evaluator.compute()) == aps(dm.evaluate(truth, found, **options)) == {"cat": 1}


def test_results_of_arrays_are_not_taken_for_repeats():
    images = [(a_result("image0.jpg"), seen([1, 0], [0, 1 + at])[1]) for at in range(2)]
    result = scored(images)
    assert (len(result.truth.images), aps(result)["cat"]) == (2, 1)


@pytest.mark.parametrize("box_format", ["xyxy", "xywh"])
def test_detections_join_by_their_names(box_format):
    found = sv.Detections.from_ultralytics(a_result("a.png"))
    names = {"class_name": np.array(["cat", "dog"])}
    wanted = sv.Detections(found.xyxy, class_id=np.array([0, 1]), data=names)
    images = [(found, wanted), (sv.Detections.empty(), sv.Detections.empty())]
    assert aps(scored(images, batch=2, box_format=box_format)) == {"cat": 1, "dog": 1}


def test_one_detections_object_is_one_image():
    masks = np.ones((2, 4, 4), bool)
    found = sv.Detections(np.array([corners(0), corners(1)]), masks, np.ones(2), np.array([0, 1]))
    evaluator = dm.Evaluator(iou_type="segm")
    evaluator.update(found, sv.Detections(found.xyxy, masks, class_id=found.class_id))
    assert evaluator.compute().summary["mAP"] == pytest.approx(1)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_frame_scores_as_its_rows(library):
    frames, (truth, rows) = pytest.importorskip(library), seeded_scene()
    rows = [row | {"bbox": list(map(float, row["bbox"])), "category_name": None} for row in rows]
    rows[0]["category_name"] = f"class {rows[0]['category_id']}"
    assert (
        dm.evaluate(truth, frames.DataFrame(rows)).per_class == dm.evaluate(truth, rows).per_class
    )
    assert len(dm.evaluate(truth, frames.DataFrame()).predictions) == 0


def test_a_tensor_scores_as_its_array():
    truth, rows = seeded_scene()
    tensor = torch.tensor(as_array(rows), requires_grad=True)
    assert dm.evaluate(truth, tensor).per_class == dm.evaluate(truth, rows).per_class
    with pytest.raises(dm.InputError, match="bfloat16 rounds ids from 256"):
        dm.evaluate(truth, torch.tensor([[257, 0, 0, 9, 9, 1, 1]], dtype=torch.bfloat16))
