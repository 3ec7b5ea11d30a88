"""What a row means: padding, stated formats, track ids, repeated lines and CVAT's crowds."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from tests.support.batches import per_image, scored, seen
from tests.support.label_files import SIZE, box_at, coco_of, write, yolo_line
from tests.support.scenes import as_array, found_exactly, seeded_scene

CARS = coco_of({0: "car"}, [0, 0])


def padded(image, rows, box, label):
    fills = {
        "boxes": [box] * 4,
        "labels": label,
        "scores": min(label, 0),
        "area": box,
        "iscrowd": 0,
    }
    return image | {
        key: np.array([*image[key], *[fill] * rows]) for key, fill in fills.items() if key in image
    }


@settings(max_examples=40)
@given(
    st.integers(0, 5),
    st.sampled_from([(-1, -1), (0, -1), (0, -100), (0, 0), (-1, 0), (0, 3), (np.nan, -1)]),
    st.lists(st.integers(0, 3), min_size=6, max_size=6),
    st.sampled_from([None, ["a", "b", "c"]]),
)
def test_padding_rows_change_nothing(seed, fill, rows, names):
    scene = seeded_scene(seed, images=6, classes=(0, 1, 2), objects=12, detections=20)
    clean = list(zip(*per_image(*scene), strict=True))
    dirty = [[padded(side, n, *fill) for side in pair] for pair, n in zip(clean, rows, strict=True)]
    ours, expected = (scored(each, box_format="xywh", class_names=names) for each in (dirty, clean))
    assert (ours.summary, ours.per_class) == (expected.summary, expected.per_class)
    assert ours.truth.fingerprint == expected.truth.fingerprint
    assert ("padding row" in " ".join(ours.notes)) == any(rows)


def test_a_negative_label_that_is_listed_is_a_class():
    assert scored([seen([-1], [0])], class_names={-1: "other"}).summary["mAP"] == 1


@pytest.mark.parametrize("box_format", ["xyxy", "xywh", "cxcywh"])
def test_boxes_that_state_their_format_are_read_in_it(box_format):
    tensors = pytest.importorskip("torchvision.tv_tensors", reason="torchvision is not installed")
    layouts = {"XYXY": [5, 20, 45, 60], "XYWH": [5, 20, 40, 40], "CXCYWH": [25, 40, 40, 40]}
    boxes = [tensors.BoundingBoxes([b], format=f, canvas_size=(99, 99)) for f, b in layouts.items()]
    found, wanted = seen([0], [0])
    images = [(found | {"boxes": a}, wanted | {"boxes": b}) for a in boxes for b in boxes]
    assert scored(images, batch=2, box_format=box_format).summary["mAP"] == 1
    turned = tensors.BoundingBoxes([[5, 20, 40, 40, 9.0]], format="XYWHR", canvas_size=(99, 99))
    with pytest.raises(dm.InputError, match="Rotated boxes need iou_type='obb'"):
        scored([(found, wanted | {"boxes": turned})])


def test_detectron2s_rows_state_their_format():
    rows = found_exactly(CARS["annotations"])
    rows[0] |= {"bbox": [5, 20, 45, 60], "bbox_mode": 0}
    assert dm.evaluate(CARS, rows).summary["mAP"] == 1
    assert dm.read_truth(CARS | {"annotations": rows[:1]}).boxes.T.tolist() == [box_at(0)]
    with pytest.raises(dm.InputError, match="`bbox_mode` is 4"):
        dm.evaluate(CARS, [rows[0] | {"bbox_mode": 4}])


def test_an_inverted_target_is_quoted_as_it_was_given():
    found, wanted = seen([0], [0])
    with pytest.raises(dm.InputError, match=r"\[300, 20, 40, 40\].*box_format='xywh'") as refusal:
        scored([(found, wanted | {"boxes": [[300, 20, 40, 40]]})])
    assert "260" not in str(refusal.value)


@pytest.mark.parametrize("ids", [(1, 1), (3, 17), (2, "")])
def test_a_track_id_after_the_confidence_is_passed_over(tmp_path, ids):
    lines = yolo_line(0, 0, 0.8, ids[0]) + yolo_line(0, 1, 0.7, ids[1])
    result = dm.evaluate(CARS, write(tmp_path, {"a.txt": lines}))
    assert (result.summary["mAP"], result.predictions.scores.tolist()) == (1, [0.8, 0.7])


@pytest.mark.parametrize("shape", [".5 .5 .2 .2", ".1 .1 .5 .1 .5 .5"])
def test_a_track_id_is_no_score(tmp_path, shape):
    write(tmp_path, {"labels/a.txt": f"0 {shape} 1\n0 {shape} 2"})
    with pytest.raises(dm.InputError, match=r"track id.*save_conf=True"):
        dm.evaluate(CARS, tmp_path / "labels")


@pytest.mark.parametrize("scores", [(1, 1), (2, 3.5)])
def test_a_sure_detection_and_a_logit_are_no_tracks(tmp_path, scores):
    write(tmp_path, {"labels/a.txt": yolo_line(0, 0, scores[0]) + yolo_line(0, 1, scores[1])})
    assert dm.evaluate(CARS, tmp_path / "labels").predictions.scores.tolist() == list(scores)


def test_a_repeated_line_is_one_object_but_two_detections(tmp_path):
    lines = "0 .5 .5 .2 .2\n0 0.50 0.5 0.2 0.2\n1 .5 .5 .2 .2\n"
    files = {f"set/labels/{key}.txt": lines for key in "ab"} | {
        f"set/images/{k}.png": SIZE for k in "ab"
    }
    write(tmp_path, files | {"run/labels/a.txt": "0 .5 .5 .2 .2 .9\n" * 2})
    result = dm.evaluate(tmp_path / "set", tmp_path / "run")
    assert (len(result.truth), len(result.predictions)) == (4, 2)
    assert "2 repeated lines" in result.notes[0]


def test_cvats_crowds_must_be_settled(tmp_path, monkeypatch):
    truth = coco_of({1: "cell"}, [1, 1])
    truth["annotations"][1] |= {"iscrowd": 1, "attributes": {"occluded": False}}
    found = found_exactly(truth["annotations"][:1])
    monkeypatch.chdir(write(tmp_path, {"t.json": json.dumps(truth), "p.json": json.dumps(found)}))

    def run(*options):
        return CliRunner().invoke(
            main, ["eval", "t.json", "p.json", "--no-log", "--json", *options]
        )

    assert (run().exit_code, "--no-crowds" in run().stderr) == (2, True)
    for option, recall in (("--crowds", 1), ("--no-crowds", 0.5)):
        assert json.loads(run(option).stdout)["summary"]["mAR_100"] == recall
    with pytest.raises(dm.InputError, match="crowds=False"):
        dm.Evaluator(truth)


@pytest.mark.parametrize("fill", [0, -1])
def test_an_array_may_be_padded_and_in_batches(fill):
    rows = as_array(found_exactly(CARS["annotations"]))
    batches = [np.vstack([row, np.full((2, 7), fill)]) for row in rows]
    for source in (batches, np.concatenate(batches)):
        assert dm.evaluate(CARS, source).per_class == dm.evaluate(CARS, rows).per_class


@pytest.mark.parametrize(("points", "numbers"), [(4, 3), (12, 3), (17, 3), (5, 2)])
def test_poses_do_not_pass_for_polygons(tmp_path, points, numbers):
    def line(place):
        pose = np.random.default_rng(place).uniform(0, 40, (points, 2)) + box_at(place)[:2]
        pose = np.column_stack([pose / SIZE, np.full(points, 0.5)])[:, :numbers]
        return yolo_line(0, place, *pose.ravel().tolist(), 0.9)

    write(tmp_path, {"labels/a.txt": line(0) + line(1)})
    assert dm.evaluate(CARS, tmp_path / "labels").summary["mAP"] == 1
