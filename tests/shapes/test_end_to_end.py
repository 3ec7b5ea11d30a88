"""Masks, keypoints, rotated boxes, VOC and LVIS through everything that takes a result."""

import io
import json
import pickle
import tracemalloc

import numpy as np
import pytest
from click.testing import CliRunner
from pycocotools import mask as mask_api

import mlflow_detmetrics as dm
from mlflow_detmetrics.analysis.comparison.bootstrap import draw_weights
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.shapes import MASKS
from mlflow_detmetrics.shapes.mask import bitmaps
from mlflow_detmetrics.tracking.evidence.packing import pack_evidence, unpack_evidence, with_step
from tests.support.reference import as_rle, close_to
from tests.support.rotated import quad_scene
from tests.support.scenes import compressed, mask_scene, pose_scene, seeded_scene
from tests.tracking.registry import some_weights

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

SIGMAS = [0.05, 0.1, 0.2, 0.1]
OPTIONS = {
    "segm": {"iou_type": "segm"},
    "keypoints": {"iou_type": "keypoints", "keypoint_sigmas": SIGMAS},
    "obb": {"iou_type": "obb"},
    "voc": {"protocol": "voc"},
    "lvis": {"protocol": "lvis"},
}
KEYS = {"segm": "mAR_10", "keypoints": "mAR_50", "obb": "mAP_75", "voc": "mAP", "lvis": "mAP_rare"}
each_kind = pytest.mark.parametrize("kind", OPTIONS)


def scene_of(kind):
    size = {"images": 6, "objects": 40, "detections": 90}
    if kind == "segm":
        return mask_scene(0, **size)
    if kind == "obb":
        return quad_scene(0, **size)
    if kind == "keypoints":
        return pose_scene(0, points=len(SIGMAS), **size)
    scene = seeded_scene(classes=range(1, 7), **size)
    for at, row in enumerate(scene.truth["annotations"]):
        row["difficult"] = int(at % 5 == 0)
    for image in scene.truth["images"]:
        image |= {"neg_category_ids": [1, 2], "not_exhaustive_category_ids": [image["id"]]}
    for category in scene.truth["categories"]:
        category["frequency"] = "rcf"[category["id"] % 3]
    return scene


def score(kind, truth=None, predictions=None):
    scene = scene_of(kind)
    predictions = scene.predictions if predictions is None else predictions
    return dm.evaluate(truth or scene.truth, predictions, **OPTIONS[kind])


def assert_identical(result, expected):
    assert (result.summary, result.per_class) == (expected.summary, expected.per_class)
    np.testing.assert_array_equal(result.pr_curves.precision, expected.pr_curves.precision)


def per_image(kind, rows, convert):
    """The dicts of a validation loop, without boxes, for the images of `scene_of(kind)`."""
    for image in scene_of(kind).truth["images"]:
        own = [row for row in rows if row["image_id"] == image["id"]]
        if kind == "segm":
            size = image["height"], image["width"]
            decoded = [mask_api.decode(as_rle(row["segmentation"], *size)) for row in own]
            shapes = {"masks": convert(np.reshape(decoded, (-1, *size)).astype(bool))}
        else:
            points = np.reshape([row["keypoints"] for row in own], (-1, len(SIGMAS), 3))
            shapes = {"keypoints": convert(points)}
        fields = {"labels": "category_id", "scores": "score", "iscrowd": "iscrowd"}
        columns = {key: [row.get(field, 0) for row in own] for key, field in fields.items()}
        yield {"image_id": image["id"], **shapes, **columns}


def loop_scene(kind):
    """Without what a loop's dicts lack, and with an empty image on each side."""
    truth, predictions = scene_of(kind)
    objects, detections = (
        [
            {key: row[key] for key in row.keys() - {"bbox", "area", "num_keypoints"}}
            for row in rows
            if row["image_id"] not in empty
        ]
        for rows, empty in ((truth["annotations"], (0, 1)), (predictions, (0, 2)))
    )
    return truth | {"annotations": objects}, detections


def tensor(array):
    torch = pytest.importorskip("torch")
    return torch.as_tensor(array, device="cuda" if torch.cuda.is_available() else "cpu")


