import subprocess
import sys
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.scenes import a_detection, a_truth, an_object, scenes, seeded_scene

PETS = {1: "cat", 2: "dog"}


@settings(max_examples=50)
@given(
    scenes(),
    st.sampled_from([None, 0, 0.5]),
    st.sampled_from([0.3, 0.5, 0.75]),
    st.sampled_from(["coco", "voc"]),
)
def test_rows_are_the_counts_of_the_matrix_and_of_the_images(scene, threshold, iou, protocol):
    result = dm.evaluate(*scene, protocol=protocol)
    point = dm.operating_point(result, score_threshold=threshold, iou=iou)
    rows = dm.matches(result, score_threshold=threshold, iou=iou)
    matrix, place = np.zeros_like(point.confusion_matrix), point.labels.index
    for row in rows.itertuples():
        matrix[
            place(row.true_class or "background"), place(row.predicted_class or "background")
        ] += 1
    assert np.array_equal(matrix, point.confusion_matrix)
    counts = Counter(zip(rows["image_id"], rows["outcome"], strict=True))
    for image in dm.per_image(result, point):
        hits, swaps, alarms, missed = (
            counts[image["image_id"], each]
            for each in ("hit", "wrong class", "false alarm", "missed")
        )
        assert (image["TP"], image["FP"], image["FN"]) == (hits, alarms + swaps, missed + swaps)
    assert rows["iou"].notna().equals(rows["outcome"].isin(["hit", "wrong class"]))
    assert not (rows["iou"] < iou).any()


def test_each_row_says_what_it_is():
    objects = [an_object([100 * at, 0, 40, 40]) for at in range(4)]
    found = [
        a_detection([0, 0, 40, 30], score=0.9),
        a_detection([100, 0, 40, 40], score=0.8, category=2),
        a_detection([200, 0, 40, 10], score=0.7),
        a_detection([500, 0, 9, 9], score=0.1),
    ]
    rows = dm.matches(dm.evaluate(a_truth(objects, classes=PETS), found), score_threshold=0.5)
    assert list(rows)[:2] == ["image_id", "file_name"]
    assert rows.iloc[:, 2:].replace(np.nan, None).to_dict("split", index=False) == {
        "columns": [
            *("outcome", "true_class", "predicted_class", "score", "iou", "error"),
            *("x", "y", "width", "height"),
        ],
        "data": [
            ["hit", "cat", "cat", 0.9, 0.75, None, 0, 0, 40, 30],
            ["wrong class", "cat", "dog", 0.8, 1, "classification", 100, 0, 40, 40],
            ["false alarm", None, "cat", 0.7, None, "localization", 200, 0, 40, 10],
            ["missed", "cat", None, None, None, None, 200, 0, 40, 40],
            ["missed", "cat", None, None, None, "missed", 300, 0, 40, 40],
        ],
    }


def test_at_any_score_the_errors_are_those_of_the_breakdown(shared_data):
    data = shared_data / "coco-val2017-50-detr"
    result = dm.evaluate(data / "truth.json", data / "predictions-800.json")
    counts, errors = (
        dm.matches(result, score_threshold=0)["error"].value_counts(),
        dm.error_breakdown(result),
    )
    expected = {kind: error.count for kind, error in errors.items()}
    expected["missed"] -= (
        1  # That object shares a `wrong class` row, which has its detection's kind.
    )
    assert counts.to_dict() == expected
    for kind, error in errors.items():
        assert sum(errors.gain_per_class[kind].values()) == pytest.approx(error.gain)


def test_a_class_with_its_own_threshold_is_as_if_its_lower_scores_were_removed():
    truth, found = seeded_scene()
    result = dm.evaluate(truth, found)
    lowest = {1: 0.9, 2: 0.2, 3: dm.operating_point(result).score_threshold}
    point = dm.operating_point(result, score_threshold={"class 1": 0.9, "class 2": np.float64(0.2)})
    kept = dm.evaluate(truth, [row for row in found if row["score"] >= lowest[row["category_id"]]])
    alike = dm.operating_point(kept, score_threshold=0)
    assert np.array_equal(point.confusion_matrix, alike.confusion_matrix)
    assert (point.per_class, point.f_score) == (alike.per_class, alike.f_score)
    assert point.to_frame()["score_threshold"].tolist() == list(lowest.values())
    for plot in (dm.plot_confusion_matrix, dm.plot_score_curves):
        assert plot(point).axes


@pytest.mark.parametrize(
    ("thresholds", "cure"),
    [({"clas 1": 0.5}, "Did you mean 'class 1'"), ({"class 1": "high"}, "Give a number")],
)
def test_a_bad_threshold_for_a_class_is_refused(thresholds, cure):
    with pytest.raises(dm.InputError, match=cure):
        dm.matches(dm.evaluate(*seeded_scene()), score_threshold=thresholds)


def test_every_analysis_is_a_frame_and_a_table_in_which_names_stay_text():
    name = "<b>$x$\udce9"
    truth, found = seeded_scene()
    truth["categories"][0]["name"] = "<b>$x$"
    for image in truth["images"]:
        image.update(file_name=f"{name}{image['id']}.jpg", camera="<b>")
    result = dm.evaluate(truth, found)
    point = dm.operating_point(result)
    analyses = {
        ("class", "AP"): result,
        ("class", "precision"): point,
        ("error", "gain"): dm.error_breakdown(result),
        ("image_id", "FN"): dm.per_image(result, point),
        ("image_id", "FP"): dm.worst_images(result, point),
        ("slice", "mAP"): dm.slices(result, "camera"),
        ("low", "precision"): dm.calibration(result),
        ("class", "score_threshold"): dm.threshold_for(result, recall=0.1),
        ("metric", "delta"): dm.compare(result, result, resamples=5),
    }
    for (first, numbers), analysis in analyses.items():
        frame, html = analysis.to_frame(), analysis._repr_html_()
        assert frame.columns[0] == first
        assert frame[numbers].dtype.kind in "if"
        assert "<table" in html
        assert "mathjax_ignore" in html
        assert "<b>" not in html
    assert dm.matches(result)["file_name"][0] == truth["images"][0]["file_name"]


def test_without_rows_frames_keep_their_columns():
    empty, full = (
        dm.evaluate(a_truth([], images=[1], classes=PETS), []),
        dm.evaluate(*dm.simulate()),
    )
    for frame_of in (dm.matches, dm.label_issues, lambda result: dm.changed_images(result, result)):
        assert frame_of(empty).empty
        assert list(frame_of(empty)) == list(frame_of(full))


def test_pandas_is_imported_only_for_a_frame():
    script = """
import sys, mlflow_detmetrics as dm
result = dm.evaluate(*dm.simulate())
dm.error_breakdown(result), dm.per_image(result, dm.operating_point(result)), dm.matches
print("pandas" in sys.modules, len(dm.matches(result)) > 0, "pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == [
        "False",
        "True",
        "True",
    ]
