"""Notes on what shapes a result, besides the model."""

import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.support.batches import scored, seen
from tests.support.label_files import box_at, coco_of, voc_xml, write
from tests.support.scenes import found_exactly

SQUARE = [[5, 20, 45, 20, 45, 60, 5, 60]]


def notes(changes, *, found=10, **options):
    truth = coco_of({1: "cat"}, [1], [f"{at}.png" for at in range(10)])
    rows = [row | {"segmentation": SQUARE} for row in found_exactly(truth["annotations"][:found])]
    changes = [*changes, *[{}] * (10 - len(changes))]
    objects = zip(truth["annotations"], changes, strict=True)
    truth["annotations"] = [row | {"segmentation": SQUARE} | change for row, change in objects]
    return dm.evaluate(truth, rows, **options).notes


@pytest.mark.parametrize(
    ("changes", "options", "expected"),
    [
        ([{"iscrowd": 1}] * 4, {}, "`iscrowd` is set on 4 of 10 objects"),
        ([{"iscrowd": 1}] * 10, {}, "no AP for 'cat'"),
        ([{"ignore": 1}] * 2, {}, "`ignore` is set on 2 objects"),
        ([{"segmentation": [[]]}], {"iou_type": "segm"}, "1 object is empty"),
        ([{"area": 0}] * 3, {}, "3 objects seems to be a placeholder"),
        ([{"area": 500, "bbox": [5, 20, 40, side]} for side in (40, 200)] * 5, {}, "placeholder"),
        ([], {"found": 2}, "no detections on 8 of the 10 images"),
    ],
)
def test_a_note_says_so(changes, options, expected):
    (note,) = notes(changes, **options)
    assert expected in note


@pytest.mark.parametrize(
    ("changes", "options"),
    [
        ([{"iscrowd": 1, "ignore": 1}], {}),
        ([{"segmentation": [[]]}], {}),
        ([{"area": 0}], {"protocol": "voc"}),
        ([{"area": 1600}] * 10, {}),
        ([], {"found": 5}),
    ],
)
def test_what_shapes_nothing_gets_no_note(changes, options):
    assert notes(changes, **options) == []


def test_batches_get_the_same_notes():
    (note,) = scored([seen([0, 0], [0, 1], iscrowd=[0, 1])]).notes
    assert "`iscrowd` is set on 1 of 2" in note


@pytest.mark.parametrize("shift", [(-1, -1, -1, -1), (-1, -1, 0, 0), (1, 1, 1, 1), (0, 0, 0, 0)])
def test_predictions_one_pixel_off_vocs_corners(tmp_path, shift):
    objects = [("cat", place) for place in range(4)]
    write(tmp_path, {f"{at}.xml": voc_xml(*objects) for at in range(60)})
    random, rows = np.random.default_rng(0), []
    for at in range(240):
        x, y, width, height = box_at(at % 4)
        box = np.add([x, y, x + width, y + height], shift) + random.normal(0, 1.5, 4)
        rows.append({"image_id": at // 4, "category_id": "cat", "bbox": box, "score": at / 240})
    found = dm.read_predictions(rows, tmp_path, box_format="xyxy")
    expected = [
        f"Add {[-side for side in shift]} to" in n for n in dm.evaluate(tmp_path, found).notes
    ]
    assert expected == [True] * any(shift)


def test_the_report_does_not_call_missing_everything_free(tmp_path):
    stray = {"image_id": 1, "category_id": 1, "bbox": box_at(3), "score": 0.5}
    result = dm.evaluate(coco_of({1: "cat"}, [1]), [stray])
    assert dm.error_breakdown(result)["missed"].gain is None
    assert "Every object is missed" in dm.write_report(result, tmp_path / "a.html").read_text(
        "utf-8"
    )