CONVERSIONS = {
    "segm-bool": np.array,
    "segm-uint8": lambda masks: masks.astype(np.uint8) * 255,
    "segm-probabilities": lambda masks: np.where(masks, 0.7, 0.3)[:, None],
    "segm-resized probabilities": lambda masks: np.where(masks, 1.0000001, 0.01),
    "segm-logits": lambda masks: np.where(masks, 0.2, -4) + 2 * masks.all((1, 2), keepdims=True),
    "segm-run lengths": lambda masks: list(map(compressed, masks)),
    "segm-tensor": tensor,
    "segm-uint8 tensor": lambda masks: tensor(masks.astype(np.uint8) * 255),
    "segm-logit tensor": lambda masks: tensor(np.where(masks, 3.0, -4)).half(),
    "segm-bfloat16": lambda masks: tensor(masks * 0.8 + 0.1).bfloat16()[:, None].requires_grad_(),
    "keypoints-array": np.array,
    "keypoints-lists": np.ndarray.tolist,
    "keypoints-flat": lambda points: points.reshape(-1, 3 * len(SIGMAS)),
    "keypoints-xy": lambda points: tensor(points[..., :2]),
}


@pytest.mark.parametrize("form", CONVERSIONS)
def test_an_evaluator_gives_the_numbers_of_evaluate(form):
    kind = form.partition("-")[0]
    truth, predictions = loop_scene(kind)
    names = {entry["id"]: entry["name"] for entry in truth["categories"]}
    halves = [dm.Evaluator(class_names=names, **OPTIONS[kind]) for _ in range(2)]
    found = per_image(kind, predictions, CONVERSIONS[form])
    for at, target in enumerate(per_image(kind, truth["annotations"], np.array)):
        halves[at % 2].update([next(found)], [target])

    result = halves[0].merge(pickle.loads(pickle.dumps(halves[1]))).compute()
    assert_identical(result, score(kind, truth, predictions))


@pytest.mark.parametrize("kind", ["segm", "keypoints"])
def test_an_evaluator_with_a_truth_file_pickles(kind, tmp_path):
    truth, predictions = loop_scene(kind)
    truth["annotations"] = [row | {"bbox": [0, 0, 50, 50]} for row in truth["annotations"]]
    (path := tmp_path / "truth.json").write_text(json.dumps(truth))
    evaluator = pickle.loads(pickle.dumps(dm.Evaluator(path, **OPTIONS[kind])))
    evaluator.update(list(per_image(kind, predictions, np.array)))
    result = pickle.loads(pickle.dumps(evaluator.compute()))
    assert_identical(result, score(kind, truth, predictions))


def test_an_evaluator_takes_difficult_flags():
    target = {"boxes": [[0, 0, 9, 9], [50, 50, 70, 70]], "labels": [0, 0], "difficult": [0, 1]}
    evaluator = dm.Evaluator(protocol="voc")
    evaluator.update([{"boxes": [[0, 0, 9, 9]], "labels": [0], "scores": [1]}], [target])
    assert evaluator.compute().summary == {"mAP": 1}


def test_4k_masks_are_not_kept_as_bitmaps():
    mask = np.zeros((2160, 3840), bool)
    mask[500:900, 1000:1500] = True
    image = {"masks": np.broadcast_to(mask, (8, *mask.shape)), "labels": [0] * 8, "scores": [1] * 8}
    evaluator = dm.Evaluator(iou_type="segm")
    tracemalloc.start()
    evaluator.update([image] * 2, [image] * 2)
    result, peak = evaluator.compute(), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.summary["mAP_large"] == close_to(1)
    assert peak < 3 * mask.size


def test_a_diverged_model_does_not_end_the_training():
    pose, mask = np.array([[[50, 50], [90, 60], [60, 99], [70, 70]]], float), np.ones((1, 8, 8))
    for kind, key, shape in (("keypoints", "keypoints", pose), ("segm", "masks", mask)):
        evaluator = dm.Evaluator(**OPTIONS[kind])
        found = {key: np.concatenate([shape * np.nan, shape]), "labels": [0, 0], "scores": [2, 1]}
        evaluator.update([found], [{key: shape, "labels": [0]}])
        result = evaluator.compute()
        assert result.summary["mAP"] == close_to(0.5)
        assert ("Repaired 1 predicted pose" in " ".join(result.notes)) == (kind == "keypoints")


