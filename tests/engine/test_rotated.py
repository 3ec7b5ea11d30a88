"""Rotated boxes against shapely, pycocotools on shapely's overlap, and DOTA's own kit."""

import numpy as np
import pytest
import shapely
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from pycocotools.cocoeval import COCOeval

import mlflow_detmetrics as dm
from tests.support.label_files import scratch
from tests.support.reference import as_coco, close_to
from tests.support.rotated import corners, dota_files, overlap, quad_scene
from tests.support.scenes import a_truth, seeded_scene

seeds = st.integers(0, 2**32)


def overlaps_by_shapely(scene, *, crowds=True):
    """Of every detection and object of one image, by their rows in a result."""
    wanted, found = (
        sorted(rows, key=lambda row: row["image_id"])
        for rows in (scene.truth["annotations"], scene.predictions)
    )
    return {
        (d, g): overlap(one["obb"], other["obb"], crowds and other["iscrowd"])
        for d, one in enumerate(found)
        for g, other in enumerate(wanted)
        if one["image_id"] == other["image_id"]
    }


def has_a_toss_up(overlaps, thresholds):
    """A reference's own rounding decides an overlap that is on a threshold."""
    return np.isclose(np.array(list(overlaps.values()))[:, None], thresholds, 0, 1e-9).any()


@settings(max_examples=60)
@given(seeds, st.sampled_from([1e-6, 0.1, 0.3, 0.49, 0.8]))
def test_every_pair_that_overlaps_is_found_with_shapelys_value(seed, least):
    scene = quad_scene(seed)
    result = dm.evaluate(*scene, iou_type="obb")
    everything = np.ones(len(result.predictions), bool), np.ones(len(result.truth), bool)
    detections, objects, values = result.scene.pairs_of_any_class(*everything, least)
    expected = {k: v for k, v in overlaps_by_shapely(scene).items() if v >= least}
    found = dict(zip(zip(detections.tolist(), objects.tolist(), strict=True), values, strict=True))
    assert found == pytest.approx(expected, abs=1e-9)


@given(st.lists(st.tuples(*[st.integers(0, 4)] * 2), min_size=8, max_size=8), st.integers(0, 9999))
@settings(max_examples=300)
def test_shapes_on_a_grid_share_corners_and_sides(points, offset):
    first, second = np.reshape(points, (2, 4, 2)) + offset
    assume(shapely.Polygon(first).is_valid and shapely.Polygon(second).is_valid)
    evaluator = dm.Evaluator(iou_type="obb")
    image = {"labels": [0], "scores": [1]}
    evaluator.update([image | {"obb": [first]}], [{"obb": [second], "labels": [0]}])
    values = evaluator.compute().scene.pairs(1e-9).iou
    assert values.sum() == pytest.approx(overlap(first, second), abs=1e-9)


class OnShapely(COCOeval):
    def computeIoU(self, image, category):
        found = sorted(self._dts[image, category], key=lambda row: -row["score"])
        wanted = self._gts[image, category]
        table = [[overlap(d["obb"], g["obb"], g["iscrowd"]) for g in wanted] for d in found]
        return np.round(table, 9) if found and wanted else []


