import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlflow_detmetrics as dm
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
        (xml(an_object(extra="<robndbox/>")), "line 2: .*Rotated boxes"),
        (xml(an_object(), an_object(box=(5, 5, -1, 1))), "a.xml, line 3: .*above its maximum"),
        (xml(an_object().replace(">1<", ">1,5<")), "line 2: '1,5' stands where a number"),
        (xml(an_object("")), "has no <name>"),
        ("<annotations/>", "not Pascal VOC"),
        ("", "cannot be read as XML"),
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