@each_kind
def test_a_result_is_printed_read_at_one_threshold_and_drawn(kind):
    result = score(kind)
    assert all(key in str(result) for key in result.summary)
    assert ("OKS" in str(result)) == (kind == "keypoints")

    point = dm.operating_point(result, score_threshold=-1)
    at_half = dm.evaluate(*scene_of(kind), **OPTIONS[kind], iou_thresholds=0.5)
    for name, row in at_half.per_class.items():
        assert point.per_class[name]["recall"] == close_to(row["AR"])
        assert point.per_class[name]["TP"] + point.per_class[name]["FN"] == row["objects"]
    dm.plot_pr_curves(result).savefig(picture := io.StringIO(), format="svg")
    assert ("OKS" in picture.getvalue()) == (kind == "keypoints")


@each_kind
def test_pycocotools_checks_what_it_can(kind):
    for result in (score(kind), score(kind, predictions=[])):
        if kind not in ("segm", "keypoints"):
            with pytest.raises(dm.InputError, match=kind.replace("obb", "rotated boxes")):
                dm.crosscheck(result)
        else:
            assert dm.crosscheck(result) <= 1e-12


@each_kind
def test_the_command_line_logs_what_loads_and_passes_the_gate(kind, store, tmp_path):
    files = [tmp_path / "truth.json", tmp_path / "predictions.json"]
    for path, content in zip(files, scene_of(kind), strict=True):
        path.write_text(json.dumps(content))
    flags = [
        f"--{name.replace('_', '-')}={value if isinstance(value, str) else str(value)[1:-1]}"
        for name, value in OPTIONS[kind].items()
    ]
    run_id = store.create_run("0").info.run_id
    outcome = CliRunner().invoke(main, ["eval", *map(str, files), *flags, "--run-id", run_id])
    assert outcome.exit_code == 0, outcome.output

    expected, key, prefix = score(kind), KEYS[kind], f"val/{kind}"
    assert store.get_run(run_id).data.metrics[f"{prefix}/{key}"] == expected.summary[key]
    pictures = [each.path for each in store.list_artifacts(run_id)]
    for picture in ("pr_curves", "confusion_matrix", "score_curves"):
        assert f"val_{kind}_{picture}.png" in pictures
    loaded = dm.load(run_id, prefix=prefix)
    assert_identical(loaded, expected)
    assert loaded.notes == expected.notes
    assert "no difference" in dm.compare(loaded, expected, resamples=2).verdict

    for margin, passes in ((0.01, False), (0, True)):
        least = {key: expected.summary[key] + margin}
        gate = dm.Gate("detector", at_least=least, prefix=prefix, rank_by=key, alias="champion")
        assert dm.register(gate, run_id, some_weights()).passed == passes


@each_kind
@pytest.mark.parametrize("empty", ["objects", "detections"])
def test_evidence_of_an_empty_side_loads(kind, empty):
    truth = scene_of(kind).truth | {"annotations": []}
    result = score(kind, truth) if empty == "objects" else score(kind, predictions=[])
    evidence = pack_evidence(result)
    loaded, _ = unpack_evidence(evidence._replace(predictions=with_step(evidence[1], 0)), "it")
    assert_identical(loaded, result)
    assert dm.compare(loaded, result, resamples=2).gained == []


@each_kind
def test_intervals_are_those_of_brute_force(kind):
    truth, rows = scene_of(kind)
    rows = [row | {"score": row["score"] + at * 1e-6} for at, row in enumerate(rows)]
    sides, deltas = (rows[:50], rows[30:]), []
    for draw in range(12):
        ids = np.repeat([image["id"] for image in truth["images"]], draw_weights(6, 0, draw))

        def drawn(rows, key="image_id", ids=ids):
            return [r | {key: at} for at, old in enumerate(ids) for r in rows if r[key] == old]

        copies = {
            "images": drawn(truth["images"], "id"),
            "annotations": drawn(truth["annotations"]),
        }
        before, after = (score(kind, truth | copies, drawn(side)).summary for side in sides)
        deltas.append({key: after[key] - v for key, v in before.items() if v is not None})

    comparison = dm.compare(*(score(kind, truth, side) for side in sides), resamples=12)
    for key, found in comparison.summary.items():
        values = [each[key] for each in deltas if key in each]
        interval = np.percentile(values, [2.5, 97.5]).tolist() if values else [None, None]
        assert [found.low, found.high] == close_to(interval), key


LOWER, UPPER = [[10, 10, 50, 10, 50, 50]], [[10, 10, 10, 50, 50, 50]]
POSE = [20, 20, 2, 30, 20, 2, 20, 30, 1, 0, 0, 0]


