from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from pycocotools import mask as mask_api

import mlflow_detmetrics as dm
from mlflow_detmetrics.engine.protocols import CURVE_POINTS
from tests.support.reference import close_to
from tests.support.scenes import (
    a_detection,
    a_truth,
    an_object,
    mask_scene,
    pose_scene,
    scene_from,
    scenes,
    seeded_scene,
)

KINDS = ["classification", "localization", "both", "duplicate", "background", "missed"]
DETR_FILES = ["predictions-320.json", "predictions-800.json"]


def breakdown(truth, predictions, **options):
    return dm.error_breakdown(dm.evaluate(truth, predictions, **options))


def column(errors, name):
    return [getattr(errors[kind], name) for kind in KINDS]


def without_crowds(truth):
    return truth | {"annotations": [row for row in truth["annotations"] if not row.get("iscrowd")]}


def by_tidecv(truth, predictions):
    """The counts and the gains, in the order of `KINDS`."""
    tidecv = pytest.importorskip("tidecv", reason="the tidecv package is not installed")
    objects, detections = tidecv.Data("truth"), tidecv.Data("predictions")
    for image in truth["images"]:
        objects.add_image(image["id"], str(image["id"]))
    for row in truth["annotations"]:
        objects.add_ground_truth(row["image_id"], row["category_id"], row["bbox"])
    for row in predictions:
        detections.add_detection(row["image_id"], row["category_id"], row["score"], row["bbox"])
    run = tidecv.TIDE().evaluate(objects, detections, mode=tidecv.TIDE.BOX)
    return [*run.count_errors().values()], [gain / 100 for gain in run.fix_main_errors().values()]


@pytest.mark.parametrize("file", DETR_FILES)
def test_detr_has_the_counts_of_tidecv_and_nearly_its_gains(shared_data, file):
    truth, predictions = scene_from(shared_data / "coco-val2017-50-detr", file)
    errors = breakdown(truth := without_crowds(truth), predictions)
    counts, gains = by_tidecv(truth, predictions)
    assert column(errors, "count") == counts
    expected = dict(zip(KINDS, gains, strict=True))
    # tidecv's mean has classes without objects at 0, and loses them with their false alarms.
    assert 0 < expected.pop("background") - errors["background"].gain < 0.06
    assert {kind: errors[kind].gain for kind in expected} == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("file", DETR_FILES)
def test_the_gains_equal_tidecvs_once_the_known_causes_are_removed(shared_data, file, monkeypatch):
    truth, predictions = scene_from(shared_data / "coco-val2017-50-detr", file)
    truth = without_crowds(truth)
    present = {row["category_id"] for row in truth["annotations"]}
    predictions = [row for row in predictions if row["category_id"] in present]
    ours = column(breakdown(truth, predictions), "gain")
    assert ours == pytest.approx(by_tidecv(truth, predictions)[1], abs=1e-4)

    class WithCocosRecallPoints:
        """numpy, in which tidecv's k / 100 become pycocotools' k * 0.01."""

        searchsorted = staticmethod(lambda recall, _, side: np.searchsorted(recall, CURVE_POINTS))
        array = np.array

    monkeypatch.setattr("tidecv.ap.np", WithCocosRecallPoints)
    assert ours == close_to(by_tidecv(truth, predictions)[1])


def plain_breakdown(truth, predictions):
    """The counts and gains by the definitions, one detection at a time."""
    objects = truth["annotations"]
    ranked = sorted(predictions, key=lambda row: (-row["score"], row["image_id"]))
    taken, cured, fates = set(), set(), []
    for row in ranked:
        near = {
            at: mask_api.iou([row["bbox"]], [each["bbox"]], [0]).item()
            for at, each in enumerate(objects)
            if each["image_id"] == row["image_id"]
        }
        own = {at: near[at] for at in near if objects[at]["category_id"] == row["category_id"]}
        other = {at: near[at] for at in near if at not in own}
        own_iou, other_iou = (max(side.values(), default=0) for side in (own, other))
        if free := [(own[at], at) for at in own if at not in taken and own[at] >= 0.5]:
            taken.add(max(free)[1])
            fates.append(("hit", None))
        elif 0.1 <= own_iou <= 0.5:
            fates.append(("localization", max(own, key=own.get)))
        elif other_iou >= 0.5:
            fates.append(("classification", max(other, key=other.get)))
        elif own_iou >= 0.5:
            fates.append(("duplicate", None))
        else:
            fates.append(("background" if max(own_iou, other_iou) <= 0.1 else "both", None))
    rows = []
    for row, (fate, target) in zip(ranked, fates, strict=True):
        cures = target is not None and target not in taken | cured
        cured |= {target} if cures else set()
        rows.append((fate, row["category_id"], objects[target]["category_id"] if cures else None))
    missed = set(range(len(objects))) - taken - cured

    def mean_ap(fixed):
        aps = []
        for key in {row["category_id"] for row in objects}:
            kept = {at for at, row in enumerate(objects) if row["category_id"] == key}
            wanted = len(kept - missed if fixed == "missed" else kept)
            hits = [
                fate in ("hit", fixed)
                for fate, label, cure in rows
                if (cure if fate == fixed else label) == key
            ]
            if wanted:
                curve = [(n / wanted, n / at) for at, n in enumerate(np.cumsum(hits).tolist(), 1)]
                best = [max((p for r, p in curve if r >= at), default=0) for at in CURVE_POINTS]
                aps.append(np.mean(best))
            elif hits:
                aps.append(0)
        return np.mean(aps or 0)

    counts = Counter(fate for fate, _ in fates) + Counter(missed=len(missed))
    gains = [max(mean_ap(kind) - mean_ap(None), 0) if objects else None for kind in KINDS]
    if len(missed) == len(objects):  # Without them, there is nothing to average.
        gains[KINDS.index("missed")] = None
    return [counts[kind] for kind in KINDS], gains


