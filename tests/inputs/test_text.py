import contextlib

import pytest
from hypothesis import given

import mlflow_detmetrics as dm
from tests.support.label_files import coco_truth, odd_text, scene_of, scenes, scratch, write
from tests.support.scenes import a_truth, an_object

SCENE = {"café": [("cat", (10, 20, 30, 40))]}


def files_of(scene, score=""):
    return {
        f"{key}.txt": "".join(f"{name} {score} {x} {y} {w} {h}\n" for name, (x, y, w, h) in rows)
        for key, rows in scene.items()
    }


@given(scenes)
def test_round_trip(scene):
    with scratch(files_of(scene)) as objects, scratch(files_of(scene, ".88")) as detections:
        truth = dm.read_truth(objects, box_format="xywh")
        found = dm.read_predictions(detections, coco_truth(scene), box_format="xywh")
    assert scene_of(truth) == scene_of(found) == scene
    assert truth.fingerprint == coco_truth(scene).fingerprint
    assert set(found.scores) == {0.88}


@given(odd_text)
def test_anything_is_read_or_refused(content):
    with scratch({"café.txt": content}) as folder:
        with contextlib.suppress(dm.InputError):
            assert len(dm.read_truth(folder, box_format="xyxy").images) == 1
        with contextlib.suppress(dm.InputError):
            assert len(dm.read_predictions(folder, coco_truth(SCENE), box_format="cxcywh")) <= 3


def test_untidy_files(tmp_path):
    files = {
        "a.TXT": "\ufeff\r\n0\t1 2  3 4 difficult \r\n\r\nspeed limit 30 5 6 7 8",
        "classes.txt": "cat\r\n",
        "._a.txt": b"\0\5\xff",
        ".DS_Store": b"\0",
    }
    truth = dm.read_truth(write(tmp_path, files), box_format="xywh")
    assert scene_of(truth) == {"a": [("cat", (1, 2, 3, 4)), ("speed limit 30", (5, 6, 7, 8))]}
    assert truth.difficult.tolist() == [True, False]


@pytest.mark.parametrize("name", ["cafe\u0301.txt", "café.jpg.txt", "6.txt"])
def test_files_join_by_name_or_else_by_id(tmp_path, name):
    write(tmp_path, {name: "cat 1 10 20 30 40"})
    assert scene_of(dm.read_predictions(tmp_path, coco_truth(SCENE), box_format="xywh")) == SCENE


@pytest.mark.parametrize("options", [{}, {"class_map": {"crème brûlée": "crème brûlée"}}])
def test_names_join_however_their_accents_and_spaces_are_written(tmp_path, options):
    write(tmp_path, {"1.txt": "crème brûlée 1 10 20 30 40"})
    truth = dm.read_truth(a_truth([an_object()], classes={1: "cre\u0300me\xa0brûlée"}))
    assert len(dm.read_predictions(tmp_path, truth, box_format="xywh", **options)) == 1


def test_an_empty_folder_has_no_detections(tmp_path):
    result = dm.evaluate(coco_truth(SCENE), tmp_path)
    assert result.summary["mAP"] == 0
    assert "is empty" in result.notes[0]


@pytest.mark.parametrize(
    ("content", "box_format", "message"),
    [
        ("cat .9 1 2 3 4", None, "Pass `box_format`"),
        ("cat,.9,1,2,3,4", None, "line 1 .*set off by spaces"),
        ("\ncat 1 2 3 4", "xywh", "café.txt, line 2 .*needs a class, a score"),
        ("cat .9 1 2 3 4 5", "xywh", "a number too many"),
        ("cat 10 20 30 40 .9", "xywh", "scores seem to come last"),
        ("0 .5 .5 .1 .1 .9", "cxcywh", "format='yolo'"),
        ("cat 0,9 1 2 3 4", "xywh", "'0,9' stands where a number"),
        ("cat .9 5 5 3 4", "xyxy", "line 1 .*negative in \\[5.0, 5.0, 3.0, 4.0\\].*'xywh'"),
        ("cat .9 1 2 3 4".encode("utf-16"), "xywh", "Save it as UTF-8"),
    ],
)
def test_refusals(tmp_path, content, box_format, message):
    write(tmp_path, {"café.txt": content})
    with pytest.raises(dm.InputError, match=message):
        dm.read_predictions(tmp_path, coco_truth(SCENE), box_format=box_format)


def test_fractions_need_sizes(tmp_path):
    with pytest.raises(dm.InputError, match=r"fractions of the image.*`photos`"):
        dm.read_truth(write(tmp_path, {"a.txt": "cat .5 .5 .2 .2"}), box_format="cxcywh")
