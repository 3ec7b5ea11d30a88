"""One rotated box, as each tool spells it."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.shapes import ROTATED
from tests.support.label_files import SIZE, odd_text, scratch, write
from tests.support.rotated import corners, overlap

DEGREES = 30
BOX = [100, 50, 60, 20, math.radians(DEGREES)]
CORNERS = corners(*BOX)
FLAT = CORNERS.ravel().tolist()
WORDS, FRACTIONS = (" ".join(map(str, each.ravel())) for each in (CORNERS, CORNERS / SIZE))
CROSSED = CORNERS[[0, 2, 1, 3]]
ROW = {"image_id": 7, "category_id": 0}


def coco(**fields):
    image = {"id": 7, "file_name": "a.png", "width": SIZE[0], "height": SIZE[1]}
    classes = [{"id": 0, "name": "small vehicle"}]
    return {"images": [image], "categories": classes, "annotations": [ROW | fields]}


def tags(**values):
    return "".join(f"<{tag}>{value}</{tag}>" for tag, value in values.items())


def voc(**parts):
    return {"a.xml": f"<annotation><object>{tags(name='car', **parts)}</object></annotation>"}


def cvat(shape):
    image = f'<image name="a.png" width="200" height="100">{shape}</image>'
    return {"annotations.xml": f"<annotations>{image}</annotations>"}


def label_studio():
    """It turns about the first corner, and measures in percent."""
    (x, y), (width, height) = min(CORNERS, key=lambda p: p[1]) / SIZE * 100, (30, 20)
    value = {"x": x, "y": y, "width": width, "height": height, "rotation": DEGREES}
    region = {"type": "rectanglelabels", "original_width": 200, "original_height": 100}
    result = [region | {"value": value | {"rectanglelabels": ["car"]}}]
    return [{"data": {"image": "a.png"}, "annotations": [{"result": result}]}]


ROLABELIMG = tags(cx=100, cy=50, w=60, h=20, angle=BOX[4])
TRUTHS = {
    "hotcoco": coco(obb=BOX),
    "Ultralytics": coco(rbox=BOX),
    "corners": coco(obb=FLAT),
    "detectron2": coco(bbox=[*BOX[:4], -DEGREES], bbox_mode=4),
    "CVAT's COCO": coco(bbox=[70, 40, 60, 20], segmentation=[], attributes={"rotation": DEGREES}),
    "Label Studio": label_studio(),
}
FOLDERS = {
    "COCO file": {"a.json": json.dumps(TRUTHS["hotcoco"])},
    "YOLO": {"images/a.png": SIZE, "labels/a.txt": f"0 {FRACTIONS}"},
    "DOTA": {"images/a.png": SIZE, "labelTxt/a.txt": f"imagesource:x\ngsd:null\n{WORDS} car 0"},
    "bare DOTA": {"a.txt": f"\ufeff{WORDS} car\r\n\r\n", "b.txt": ""},
    "DOTA 1.5, numbered": {"images/a.png": SIZE, "labelTxt-v1.5/a.txt": f"{WORDS} 737"},
    "roLabelImg": voc(type="robndbox", robndbox=ROLABELIMG),
    "CVAT": cvat('<box label="car" xtl="70" ytl="40" xbr="130" ybr="60" rotation="30"/>'),
    "CVAT's VOC": voc(
        bndbox=tags(xmin=70, ymin=40, xmax=130, ymax=60),
        attributes=tags(attribute=tags(name="rotation", value=DEGREES)),
    ),
    "labelme": {
        "b.json": json.dumps(
            {"shapes": [{"label": "car", "points": CORNERS.tolist(), "shape_type": "rotation"}]}
        )
    },
}


def assert_is_the_box(instances):
    (shape,) = ROTATED.of(instances).corners.T
    assert overlap(shape, CORNERS) == pytest.approx(1, abs=1e-5)
    ends = [*CORNERS.min(axis=0), *np.ptp(CORNERS, axis=0)]
    assert instances.boxes.ravel() == pytest.approx(ends, abs=1e-3)


@pytest.mark.parametrize("name", [*TRUTHS, *FOLDERS])
def test_each_truth_is_the_same_box_and_no_upright_one(name, tmp_path):
    source = TRUTHS.get(name) or write(tmp_path, FOLDERS[name])
    truth = dm.read_truth(tmp_path / "a.json" if name == "COCO file" else source)
    assert_is_the_box(truth)
    with pytest.raises(dm.InputError, match=r"Rotated boxes.*iou_type='obb'"):
        dm.evaluate(truth, [])


@pytest.mark.parametrize(
    ("source", "box_format"),
    [
        ([ROW | {"obb": BOX, "score": 1}], None),
        ([ROW | {"obb": np.array(BOX), "score": 1}], None),
        ([ROW | {"rbox": BOX, "poly": FLAT, "score": 1}], "cxcywh_deg_ccw"),
        ([ROW | {"obb": [*BOX[:4], DEGREES], "score": 1}], "cxcywh_deg_cw"),
        ([ROW | {"bbox": [*BOX[:4], -DEGREES], "score": 1}], "cxcywh_deg_ccw"),
        (pd.DataFrame([ROW | {"obb": BOX, "score": 1}]), None),
        (np.array([[7, *BOX[:4], -BOX[4], 1, 0]]), "cxcywh_rad_ccw"),
        ([np.empty((0, 11)), np.array([[7, *FLAT, 1, 0]])], None),
        ({"labels/a.txt": f"0 {FRACTIONS} 0.9"}, None),
        ({"Task1_small-vehicle.txt": f"a 0.9 {WORDS}", "Task1_ship.txt": ""}, None),
        ({"Task1_small vehicle.txt": f"7 0.9 {WORDS}"}, None),
    ],
)
def test_predictions(source, box_format, tmp_path):
    source = write(tmp_path, source) if isinstance(source, dict) else source
    found = dm.read_predictions(
        source, truth := dm.read_truth(coco(obb=BOX)), box_format=box_format
    )
    assert_is_the_box(found)
    result = dm.evaluate(truth, found, iou_type="obb")
    assert (result.summary["mAP"], result.notes) == (pytest.approx(1), [])
    with pytest.raises(dm.InputError, match="iou_type='obb'"):
        dm.evaluate(coco(bbox=[70, 40, 60, 20]), source if box_format is None else found)


def test_rows_that_also_have_an_upright_box_can_be_scored_by_either():
    truth, found = coco(obb=BOX, bbox=[0, 0, 9, 9]), [ROW | {"bbox": [0, 0, 9, 9], "score": 1}]
    assert dm.evaluate(truth, found).summary["mAP"] == pytest.approx(1)
    with pytest.raises(dm.InputError, match="needs rotated boxes, and there are none"):
        dm.evaluate(truth, found, iou_type="obb")


def test_polygons_of_four_corners_are_rotated_boxes_on_request(tmp_path):
    found = [ROW | {"obb": BOX, "score": 1}]
    for fields in (
        {},
        {"bbox": [0, 0, 9, 9]},
        {"bbox": [0, 0, 9, 9], "attributes": {"rotation": 0}},
    ):
        closed = coco(segmentation=[FLAT + FLAT[:2]], **fields)
        assert dm.evaluate(closed, found, iou_type="obb").summary["mAP"] == pytest.approx(1)
        assert dm.evaluate(closed, []).summary["mAP"] == 0
    with pytest.raises(dm.InputError, match=r"entry 0 .* not a polygon of four corners"):
        dm.evaluate(coco(bbox=[0, 0, 9, 9], segmentation=[FLAT[:6]]), found, iou_type="obb")
    kite = write(tmp_path, {"images/a.png": SIZE, "labels/a.txt": "0 .1 .5 .3 .2 .9 .5 .3 .8"})
    assert dm.evaluate(kite, [], iou_type="obb").notes == []
    assert "pass iou_type='obb'" in dm.evaluate(kite, []).notes[0]


def test_dota_has_difficult_objects_and_photos_without_any(tmp_path):
    lines = "".join(f"{WORDS} storage tank {flag}\n" for flag in "012")
    write(tmp_path, {"labelTxt/P1.0.txt": lines, "images/P1.0.png": SIZE, "images/P2.png": SIZE})
    for source in (tmp_path, tmp_path / "labelTxt"):
        truth = dm.read_truth(source)
        assert truth.difficult.tolist() == [False, True, True]
        assert [(each.name, each.width) for each in truth.images] == [
            ("P1.0.png", 200),
            ("P2.png", 200),
        ]
        assert (truth.classes.labels[0], truth.photos) == ("storage tank", tmp_path / "images")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (coco(obb=CROSSED.tolist()), "entry 0 .*sides cross"),
        (coco(obb=[*BOX[:4], math.nan]), "entry 0 .*must be finite"),
        (coco(obb=[100, 50, -60, 20, 0]), "entry 0 .*cannot be negative"),
        (coco(obb=[*BOX[:4], 45]), "angles of up to 45, where radians"),
        (coco(obb=BOX[:4]), r"entry 0 .*`obb` is \[100"),
        (coco(bbox=BOX), "names the angle's unit and its direction"),
        (coco(bbox=FLAT, bbox_mode=4), "length 5"),
        ({"a.txt": f"gsd:1\n{' '.join(map(str, CROSSED.ravel()))} car 0"}, "line 2 .*sides cross"),
        ({"a.txt": f"{WORDS} car 0\ninf {WORDS.partition(' ')[2]} car"}, "line 2 .*be finite"),
        ({"a.txt": f"{WORDS} car 0\n1 2 3 4 car"}, "line 2 .*a line is x1"),
        ({"a.txt": f"{WORDS} car 0.93"}, "line 1 .*a line is x1"),
        ({"a.txt": f"{WORDS} car 0\n{WORDS} 0"}, "line 2 .*class seems to be missing"),
        ({"Task1_car.txt": f"a 0.9 {WORDS}"}, "The truth comes first"),
        (voc(robndbox=tags(cx=1)), "has no <cy>"),
        (cvat('<polygon label="car" points="1,1;5,1;3,3"/>'), "nor a polygon of four"),
    ],
)
def test_refusals(source, message, tmp_path):
    source = source if "images" in source else write(tmp_path, source)
    with pytest.raises(dm.InputError, match=message):
        dm.evaluate(source, [], iou_type="obb")


@given(odd_text, st.sampled_from(["labelTxt/a.txt", "found/Task1_car.txt"]))
def test_odd_lines_in_dota_files_get_a_clear_error_or_a_result(text, name):
    files = {"labelTxt/a.txt": f"{WORDS} car 0\n", "found/Task1_car.txt": f"a 1 {WORDS}\n"}
    with scratch(files | {name: files[name].encode() + text}) as folder:
        try:
            outcome = dm.evaluate(folder, folder / "found", iou_type="obb")
        except dm.InputError as error:
            outcome = str(error)
    assert "txt" in outcome if isinstance(outcome, str) else outcome.summary["mAP"] > 0


def scored(found, target=None, **options):
    evaluator = dm.Evaluator(iou_type="obb", **options)
    nothing = {"obb": [], "labels": [], "scores": []}
    evaluator.update([found, nothing], [target or {"obb": [CORNERS], "labels": [0]}, nothing])
    return evaluator.compute()


@pytest.mark.parametrize(
    ("fields", "box_format"),
    [
        ({"obb": [BOX]}, "xyxy"),
        ({"obb": np.array([FLAT], np.float32)}, "xyxy"),
        ({"obb": [[*BOX[:4], DEGREES]]}, "cxcywh_deg_cw"),
        ({"boxes": [[*BOX[:4], -DEGREES]]}, "cxcywh_deg_ccw"),
        ({"boxes": [[*BOX[:4], DEGREES]], "box_format": "cxcywh_deg_cw"}, "xyxy"),
        ({"obb": [FLAT]}, "cxcywh_deg_cw"),
    ],
)
def test_batches(fields, box_format):
    found = fields | {"labels": [0], "scores": [1]}
    assert_is_the_box(scored(found, box_format=box_format).predictions)
    with pytest.raises(dm.InputError, match="Rotated boxes need iou_type='obb'"):
        dm.Evaluator(box_format=box_format).update([found], [{"boxes": [], "labels": []}])


@pytest.mark.parametrize("layout", ["XYWHR", "CXCYWHR", "XYXYXYXY"])
def test_torchvisions_boxes_are_read_as_it_converts_them(layout):
    tensors = pytest.importorskip("torchvision.tv_tensors")
    from torchvision.transforms.v2.functional import convert_bounding_box_format

    boxes = tensors.BoundingBoxes([[*BOX[:4], -30.0]], format="CXCYWHR", canvas_size=SIZE[::-1])
    boxes = convert_bounding_box_format(boxes, new_format=layout)
    for key in ("boxes", "obb"):
        assert_is_the_box(scored({key: boxes, "labels": [0], "scores": [1]}).predictions)


def test_ultralytics_results_and_supervisions_detections():
    torch, sv = pytest.importorskip("torch"), pytest.importorskip("supervision")
    results = pytest.importorskip("ultralytics.engine.results")
    photo, names = np.zeros((100, 200, 3), np.uint8), {0: "small vehicle"}
    found = results.Results(photo, "a.png", names, obb=torch.tensor([[*BOX, 0.9, 0]]))
    assert_is_the_box(dm.read_predictions([found], coco(obb=BOX)))
    with pytest.raises(dm.InputError, match="iou_type='obb'"):
        dm.evaluate(coco(bbox=[0, 0, 9, 9]), [found])
    for image in (found, sv.Detections.from_ultralytics(found)):
        evaluator = dm.Evaluator(iou_type="obb")
        evaluator.update([image], [{"obb": [BOX], "labels": [0]}])
        assert_is_the_box(evaluator.compute().predictions)


def test_training_repairs_what_files_refuse_and_leaves_the_users_arrays_alone():
    shapes = np.array([np.full((4, 2), np.inf), CROSSED, np.zeros((4, 2))])
    found = {"obb": shapes, "labels": [0, 0, 0], "scores": [0.9, 0.8, 0]}
    result = scored(found, {"obb": shapes[1:], "labels": [0, 0]})
    assert result.summary["mAP"] == pytest.approx(0.5)
    assert [note[:50] for note in result.notes] == [
        "Left out 1 padding row of the predictions, with a ",
        "Left out 1 padding row of the targets, with a nega",
        "Repaired 1 predicted rotated box (not finite or in",
        "Repaired 1 predicted rotated box whose sides cross",
        "Repaired 1 labelled rotated box whose sides cross,",
    ]
    np.testing.assert_array_equal(shapes[1], CROSSED)
    diverged = {"obb": [[1, 1, -5, 5, 0], [*BOX[:4], np.inf]], "labels": [0, 0], "scores": [1, 1]}
    assert "Repaired 2 predicted rotated boxes" in scored(diverged).notes[0]


def test_other_formats_do_not_pass_for_dota(tmp_path):
    yolo = {"images/task1_001.png": SIZE, "labels/task1_001.txt": "0 .5 .5 .2 .2"}
    write(
        tmp_path,
        yolo | {"run/labels/task1_001.txt": f"0 {FRACTIONS} 0.9", "dogs/a.txt": "GSD 1 1 5 5"},
    )
    found = dm.read_predictions(tmp_path / "run", truth := dm.read_truth(tmp_path / "labels"))
    assert (truth.format, len(found)) == ("yolo", 1)
    assert list(dm.read_truth(tmp_path / "dogs", box_format="xyxy").classes.labels) == ["GSD"]


def test_a_class_file_of_another_name_is_not_passed_over(tmp_path):
    write(tmp_path, dict.fromkeys(("Task1_car.txt", "ship.txt"), f"a 0.9 {WORDS}"))
    with pytest.raises(dm.InputError, match=r"ship\.txt names no class"):
        dm.read_predictions(tmp_path, coco(obb=BOX))


def test_one_wild_angle_is_no_sign_of_degrees_and_nan_hides_none():
    found = {"labels": [0, 0], "scores": [1, 0.5]}
    padded = {"obb": [BOX, [-1] * 5], "labels": [0, 0]}
    assert scored(found | {"obb": [BOX, [9, 9, 5, 5, 30]]}, padded).summary["mAP"] == pytest.approx(
        1
    )
    with pytest.raises(dm.InputError, match="where radians are expected"):
        scored(found | {"obb": [[*BOX[:4], 45], [np.nan] * 5]})


@pytest.mark.parametrize(
    ("factors", "note"),
    [([1, 1, 1, 1, -1], "turn the other way"), ([1e-3] * 4 + [1], "normalised")],
)
def test_a_mistake_in_the_set_up_gets_a_note(factors, note):
    boxes = np.array([[100 * at, 50, 60, 10, 0.7] for at in range(1, 9)])
    rest = {"labels": [0] * 8, "scores": [0.5] * 8}
    (found,) = scored(rest | {"obb": boxes * factors}, {"obb": boxes, "labels": [0] * 8}).notes
    assert note in found