@given(scenes())
def test_any_scene_equals_a_plain_loop(scene):
    truth = without_crowds(scene.truth)
    errors = breakdown(truth, scene.predictions)
    counts, gains = plain_breakdown(truth, scene.predictions)
    assert column(errors, "count") == counts
    assert column(errors, "gain") == close_to(gains)
    assert [sum(each.values()) for each in column(errors, "per_class")] == counts


def test_empty_sides():
    empty = a_truth([], images=[1], classes={1: "cat"})
    assert breakdown(empty, [a_detection()])["background"] == (1, None, {"cat": 1})
    assert breakdown(a_truth([an_object()]), [])["missed"] == (1, None, {"class 1": 1})
    assert column(breakdown(empty, []), "count") == [0] * 6


def test_a_detection_in_a_crowd_is_no_error():
    truth = a_truth([an_object((0, 0, 200, 200), iscrowd=1)])
    assert column(breakdown(truth, [a_detection()]), "count") == [0] * 6


def lvis_scene(seed):
    truth, predictions = seeded_scene(seed, objects=40, detections=120)
    for image in truth["images"]:
        image |= {"neg_category_ids": [], "not_exhaustive_category_ids": [image["id"] % 3 + 1]}
    for category, frequency in zip(truth["categories"], "rcf", strict=True):
        category["frequency"] = frequency
    return without_crowds(truth), predictions


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (mask_scene, {"iou_type": "segm"}),
        (pose_scene, {"iou_type": "keypoints"}),
        (seeded_scene, {"protocol": "voc"}),
        (seeded_scene, {"protocol": "voc07"}),
        (lvis_scene, {"protocol": "lvis"}),
    ],
)
def test_other_shapes_and_protocols(make, options):
    """Each false positive has one kind, and dropping the background ones gains what was said."""
    for seed in range(8):
        result = dm.evaluate(*make(seed), **options)
        errors, point = dm.error_breakdown(result), dm.operating_point(result, score_threshold=0)
        assert sum(column(errors, "count")[:5]) == sum(
            row["FP"] for row in point.per_class.values()
        )
        assert errors["missed"].count <= sum(row["FN"] for row in point.per_class.values())

        scene, rows = result.scene, point.outcomes
        is_wrong = rows.predicted_class != rows.true_class
        wrong = np.isin(np.arange(len(result.predictions)), rows.detection[is_wrong])
        near = scene.pairs_of_any_class(wrong, scene.wanted[0], 0.1)
        kept = ~wrong & scene.scored
        kept[near.detection] = True
        fixed = dm.evaluate(result.truth, result.predictions.take(np.flatnonzero(kept)), **options)
        before, after = (each.pr_curves.mean_average_precision(0) for each in (result, fixed))
        assert errors["background"].gain == close_to(None if before is None else after - before)


def test_a_comparison_has_the_errors_of_both():
    truth, predictions = seeded_scene()
    baseline, candidate = dm.evaluate(truth, predictions[:100]), dm.evaluate(truth, predictions)
    comparison = dm.compare(baseline, candidate, resamples=10)
    before, after = (dm.error_breakdown(each)["missed"] for each in (baseline, candidate))
    assert comparison.errors["missed"] == (before, after)
    assert comparison.to_dict()["errors"]["missed"]["candidate"]["count"] == after.count
    assert "missed" in str(comparison).lower()
