import mlflow
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from tests.support.rotated import quad_scene
from tests.support.scenes import a_detection, a_truth, an_object, mask_scene, pose_scene
from tests.support.scenes import seeded_scene as box_scene
from tests.tracking.registry import some_weights

SCENES = {"bbox": box_scene, "segm": mask_scene, "keypoints": pose_scene, "obb": quad_scene}


def by_definition(points, objects, images):
    """From the hits and the false alarms at each threshold."""

    def recall_at(allowed):
        return max([hits / objects for hits, wrong in points if wrong / images <= allowed] or [0])

    missed = [1 - recall_at(10 ** (quarter / 4 - 2)) for quarter in range(9)]
    return np.mean([recall_at(2.0**power) for power in range(-3, 4)]), np.prod(missed) ** (1 / 9)


@settings(max_examples=24)
@given(st.integers(0, 2**32), st.sampled_from(list(SCENES)), st.sampled_from([0.3, 0.5]))
def test_it_equals_scoring_again_at_every_threshold(seed, iou_type, iou):
    truth, rows = SCENES[iou_type](seed, images=10, objects=14, detections=30)
    curve = dm.froc(result := dm.evaluate(truth, rows, iou_type=iou_type), iou=iou)
    counts = {name: [] for name in result.per_class}
    for score in {row["score"] for row in rows}:
        kept = [row for row in rows if row["score"] >= score]
        cut = dm.evaluate(truth, kept, iou_type=iou_type, iou_thresholds=iou)
        hits, wrong = cut.scene.assign(iou)
        for label, name in enumerate(counts):
            is_ours = cut.predictions.label == label
            counts[name].append((is_ours[hits.detection].sum(), (is_ours & wrong).sum()))
    objects = {name: row["objects"] for name, row in result.per_class.items()}
    cases = [(curve.per_class[name], counts[name], objects[name]) for name in counts]
    for each, points, wanted in [
        *cases,
        (curve, np.sum([*counts.values()], 0), sum(objects.values())),
    ]:
        expected = by_definition(points, wanted, 10) if wanted else (None, None)
        assert (each.sensitivity, each.log_average_miss_rate) == pytest.approx(expected)


def two_cats_in_eight_images():
    """A hit, then a hit that ties with two false alarms."""
    rows = [a_detection(image=image, score=0.9 if image == 0 else 0.5) for image in range(4)]
    cats = [an_object(image=0), an_object(image=1)]
    return dm.evaluate(a_truth(cats, images=range(8), classes={1: "cat"}), rows)


def test_equal_scores_are_kept_or_dropped_together():
    curve = dm.froc(two_cats_in_eight_images())
    assert curve.to_frame().to_numpy().tolist() == [[0.9, 0, 0.5], [0.5, 0.25, 1]]
    assert (curve.sensitivity, curve.log_average_miss_rate) == (pytest.approx(6.5 / 7), 0)


def test_without_detections_nothing_is_found_and_without_objects_nothing_is_defined():
    blind, empty = dm.evaluate(a_truth([an_object()]), []), dm.evaluate(a_truth([]), [])
    curves = dm.froc(blind), dm.froc(empty)
    assert [(c.sensitivity, c.log_average_miss_rate) for c in curves] == [(0, 1), (None, None)]
    assert [len(dm.plot_froc(each).axes[0].lines) for each in curves] == [2, 0]


def test_it_is_logged_reported_and_gated(store):
    with mlflow.start_run() as run:
        dm.log(two_cats_in_eight_images())
        dm.finish()
    run_id = run.info.run_id
    metrics = store.get_run(run_id).data.metrics
    assert metrics["val/sensitivity"] == pytest.approx(6.5 / 7)
    assert metrics["val/log_average_miss_rate"] == 0
    assert "val_froc.png" in [each.path for each in store.list_artifacts(run_id)]
    assert "Sensitivity 0.929" in mlflow.artifacts.load_text(f"runs:/{run_id}/val_report.html")
    for least, passes in ((0.93, False), (0.92, True)):
        limits = {"at_least": {"sensitivity/cat": least}, "at_most": {"log_average_miss_rate": 0.1}}
        gate = dm.Gate("cats", **limits, rank_by="sensitivity", alias="champion")
        assert dm.register(gate, run_id, some_weights()).passed == passes


@pytest.mark.parametrize(
    "rule", [{"rank_by": "log_average_miss_rate"}, {"at_least": {"log_average_miss_rate/cat": 0.1}}]
)
def test_more_misses_never_count_as_better(rule):
    with pytest.raises(dm.InputError, match="only be a key of at_most"):
        dm.Gate("cats", **rule)
