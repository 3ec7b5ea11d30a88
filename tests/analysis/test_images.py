from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.scenes import a_detection, a_truth, an_object, scenes, seeded_scene


@settings(max_examples=50)
@given(scenes(), st.sampled_from([None, 0.5]), st.sampled_from(["coco", "voc"]))
def test_rows_sum_to_the_operating_point_and_marks_to_the_rows(scene, threshold, protocol):
    result = dm.evaluate(*scene, protocol=protocol)
    point = dm.operating_point(result, score_threshold=threshold)
    rows = dm.per_image(result, point)
    for key in ("TP", "FP", "FN"):
        assert sum(row[key] for row in rows) == sum(row[key] for row in point.per_class.values())

    reviews = dm.worst_images(result, point)
    wrong = [row for row in rows if row["FP"] + row["FN"]]
    assert [each.counts for each in reviews] == sorted(wrong, key=lambda r: -r["FP"] - r["FN"])
    for image, size, row, marks in reviews:
        kinds = Counter(mark.kind for mark in marks)
        assert (kinds["found"], kinds["hit"]) == (row["TP"], row["TP"])
        assert (kinds["false alarm"], kinds["missed"]) == (row["FP"], row["FN"])
        assert image.id == row["image_id"]
        assert min(size) > 0


def test_a_row_is_its_image_scored_alone():
    truth, predictions = seeded_scene(images=4)
    result = dm.evaluate(truth, predictions)
    for row in dm.per_image(result, dm.operating_point(result, score_threshold=0.4)):
        objects, found = (
            [each for each in side if each["image_id"] == row["image_id"]]
            for side in (truth["annotations"], predictions)
        )
        alone = dm.operating_point(dm.evaluate(a_truth(objects), found), score_threshold=0.4)
        assert alone.precision == row["TP"] / (row["TP"] + row["FP"])
        assert alone.recall == row["TP"] / (row["TP"] + row["FN"])


def test_a_busy_image_shows_its_surest_marks():
    found = [a_detection((100, 0, 5, 5), score=at / 200) for at in range(150)]
    result = dm.evaluate(a_truth([an_object()]), found, max_detections=300)
    (review,) = dm.worst_images(result, dm.operating_point(result, score_threshold=0))
    assert review.counts["FP"] == 150
    assert [mark.score for mark in review.marks[1:]] == [at / 200 for at in range(149, 49, -1)]


@pytest.mark.parametrize("count", [-1, 1.5, None])
def test_a_bad_count_is_refused(count):
    result = dm.evaluate(*seeded_scene())
    with pytest.raises(dm.InputError, match="count is"):
        dm.worst_images(result, dm.operating_point(result), count=count)


def test_the_point_of_another_result_is_refused():
    first, second = (dm.evaluate(*seeded_scene(seed)) for seed in (0, 1))
    with pytest.raises(dm.InputError, match="another result"):
        dm.per_image(first, dm.operating_point(second))
