import copy
import json
import re

import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.support.reference import as_coco
from tests.support.scenes import BOX, a_detection, a_truth, an_object, seeded_scene

TRUTH = a_truth([an_object()])


def test_pycocotools_objects():
    truth, predictions = seeded_scene()
    coco = as_coco(truth)
    results = coco.loadRes(copy.deepcopy(predictions))
    assert dm.evaluate(coco, results).per_class == dm.evaluate(truth, predictions).per_class


@pytest.mark.parametrize("bbox", [np.array(BOX), list(np.array(BOX, np.float32)), BOX])
def test_numpy_values_in_loaded_objects(bbox):
    ids = {"image_id": np.int64(1), "category_id": np.uint8(1), "bbox": bbox}
    truth = a_truth([ids | {"area": np.float64(9), "iscrowd": np.False_}])
    assert dm.evaluate(truth, [ids | {"score": np.float32(0.5)}]).summary["mAP_small"] == 1


@pytest.mark.parametrize(
    ("flag", "ap"), [(True, None), (1.0, None), ("1", None), ("0", 1), (None, 1)]
)
def test_crowd_flags_and_null_or_unknown_fields(flag, ap):
    truth = a_truth([an_object(iscrowd=flag, area=None, segmentation=[], colour="red")])
    assert dm.evaluate(truth, [a_detection()]).summary["mAP"] == ap


@pytest.mark.parametrize(
    ("box_format", "bbox"), [("xyxy", (10, 10, 50, 50)), ("cxcywh", (30, 30, 40, 40))]
)
def test_other_box_formats(box_format, bbox):
    predictions = dm.read_predictions([a_detection(bbox)], TRUTH, box_format=box_format)
    assert dm.evaluate(TRUTH, predictions).summary["mAP"] == 1


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        (an_object(), "entry 1: missing the field `score`"),
        (a_detection(score="high"), "It holds 'high'"),
        (a_detection(score=None), "entry 1, score"),
        (a_detection(score=np.inf), "entry 1 (image 1): the score is inf"),
        (a_detection(image=None), "entry 1, image_id"),
        (a_detection((0, 0, np.inf, 1)), "the box is [0.0, 0.0, inf, 1.0]"),
        (a_detection((0, 0, 1e200, 1e200)), "must be finite numbers of pixels"),
        (a_detection((9, 9, -3, 1)), "box width is -3"),
        (a_detection((1, 2, 3)), "`bbox` is [1.0, 2.0, 3.0], and must be four numbers"),
        (a_detection(range(8)), "Rotated boxes"),
        (a_detection(()), "`bbox` is missing"),
        (7, "It holds 7"),
    ],
)
def test_a_bad_row_is_named_and_quoted(tmp_path, from_file, row, message):
    rows, path = [a_detection(), row], tmp_path / "found.json"
    path.write_text(json.dumps(rows))
    with pytest.raises(dm.InputError, match=re.escape(message)) as refusal:
        dm.evaluate(TRUTH, path if from_file else rows)
    assert str(refusal.value).startswith("found.json" if from_file else "the predictions")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b" \n", "the file is empty"),
        (b'{"images": [', "line 1 column 13"),
        (b'{"images": [{"id": "caf\xe9"}]}', "not valid UTF-8"),
        (b'{"annotations": []}', "missing the field `images`"),
        (b"[]", "The truth comes first"),
    ],
)
def test_a_bad_file_is_named(tmp_path, content, message):
    path = tmp_path / "truth.json"
    path.write_bytes(content)
    with pytest.raises(dm.InputError, match=rf"truth\.json.*{message}"):
        dm.read_truth(path)


def test_loaded_predictions_in_place_of_the_truth():
    with pytest.raises(dm.InputError, match="The truth comes first"):
        dm.evaluate([a_detection()], TRUTH)


def test_boxes_rotated_in_cvat_are_not_scored_as_upright():
    upright = [{"rotation": 0.0}, {"rotation": "left"}, {"occluded": True}, ["red"], None]
    assert len(dm.read_truth(a_truth([an_object(attributes=each) for each in upright]))) == 5
    with pytest.raises(dm.InputError, match=r"Rotated boxes.*iou_type='obb'"):
        dm.evaluate(a_truth([an_object(), an_object(attributes={"rotation": 30.5})]), [])


@pytest.mark.parametrize("spell", [str, float], ids=["text", "float"])
def test_ids_can_change_their_spelling_far_into_a_file(tmp_path, spell):
    truth, predictions = seeded_scene(detections=2000)
    mixed = predictions[:1500] + [
        r | {"image_id": spell(r["image_id"])} for r in predictions[1500:]
    ]
    (path := tmp_path / "found.json").write_text(json.dumps(mixed))
    assert dm.evaluate(truth, path).per_class == dm.evaluate(truth, predictions).per_class
    assert len(predictions) == 2000  # Reading empties a list of its own, never the user's.


def test_a_bad_box_far_into_a_file_is_named():
    rows = [a_detection()] * 1300 + [a_detection((1, 2, 3)), a_detection()]
    with pytest.raises(dm.InputError, match=r"entry 1300 .*four numbers"):
        dm.evaluate(TRUTH, rows)


@pytest.mark.parametrize("sized", [False, True])
def test_a_mask_with_a_foreign_character_in_a_file_is_named(tmp_path, sized):
    def row(counts):
        return a_detection(segmentation={"size": [10, 10], "counts": counts})

    truth = a_truth([row("T3")])
    truth["images"][0] |= {"width": 10 * sized, "height": 10 * sized}
    rows = [row("T3")] * 200 + [row("T3猫")] + [row("T3")] * 200
    (path := tmp_path / "found.json").write_text(json.dumps(rows))
    with pytest.raises(dm.InputError, match=r"entry 200 .*run lengths"):
        dm.evaluate(truth, path, iou_type="segm")
