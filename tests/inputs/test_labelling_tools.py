"""CVAT's XML, and labelme's and Label Studio's JSON."""

import base64
import contextlib
import io
import json
import pickle
from xml.sax.saxutils import quoteattr

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import mlflow_detmetrics as dm
from mlflow_detmetrics.shapes import MASKS
from tests.support.label_files import SIZE, coco_truth, scene_of, scenes, scratch, write
from tests.support.scenes import compressed

WIDTH, HEIGHT = SIZE
TRIANGLE = [[10, 20], [50, 20], [50, 60]]
BITMAP = np.array([[1, 1, 0], [0, 1, 1]], bool)


def element(tag, children="", **attributes):
    pairs = "".join(f" {key}={quoteattr(str(value))}" for key, value in attributes.items())
    return f"\n<{tag}{pairs}>{children}</{tag}>"


def cvat(shapes, **image):
    images = (
        element("image", "".join(own), name=f"{key}.jpg", width=WIDTH, height=HEIGHT, **image)
        for key, own in shapes.items()
    )
    return {"annotations.xml": f"<annotations>{''.join(images)}</annotations>"}


def cvat_box(name, box, **more):
    x, y, width, height = box
    return element("box", label=name, xtl=x, ytl=y, xbr=x + width, ybr=y + height, **more)


def labelme(shapes):
    size = {"imageWidth": WIDTH, "imageHeight": HEIGHT, "imageData": None}
    return {
        f"{key}.json": json.dumps({"shapes": own, "imagePath": f"..\\{key}.jpg", **size})
        for key, own in shapes.items()
    }


def labelme_box(name, box, **more):
    x, y, width, height = box
    points = [[x + width, y], [x, y + height]]
    return {"label": name, "points": points, "shape_type": "rectangle", **more}


def task(key, *annotations):
    return {
        "id": 1,
        "annotations": list(annotations),
        "data": {"image": f"/data/upload/3/8a1b2c3d-{key}.jpg"},
    }


def studio(shapes):
    return {"export.json": json.dumps([task(key, {"result": own}) for key, own in shapes.items()])}


def region(kind, **value):
    return {"type": kind, "original_width": WIDTH, "original_height": HEIGHT, "value": value}


def studio_box(name, box, **more):
    percent = dict(zip(("x", "y", "width", "height"), np.divide(box, SIZE * 2) * 100, strict=True))
    return region("rectanglelabels", rectanglelabels=[name], **percent, **more)


def read(files, **options):
    with scratch(files) as folder:
        return dm.read_truth(
            folder / "export.json" if "export.json" in files else folder, **options
        )


TOOLS = [(cvat, cvat_box), (labelme, labelme_box), (studio, studio_box)]
every_tool = pytest.mark.parametrize(("export", "box"), TOOLS)


@every_tool
@settings(max_examples=25)
@given(scenes)
def test_round_trip(export, box, scene):
    truth = read(export({key: [box(*row) for row in rows] for key, rows in scene.items()}))
    assert scene_of(truth) == scene
    assert truth.fingerprint == coco_truth(scene).fingerprint


@every_tool
@settings(max_examples=60)
@given(
    st.integers(0, 300), st.integers(0, 9), st.sampled_from(["", "NaN", "[]", "null", "-9", '""'])
)
def test_damage_is_read_or_refused(export, box, start, length, patch):
    ((name, text),) = export({"a": [box("cat", (1, 2, 3, 4))]}).items()
    with contextlib.suppress(dm.InputError):
        assert len(read({name: text[:start] + patch + text[start + length :]})) <= 1


@every_tool
def test_an_export_is_no_predictions(export, box):
    files = export({"a": [box("cat", (1, 2, 3, 4))]})
    with scratch(files) as folder, pytest.raises(dm.InputError, match="Is it the truth"):
        dm.read_predictions(folder / next(iter(files)), coco_truth({"a": []}))


