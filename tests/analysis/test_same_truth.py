import numpy as np
import pytest

import mlflow_detmetrics as dm
from mlflow_detmetrics.analysis.comparison.same_truth import truth_difference
from mlflow_detmetrics.engine.options import make_protocol
from tests.support.scenes import a_truth, an_object, seeded_scene

NAMES = {1: "cat", 2: "dog"}
OBJECTS = [an_object(), an_object(image=2), an_object((50, 90, 4, 300), image=2, category=2)]


def difference(first, second):
    return truth_difference(dm.read_truth(first), dm.read_truth(second), make_protocol())


def test_order_ids_and_folders_do_not_matter():
    truth, predictions = seeded_scene()

    def renumbered(rows):
        return [
            row | {"image_id": 99 - row["image_id"], "category_id": 9 - row["category_id"]}
            for row in rows
        ]

    ids = [image["id"] for image in truth["images"]]
    truth["images"] = [{"id": key, "file_name": f"/data/{key}.jpg"} for key in ids]
    moved = {
        "images": [{"id": 99 - key, "file_name": f"D:\\val\\{key}.png"} for key in ids],
        "categories": [each | {"id": 9 - each["id"]} for each in truth["categories"]],
        "annotations": renumbered(truth["annotations"])[::-1],
    }
    assert difference(truth, moved) is None

    untied = [row | {"score": at / 1000} for at, row in enumerate(predictions)]
    sides = dm.evaluate(truth, untied), dm.evaluate(moved, renumbered(untied))
    comparison = dm.compare(*sides, resamples=30)
    for each in [*comparison.summary.values(), *comparison.per_class.values()]:
        assert (each.low, each.high) == pytest.approx((0, 0), abs=1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_every_side_may_move_by_up_to_a_pixel(seed):
    truth, random = seeded_scene(seed, images=2).truth, np.random.default_rng(seed)

    def jittered(row):
        left, top, right, bottom = random.choice([-0.99, 0.99], 4)
        return row | {"bbox": np.add(row["bbox"], [left, top, right - left, bottom - top]).tolist()}

    objects = list(map(jittered, truth["annotations"]))
    assert difference(truth, truth | {"annotations": objects}) is None


@pytest.mark.parametrize(
    ("last", "message"),
    [
        ({"image_id": 3}, "2 and 3 images, and only one has '3'"),
        ({"category_id": 1}, "only one has objects of the classes 'dog'"),
        ({"iscrowd": 1}, "0 and 1 crowd objects"),
        ({"image_id": 1}, "on different images"),
        ({"bbox": [51.5, 90, 4, 300]}, "boxes of 1 object differ by more than a pixel"),
        ({"bbox": [50, 90, 4, 302]}, "in the image '2'"),
        ({"area": 100}, "areas of 1 object"),
    ],
)
def test_a_difference_is_described(last, message):
    changed = a_truth([*OBJECTS[:-1], OBJECTS[-1] | last], classes=NAMES)
    assert message in difference(a_truth(OBJECTS, classes=NAMES), changed)


def test_an_added_object_is_counted():
    truths = (a_truth(rows, classes=NAMES) for rows in (OBJECTS, [*OBJECTS, an_object()]))
    assert "2 and 3 objects of 'cat'" in difference(*truths)


def test_objects_that_trade_a_coordinate_differ():
    first = a_truth([an_object((0, 0, 9, 9)), an_object((50, 50, 9, 9))])
    second = a_truth([an_object((0, 50, 9, 9)), an_object((50, 0, 9, 9))])
    assert "boxes of 2 objects" in difference(first, second)


@pytest.mark.parametrize(
    ("options", "change", "message"),
    [
        ({"iou_type": "segm"}, {"segmentation": [[10, 10, 50, 10, 50, 50]]}, "masks of 1 object"),
        ({"iou_type": "keypoints"}, {"keypoints": [22, 20, 2] * 17}, "keypoints of 1 object"),
        ({"iou_type": "keypoints"}, {"keypoints": [20, 20, 0] * 17}, "keypoints of 1 object"),
        ({"protocol": "voc"}, {"difficult": 1}, "difficult flags of 1 object"),
    ],
)
def test_shapes_and_flags_count_where_they_are_scored(options, change, message):
    row = an_object(segmentation=[[10, 10, 50, 10, 50, 50, 10, 50]], keypoints=[20, 20, 2] * 17)
    images = {"images": [{"id": 1, "width": 64, "height": 64}]}
    ours, theirs = (a_truth([each]) | images for each in (row, row | change))

    def compare(*truths, **settings):
        results = (dm.evaluate(truth, [row | {"score": 0.9}], **settings) for truth in truths)
        return dm.compare(*results, resamples=1).summary["mAP"].delta

    assert compare(ours, theirs) == compare(ours, ours, **options) == 0
    with pytest.raises(dm.InputError, match=message):
        compare(ours, theirs, **options)
