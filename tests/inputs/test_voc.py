import contextlib
import json

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.report.thumbnails import Thumbnails
from tests.support.label_files import coco_truth, scene_of, scenes, scratch, write


def an_object(name="cat", box=(1, 2, 10, 20), extra=""):
    x, y, width, height = box
    corners = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + width}</xmax><ymax>{y + height}</ymax>"
    return f"\n<object>{extra}<name>{name}</name><bndbox>{corners}</bndbox></object>"


def xml(*parts):
    return f"<annotation>{''.join(parts)}</annotation>"


@given(scenes)
def test_round_trip(scene):
    files = {f"{key}.xml": xml(*(an_object(*row) for row in rows)) for key, rows in scene.items()}
    with scratch(files) as folder:
        truth = dm.read_truth(folder)
    assert scene_of(truth) == scene
    assert truth.fingerprint == coco_truth(scene).fingerprint


@given(
    st.integers(0, 150), st.integers(0, 9), st.sampled_from(["", "nan", "<a>", "&x;", "-9", "\0"])
)
def test_damage_is_read_or_refused(start, length, patch):
    text = xml("<size><width>9</width></size>", an_object())
    damaged = text[:start] + patch + text[start + length :]
    with scratch({"a.xml": damaged}) as folder, contextlib.suppress(dm.InputError):
        assert len(dm.read_truth(folder)) <= 1


def test_an_untidy_data_set_root(tmp_path):
    hand = an_object("hand").replace("object>", "part>")
    person = an_object("\n person ", (1.5, 2, 10, 20), f"{hand}<difficult>1</difficult>")
    files = {
        "Annotations/a.XML": "\ufeff" + xml("<filename>old.jpg</filename>", person),
        "Annotations/b.xml": xml(),
        "Annotations/._a.xml": b"\0\5",
        "JPEGImages/a.jpg": (30, 40),
    }
    truth = dm.read_truth(write(tmp_path, files), photos=tmp_path / "JPEGImages")
    assert scene_of(truth) == {"a": [("person", (1.5, 2, 10, 20))]}
    assert truth.difficult.tolist() == [True]
    assert [(image.width, image.height) for image in truth.images] == [(30, 40), (0, 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('<!DOCTYPE a [<!ENTITY x "cat">]>' + xml(an_object("&x;")), "declares entities"),
        (xml("<a>" * 100_000), "deeper than the limit of 32"),
        (xml(an_object(extra="<robndbox/>")), "line 2: .*no <cx>"),
        (xml(an_object(), an_object(box=(5, 5, -1, 1))), "a.xml, line 3: .*above its maximum"),
        (xml(an_object().replace(">1<", ">1,5<")), "line 2: '1,5' stands where a number"),
        (xml(an_object("")), "has no <name>"),
        ("<annotations/>", "not Pascal VOC"),
        ("", "cannot be read as XML"),
        (xml(an_object("café")).encode("cp1252"), "saved as UTF-8"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(dm.InputError, match=message):
        dm.read_truth(write(tmp_path, {"a.xml": text}))


@pytest.mark.parametrize("name", ["a.xml", "a.json", "a.yaml"])
def test_a_huge_file_is_refused_unread(tmp_path, name):
    with (tmp_path / name).open("wb") as sparse:
        sparse.truncate(9 << 30)
    with pytest.raises(dm.InputError, match=r"has 9,216\.0 MiB, and the limit"):
        dm.read_truth(tmp_path / name)


@pytest.mark.parametrize("encoding", ["utf-16", "windows-1252"])
def test_a_declared_encoding(tmp_path, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?>{xml(an_object("café"))}'
    truth = dm.read_truth(write(tmp_path, {"a.xml": text.encode(encoding)}))
    assert truth.classes.labels == ("café",)


SPLITS = {
    "Annotations/a.1.xml": xml(an_object()),
    "Annotations/day/café b.xml": xml(an_object("dog")),
    "Annotations/c.xml": xml(an_object()),
    "ImageSets/Main/train.txt": "c\n",
    "ImageSets/Main/val.txt": "\ufeffa.1\r\nday\\cafe\u0301 b \r\n\r\n",
}


def test_an_image_set_chooses_its_images(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, SPLITS) / "ImageSets" / "Main")
    truth = dm.read_truth("val.txt")
    assert scene_of(truth) == {
        "a.1": [("cat", (1, 2, 10, 20))],
        "café b": [("dog", (1, 2, 10, 20))],
    }
    assert truth.notes == ()


@pytest.mark.parametrize("source", [".", "Annotations"])
def test_reading_all_splits_at_once_is_noted(tmp_path, source):
    (note,) = dm.read_truth(write(tmp_path, SPLITS) / source).notes
    assert "whatever its split" in note
    assert "ImageSets/Main/val.txt" in note


@pytest.mark.parametrize(
    ("listed", "message"),
    [("c -1\nc\n", r"Main/val.txt lists 1 image .*\('c -1'\)"), ("\n", "lists no images")],
)
def test_an_image_set_must_list_images_that_are_there(tmp_path, listed, message):
    write(tmp_path, SPLITS | {"ImageSets/Main/val.txt": listed})
    with pytest.raises(dm.InputError, match=message):
        dm.read_truth(tmp_path / "ImageSets/Main/val.txt")


def test_a_filename_with_dots_and_no_suffix(tmp_path):
    files = {f"clip.{n}.xml": xml(f"<filename>clip.{n}</filename>") for n in (1, 2)}
    files["b.jpg.xml"] = xml(r"<filename>C:\photos\b.jpg</filename>")
    assert dm.read_truth(write(tmp_path, files)).images.keys == ("b", "clip.1", "clip.2")


def cvat_rotation(degrees):
    attribute = f"<attribute><name>rotation</name><value>{degrees}</value></attribute>"
    return xml(an_object(extra=f"<attributes>{attribute}</attributes>"))


def test_boxes_rotated_in_cvat_are_not_scored_as_upright(tmp_path):
    assert len(dm.read_truth(write(tmp_path, {"a.xml": cvat_rotation(0.0)}))) == 1
    with pytest.raises(dm.InputError, match=r"Rotated boxes.*iou_type='obb'"):
        dm.evaluate(write(tmp_path, {"a.xml": cvat_rotation(30.5)}), [])


def test_the_command_line_passes_over_a_label_map(tmp_path, monkeypatch):
    files = {
        "cvat/Annotations/a.xml": xml(an_object()),
        "cvat/labelmap.txt": "# label:color_rgb:parts:actions\ncat:250,50,83::\n",
        "found/a.txt": "cat .9 1 2 10 20",
    }
    monkeypatch.chdir(write(tmp_path, files))
    command = ["eval", "cvat", "found", "--box-format", "xywh", "--no-log", "--json"]
    outcome = CliRunner().invoke(main, command)
    assert json.loads(outcome.stdout)["summary"]["mAP"] == pytest.approx(1)


def test_a_photo_is_found_beside_its_renamed_xml(tmp_path):
    size = "<size><width>30</width><height>40</height></size>"
    write(tmp_path, {"a.xml": xml("<filename>old.jpg</filename>", size), "a.jpg": (30, 40)})
    (image,) = dm.read_truth(tmp_path).images
    assert Thumbnails(tmp_path).of(image).size == (30, 40)


def test_a_folder_of_splits_is_refused_with_what_to_give(tmp_path):
    with pytest.raises(dm.InputError, match="folder of one split's labels"):
        dm.read_truth(write(tmp_path, {"train/a.xml": xml(), "valid/b.xml": xml()}))