def test_the_public_cvat_export_is_the_same_truth_as_its_coco_export(shared_data):
    folder = shared_data / "voc100-multiformat"
    sides = [
        dm.evaluate(folder / n, folder / "predictions.json")
        for n in ("truth-cvat.xml", "truth.json")
    ]
    assert sides[0].summary["mAP"] == pytest.approx(0.3469581862666092, abs=1e-12)
    assert dm.compare(*sides, resamples=1).summary["mAP"].delta == pytest.approx(0, abs=1e-12)


def mask_ap(truth, segmentation):
    row = {"image_id": "a", "category_id": "cat", "score": 1, "segmentation": segmentation}
    truth = pickle.loads(pickle.dumps(truth))
    return dm.evaluate(truth, [row], iou_type="segm", iou_thresholds=1).summary["mAP"]


@pytest.mark.parametrize(
    "files",
    [
        cvat({"a": [element("polygon", label="cat", points="10,20;50.0,20;50,60")]}),
        labelme({"a": [{"label": "cat", "points": TRIANGLE}]}),
        studio(
            {
                "a": [
                    region(
                        "polygonlabels", polygonlabels=["cat"], points=[[5, 20], [25, 20], [25, 60]]
                    )
                ]
            }
        ),
    ],
)
def test_polygons(files):
    assert scene_of(read(files)) == {"a": [("cat", (10, 20, 40, 40))]}
    assert mask_ap(read(files), [np.ravel(TRIANGLE).tolist()]) == pytest.approx(1)


@pytest.mark.parametrize(
    "files",
    [
        cvat({"a": [element("ellipse", label="cat", cx=40, cy=40, rx=20, ry=20)]}),
        labelme({"a": [{"label": "cat", "points": [[40, 40], [52, 56]], "shape_type": "circle"}]}),
        studio(
            {
                "a": [
                    region(
                        "ellipselabels", ellipselabels=["cat"], x=20, y=40, radiusX=10, radiusY=20
                    )
                ]
            }
        ),
    ],
)
def test_circles(files):
    assert scene_of(read(files)) == {"a": [("cat", (20, 20, 40, 40))]}
    assert MASKS.of(read(files)).area[0] == pytest.approx(np.pi * 400, rel=0.02)


def test_painted_masks():
    Image.fromarray(BITMAP.astype(np.uint8)).save(png := io.BytesIO(), "PNG")
    painted = {"shape_type": "mask", "mask": base64.b64encode(png.getvalue()).decode()}
    whole = np.zeros((HEIGHT, WIDTH), bool)
    whole[7:9, 4:7] = BITMAP
    for files in [
        cvat(
            {
                "a": [
                    element("mask", label="cat", rle="0, 2, 2, 2", left=4, top=7, width=3, height=2)
                ]
            }
        ),
        labelme({"a": [{"label": "cat", "points": [[4, 7], [6, 8]], **painted}]}),
    ]:
        assert scene_of(read(files)) == {"a": [("cat", (4, 7, 3, 2))]}
        assert mask_ap(read(files), compressed(whole)) == pytest.approx(1)


def test_a_group_of_outlines_is_one_object_and_a_group_of_boxes_is_not():
    halves = [
        {"label": "cat", "points": np.add(TRIANGLE, at).tolist(), "group_id": 0} for at in (0, 30)
    ]
    boxes = [labelme_box("dog", (at, 0, 5, 5), group_id=0) for at in (0, 9)]
    assert scene_of(read(labelme({"a": halves + boxes}))) == {
        "a": [("cat", (10, 20, 70, 70)), ("dog", (0, 0, 5, 5)), ("dog", (9, 0, 5, 5))]
    }