@settings(max_examples=40)
@given(seeds)
def test_cocos_rules_equal_pycocotools_on_shapelys_overlap(seed):
    truth, predictions = scene = quad_scene(seed)
    sides = (
        [row | {"area": round(shapely.Polygon(row["obb"]).area, 6)} for row in rows]
        for rows in (truth["annotations"], predictions)
    )
    run = OnShapely(*(as_coco(truth | {"annotations": rows}) for rows in sides), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    summary = dm.evaluate(*scene, iou_type="obb").summary
    assert [-1 if value is None else value for value in summary.values()] == close_to(run.stats)


@settings(max_examples=40)
@given(seeds)
@pytest.mark.filterwarnings("ignore:invalid value")
def test_dotas_rules_equal_its_development_kit(seed):
    kit = pytest.importorskip("dotadevkit.evaluate.task1")
    scene = quad_scene(seed)
    assume(not has_a_toss_up(overlaps_by_shapely(scene, crowds=False), [0.5]))
    with scratch(dota_files(scene) | {"images.lst": "P0\nP1\nP2\n"}) as folder:
        result = dm.evaluate(folder, folder / "found", iou_type="obb", protocol="dota")
        paths = f"{folder}/found/Task1_{{}}.txt", f"{folder}/labelTxt/{{}}.txt"
        for name, row in result.per_class.items():
            if row["objects"] and row["detections"]:
                *_, ap = kit.voc_eval(*paths, folder / "images.lst", name, use_07_metric=True)
                assert row["AP"] == close_to(ap)


@pytest.mark.parametrize(("protocol", "mean_ap"), [("coco", 1), ("voc07", 1), ("dota", 0)])
def test_only_dota_refuses_an_overlap_of_exactly_a_half(protocol, mean_ap):
    row = {"image_id": 1, "category_id": 1}
    for angle in np.linspace(0, 3, 20):
        truth = a_truth([row | {"obb": [100, 100, 40, 20, angle]}])
        found = [row | {"obb": [100, 100, 20, 20, angle], "score": 1}]
        result = dm.evaluate(truth, found, iou_type="obb", protocol=protocol, iou_thresholds=0.5)
        assert result.summary["mAP"] == close_to(mean_ap)
        assert dm.operating_point(result).confusion_matrix[0, 0] == mean_ap


@settings(max_examples=25)
@given(seeds, st.integers(-2, 2), st.sampled_from(["coco", "dota"]))
def test_upright_boxes_score_as_they_do_upright(seed, quarter_turns, protocol):
    def both(row):
        x, y, width, height = box = np.round(np.divide(row["bbox"], 4)) * 4
        size = (height, width) if quarter_turns % 2 else (width, height)
        turned = [x + width / 2, y + height / 2, *size, quarter_turns * np.pi / 2]
        return row | {"bbox": box.tolist(), "obb": turned}

    truth, predictions = seeded_scene(seed, images=4, objects=40, detections=120)
    scene = (
        truth | {"annotations": list(map(both, truth["annotations"]))},
        [*map(both, predictions)],
    )
    upright, rotated = (dm.evaluate(*scene, iou_type=t, protocol=protocol) for t in ("bbox", "obb"))
    assert (rotated.summary, rotated.per_class) == (upright.summary, upright.per_class)


def test_a_shape_is_sized_by_its_own_area_unless_the_truth_gives_one():
    row = {"image_id": 1, "category_id": 1, "obb": [100, 100, 64, 16, 0.7]}
    for stated, bands in (({}, [1, 1, None]), ({"area": 10_000}, [None, None, 1])):
        result = dm.evaluate(a_truth([row | stated]), [row | {"score": 1}], iou_type="obb")
        assert [result.summary[f"mAP_{each}"] for each in ("small", "medium", "large")] == bands


def test_a_car_park_is_not_cut_short_in_silence(store, caplog):
    cars = np.array([[30 * (at % 25), 30 * (at // 25), 20, 8, 0.5] for at in range(600)])
    target = {"obb": [corners(*each) for each in cars], "labels": np.zeros(600)}
    found = {"obb": cars, "labels": np.zeros(600), "scores": np.linspace(0, 1, 600)}
    for options in ({"protocol": "dota"}, {"max_detections": 1000}, {}):
        with dm.Recorder("a loop", dm.AutologOptions(**options)) as recorder:
            for step in range(2):
                recorder.update("val", [found], [target], iou_types="obb")
                recorder.end_evaluation(step)
        mean_ap = next(value for key, value in recorder.metrics.items() if key.endswith("/mAP"))
        assert (mean_ap == close_to(1)) == bool(options)
        assert caplog.text.count("600 objects of one class") == (not options)