def small_truth():
    common = {"image_id": 1, "category_id": 1, "area": 1600}
    shapes = {"segmentation": LOWER, "keypoints": POSE, "obb": [30, 30, 40, 10, 0.5]}
    return {
        "images": [{"id": 1, "width": 99, "height": 99, "neg_category_ids": [2]}],
        "categories": [{"id": key, "name": f"c{key}", "frequency": "r"} for key in (1, 2)],
        "annotations": [
            common | shapes | {"bbox": [10, 10, 40, 40], "difficult": 1},
            common | shapes | {"bbox": [15, 15, 40, 40]},
        ],
    }


@pytest.mark.parametrize(
    ("kind", "table", "change", "reason"),
    [
        ("segm", "annotations", {"segmentation": UPPER}, "masks of"),
        ("keypoints", "annotations", {"keypoints": [25, *POSE[1:]]}, "keypoints of"),
        ("keypoints", "annotations", {"keypoints": [20, 20, 0, *POSE[3:]]}, "keypoints of"),
        ("keypoints", "annotations", {"num_keypoints": 0}, "keypoints of"),
        ("keypoints", "annotations", {"area": None}, "areas of"),
        ("obb", "annotations", {"obb": [30, 30, 40, 10, -0.5]}, "rotated boxes of"),
        ("voc", "annotations", {"difficult": 0}, "difficult flags of 1 object"),
        ("lvis", "images", {"neg_category_ids": []}, "absent or partly labelled"),
        ("lvis", "images", {"not_exhaustive_category_ids": [1]}, "absent or partly labelled"),
        ("lvis", "categories", {"frequency": "f"}, "frequency differs"),
    ],
)
def test_a_truth_differs_only_where_the_protocol_looks(kind, table, change, reason):
    truths = small_truth(), small_truth()
    truths[1][table][0] |= change
    with pytest.raises(dm.InputError, match=reason):
        dm.compare(*(score(kind, truth, []) for truth in truths), resamples=1)
    as_boxes = dm.compare(*(dm.evaluate(truth, []) for truth in truths), resamples=1)
    assert "no difference" in as_boxes.verdict


def test_a_difficult_flag_that_passes_to_another_object_is_noticed():
    other = small_truth()
    for row in other["annotations"]:
        row["difficult"] = not row.get("difficult")
    with pytest.raises(dm.InputError, match="difficult flags"):
        dm.compare(score("voc", small_truth(), []), score("voc", other, []))


@each_kind
def test_another_order_and_rounding_leave_the_truth_the_same(kind):
    other = small_truth()
    other["annotations"].reverse()
    other["annotations"][0] |= {
        "segmentation": as_rle(np.add(LOWER, 0.4).tolist(), 99, 99),
        "obb": [30.2, 30, 10, 40, 0.5 + np.pi / 2],
        "keypoints": [20.4, 19.6, 1, *POSE[3:9], 77, 77, 0],
    }
    comparison = dm.compare(score(kind, small_truth(), []), score(kind, other, []), resamples=1)
    assert "no difference" in comparison.verdict


def test_centroids_are_those_of_the_bitmaps():
    masks = MASKS.of(score("segm").truth)
    for counts, size, centroid in zip(
        masks.counts.tolist(), masks.size.T, masks.centroids().T, strict=True
    ):
        y, x = np.nonzero(mask_api.decode({"counts": counts, "size": size.tolist()}))
        assert centroid.tolist() == pytest.approx([x.mean(), y.mean()] if len(x) else [0, 0])


@pytest.mark.parametrize("form", [form for form in CONVERSIONS if "tensor" in form or "16" in form])
def test_masks_that_are_cut_down_as_tensors_give_the_same_runs(monkeypatch, form):
    """The way of masks on a GPU, taken on whichever device there is."""
    masks = np.random.default_rng(0).random((5, 12, 9)) < np.linspace(0, 1, 5)[:, None, None]
    masks[1, :4] = masks[1, :, -3:] = False
    monkeypatch.setattr(bitmaps, "where_it_lies", lambda mask: mask.detach())
    found = bitmaps.encode_bitmaps(CONVERSIONS[form](masks))
    assert [each["counts"] for each in found] == [
        mask_api.encode(np.asfortranarray(mask, np.uint8))["counts"].decode() for mask in masks
    ]