def test_lines_and_points_are_left_out_with_a_note():
    line = element("polyline", label="lane", points="0,0;9,9")
    assert (
        "1 shape ('polyline')" in read(cvat({"a": [line, cvat_box("cat", (1, 2, 3, 4))]})).notes[0]
    )
    with pytest.raises(dm.InputError, match="no boxes, polygons or masks"):
        read(cvat({"a": [line]}))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (cvat({"a": [cvat_box("cat", (1, 2, 3, 4), rotation="left")]}), "line 3: the rotation"),
        (cvat({"a": [cvat_box("cat", (9, 2, -3, 4))]}), r"\[9.0, 2.0, 6.0, 6.0\]"),
        ({"annotations.xml": "<annotations><track/></annotations>"}, "CVAT for video"),
        (
            labelme({"a": [labelme_box("cat", (1, 2, 3, 4), shape_type="rotation")]}),
            "shape 0: .*Give 4 or more",
        ),
        (
            studio({"a": [studio_box("cat", (1, 2, 3, 4), rotation="left")]}),
            "entry 0: the rotation",
        ),
        (studio({"a": [region("brushlabels", brushlabels=["cat"], rle=[0])]}), "Export COCO"),
        (
            studio({"a": [region("newlabels", newlabels=["cat"], x=1)]}),
            "'newlabels', which is not read",
        ),
        (studio({"a": [region("rectangle", x=1, y=1, width=1, height=1)]}), r"the labels \[\]"),
    ],
)
def test_refusals(files, message):
    with pytest.raises(dm.InputError, match=message):
        read(files)


def test_a_subset_of_a_cvat_project():
    images = (
        element("image", cvat_box("cat", (at, 2, 3, 4)), name="a.jpg", width=9, height=9, subset=s)
        for at, s in enumerate(["Train", "Test"])
    )
    files = {"annotations.xml": f"<annotations>{''.join(images)}</annotations>"}
    assert scene_of(read(files, split="test")) == {"a": [("cat", (1, 2, 3, 4))]}
    assert (len(read(files).images), "`split`" in read(files).notes[0]) == (2, True)


def test_a_photo_without_labelmes_json_is_background():
    files = labelme({"a": [labelme_box("cat", (1, 2, 3, 4))]})
    assert read(files | {"a.jpg": SIZE, "b.jpg": SIZE, "other.json": "{}"}).images.keys == (
        "a",
        "b",
    )


def test_label_studios_tasks():
    one, other = ({"result": [studio_box(name, (2, 2, 4, 4))]} for name in ("cat", "dog"))
    outline = region("rectangle", x=1, y=2, width=2, height=4) | {"id": "r"}
    split = {"result": [outline, outline | {"type": "labels", "value": {"labels": ["cat"]}}]}
    truth = dm.read_truth(
        [
            task("marked", other, one | {"ground_truth": True}),
            task("agreed", one, one),
            task("split", split),
            task("background", {"result": []}),
            task("skipped", {"result": [], "was_cancelled": True}),
            task("unopened"),
        ]
    )
    assert scene_of(truth) == {
        key: [("cat", (2, 2, 4, 4))] for key in ("agreed", "marked", "split")
    }
    assert (len(truth.images), "2 tasks" in truth.notes[0]) == (4, True)
    with pytest.raises(dm.InputError, match="2 different annotations"):
        dm.read_truth([task("a", one, other)])


@pytest.mark.parametrize(
    "link",
    [
        "/data/upload/3/8a1b2c3d-a%20b.jpg",
        "/data/local-files/?d=photos%2Fa%20b.jpg",
        "https://user:secret@photos.example/set/a%20b.jpg?token=secret",
    ],
)
def test_label_studios_links_name_the_photo_and_keep_no_secret(tmp_path, link):
    tasks = [
        task("", {"result": [studio_box("cat", (80, 30, 40, 40))]}) | {"data": {"photo": link}}
    ]
    truth = dm.read_truth(tasks, class_names=["cat"])
    assert [image.name for image in truth.images] == ["a b.jpg"]
    for name in ("a b", "8a1b2c3d-a b"):
        found = write(tmp_path / name, {"labels/" + name + ".txt": "0 .5 .5 .2 .4 .9"})
        assert dm.evaluate(truth, found).summary["mAP"] == pytest.approx(1)
