import contextlib
import pickle

import pytest
from hypothesis import given
from PIL import Image

import mlflow_detmetrics as dm
from mlflow_detmetrics.shapes import POSES
from tests.support.label_files import (
    NAMES,
    SIZE,
    coco_truth,
    odd_text,
    scene_of,
    scenes,
    scratch,
    write,
)

BOX = "0 .5 .5 .2 .4"
CAT = {"a": [("cat", (80, 30, 40, 40))]}


def files_of(scene, folder, score=""):
    def line(name, box):
        x, y, w, h = box
        fractions = f"{(x + w / 2) / 200} {(y + h / 2) / 100} {w / 200} {h / 100}"
        return f"{NAMES.index(name)} {fractions} {score}\n"

    return {
        f"{folder}/{key}.txt": "".join(line(*row) for row in rows) for key, rows in scene.items()
    }


def data_set(folder, labels, yaml="names: [cat, dog]"):
    files = {"data.yaml": f"val: images\n{yaml}"}
    for key, text in labels.items():
        files |= {f"images/{key}.jpg": SIZE, f"labels/{key}.txt": text}
    return write(folder, files) / "data.yaml"


@given(scenes.map(lambda scene: {key: [*dict.fromkeys(rows)] for key, rows in scene.items()}))
def test_round_trip(scene):
    photos = {f"images/{key}.png": SIZE for key in scene}
    with scratch(photos | files_of(scene, "labels") | files_of(scene, "run/labels", 0.9)) as folder:
        truth = dm.read_truth(folder / "labels", class_names=NAMES)
        found = dm.read_predictions(folder / "run", coco_truth(scene), format="yolo")
    assert scene_of(truth) == scene_of(found) == scene
    assert truth.fingerprint == coco_truth(scene).fingerprint


@given(odd_text)
def test_anything_is_read_or_refused(content):
    with scratch(
        {"a.txt": content, "a.png": SIZE, "other.yaml": b"val: .\nnames: " + content}
    ) as folder:
        for source in (folder, folder / "other.yaml"):
            with contextlib.suppress(dm.InputError):
                assert len(dm.read_truth(source, format="yolo").images) == 1
        with contextlib.suppress(dm.InputError):
            assert len(dm.read_predictions(folder, coco_truth(CAT), format="yolo")) <= 3


@pytest.mark.parametrize(
    ("yaml", "photos"),
    [
        ("path: set\nval: images/val\nnames:\n  0: cat\n  1: no", "set/images/val"),
        ("path: ../datasets/moved\nval: images/val\nnames: [cat, no]\ntest:", "images/val"),
        (
            "train: ../train/images\nval: ../valid/images\nnc: 2\nnames: ['cat', 'no']",
            "valid/images",
        ),
        ("val: [images/day, images\\day]\nnames: [cat, no]", "images/day/deep"),
        ("val: val.txt\nnames: [cat, no]\ndownload: |\n  exit()", "images/val"),
    ],
)
def test_layouts(tmp_path, yaml, photos):
    files = {
        "data.yaml": yaml,
        "val.txt": f"./{photos}/a.JPG\r\n\r\n{tmp_path}/{photos}/background.png\r\n",
        f"{photos}/a.JPG": SIZE,
        f"{photos}/background.png": SIZE,
        f"{photos}/._a.JPG": b"\0",
        f"{photos.replace('images', 'labels')}/a.txt": BOX,
    }
    for source in (write(tmp_path, files), tmp_path / "data.yaml"):
        truth = dm.read_truth(source)
        assert scene_of(truth) == CAT
        assert (truth.images.keys, truth.classes.labels) == (("a", "background"), ("cat", "no"))


@pytest.mark.parametrize("names", ["labels/classes.txt", "classes.txt", "labels/coco.names"])
def test_a_labels_folder_finds_its_names_and_photos(tmp_path, names):
    write(tmp_path, {"labels/a.TXT": f"\ufeff{BOX}\r\n\r\n", "images/a.jpg": SIZE, names: "cat\n"})
    assert scene_of(dm.read_truth(tmp_path / "labels")) == CAT


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_sizes_respect_exif_rotation(tmp_path, suffix):
    exif = Image.Exif()
    exif[274] = 6
    Image.new("L", SIZE[::-1]).save(tmp_path / f"a.{suffix}", exif=exif)
    assert scene_of(dm.read_truth(write(tmp_path, {"a.txt": BOX}), class_names=["cat"])) == CAT


@pytest.mark.parametrize("block", [b"not a header", b"II*\0"])
def test_a_photo_with_damaged_exif_is_upright(tmp_path, block):
    Image.new("L", SIZE).save(tmp_path / "a.jpg", dpi=(72, 72), exif=b"Exif\0\0" + block)
    assert scene_of(dm.read_truth(write(tmp_path, {"a.txt": BOX}), class_names=["cat"])) == CAT


@pytest.mark.parametrize(
    ("line", "yaml", "options"),
    [
        ("0 .4 .3 .6 .3 .5 .7", "", {"iou_type": "segm"}),
        (f"{BOX} .5 .5 2 0 0 0", "kpt_shape: [2, 3]", {"iou_type": "keypoints"}),
        (f"{BOX} .5 .5 2 0 0 0", "", {"iou_type": "keypoints"}),
        (f"{BOX} .5 .5 .4 .4", "kpt_shape: [2, 2]", {"iou_type": "keypoints"}),
    ],
)
def test_polygons_and_poses(tmp_path, line, yaml, options):
    truth = dm.read_truth(data_set(tmp_path, {"a": line}, f"names: [cat]\n{yaml}"))
    truth = pickle.loads(pickle.dumps(truth))
    if options["iou_type"] == "keypoints":
        options = {**options, "keypoint_sigmas": [0.1, 0.1]}
        assert POSES.of(truth).points[0, 0, :2].tolist() == [100, 50]
    assert scene_of(truth) == CAT
    found = write(tmp_path / "run", {"labels/a.txt": f"{line} .9"})
    assert dm.evaluate(truth, found, **options).summary["mAP"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("line", "yaml", "message"),
    [
        ("0 .5 .1 .6 .3 .5", "", "a.txt, line 1 .*rotated box is four corners"),
        (f"{BOX} 0.7", "", "neither a box nor a polygon"),
        ("0 50 50 20 20", "", "fractions of the photo's size"),
        ("0.5 .5 .5 .2 .2", "", "a whole number"),
        ("0 .5 .5 -.2 .2", "", "size is negative"),
        (BOX, "kpt_shape: [17, 3]", "55 numbers"),
        (BOX, "nc: 3\nnames: [cat]", "`nc` is 3"),
        (BOX, "nc: 1000001", "limit is 1,000,000 classes"),
        (BOX, f"a: &a {'x' * 3000}\nnames: [{'*a, ' * 1000}]", "aliases repeat more than 2 MiB"),
        (BOX, "a: " + "[" * 1000, "deeper than the limit of 32"),
        (
            BOX,
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(99))
            + "names: *a99",
            "no lists inside",
        ),
    ],
    ids=lambda value: value[:20],
)
def test_refusals(tmp_path, line, yaml, message):
    with pytest.raises(dm.InputError, match=message):
        dm.read_truth(data_set(tmp_path, {"a": line}, yaml))


def test_two_photos_of_one_stem_are_refused(tmp_path):
    write(tmp_path, {"images/a.png": SIZE})
    with pytest.raises(dm.InputError, match=r"images/a\.jpg and images/a\.png share the name"):
        dm.read_truth(data_set(tmp_path, {"a": BOX}))


@pytest.mark.parametrize(
    ("line", "message"), [(BOX, "save_conf=True"), (f"{BOX} .3", "first or last")]
)
def test_doubtful_predictions_are_refused(tmp_path, line, message):
    with pytest.raises(dm.InputError, match=message):
        dm.read_predictions(write(tmp_path, {"a.txt": line}), coco_truth(CAT))


def result_row(image, category, **more):
    return {
        "image_id": image,
        "category_id": category,
        "bbox": [80, 30, 40, 40],
        "score": 1,
        **more,
    }


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("names", ["names: [a, b]", "names: [a, b, c]", ""])
def test_ultralytics_results_take_the_numbering_that_fits(tmp_path, first, names):
    truth = data_set(tmp_path, {"007": "1" + BOX[1:], "x.rf.1": "1" + BOX[1:]}, names)
    result = dm.evaluate(truth, [result_row(image, 1 + first) for image in (7, "x.rf.1")])
    assert result.summary["mAP"] == pytest.approx(1)
    assert f"counted from {first}" in result.notes[0]


def test_a_file_name_outranks_an_id_that_is_a_stem():
    truth = coco_truth({"7": CAT["a"], "6": []})
    found = dm.read_predictions([result_row(7, 0, file_name="7.jpg")], truth)
    assert scene_of(found) == {"7": CAT["a"]}


def test_stems_that_are_one_number_are_refused(tmp_path):
    with pytest.raises(dm.InputError, match="'007' and '7', which Ultralytics gives one id"):
        dm.evaluate(data_set(tmp_path, {"007": BOX, "7": BOX}), [result_row(7, 1)])


def test_rotated_results_are_refused_by_name():
    row = {"image_id": 6, "category_id": 1, "score": 1, "rbox": [5, 5, 2, 2, 0.3]}
    with pytest.raises(dm.InputError, match="Rotated boxes"):
        dm.evaluate(coco_truth(CAT), [row])


def test_a_labels_folder_has_the_subfolders_of_its_photos(tmp_path):
    files = {"images/a.jpg": SIZE, "images/night/b.jpg": SIZE}
    write(tmp_path, files | {"labels/a.txt": BOX, "labels/night/b.txt": BOX})
    truth = dm.read_truth(tmp_path / "labels", class_names=["cat"])
    assert scene_of(truth) == {"a": CAT["a"], "b": CAT["a"]}


@pytest.mark.parametrize("layout", ["test/{}", "{}/test"])
def test_another_split_is_read_by_its_labels_folder(tmp_path, layout):
    images, labels = layout.format("images"), layout.format("labels")
    write(tmp_path, {f"{images}/a.jpg": SIZE, f"{labels}/a.txt": BOX})
    write(tmp_path, {"data.yaml": "val: elsewhere\nnames: [cat]"})
    assert scene_of(dm.read_truth(tmp_path / labels)) == CAT


@pytest.mark.parametrize("listing", ["images\\._a.jpg\nimages\\a.jpg", "data/images/a.jpg"])
def test_listings_from_windows_and_cvat(tmp_path, listing):
    data_set(tmp_path, {"a": BOX})
    files = {"data.yaml": "val: val.txt\nnames: [cat]", "val.txt": listing, "images/._a.jpg": b"\0"}
    assert scene_of(dm.read_truth(write(tmp_path, files))) == CAT


def test_json_never_passes_for_a_list_of_names(tmp_path):
    names = write(tmp_path, {"notes.json": '{\n"0": "cat"\n}'}) / "notes.json"
    with pytest.raises(dm.InputError, match=r"notes\.json is JSON.*one name a line"):
        dm.read_truth(data_set(tmp_path, {"a": BOX}), class_names=names)


def test_names_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"~old/a.txt": BOX, "~photos/a.jpg": SIZE, "~names": "cat"}))
    assert scene_of(dm.read_truth("~old", photos="~photos", class_names="~names")) == CAT


@pytest.mark.parametrize("source", ["run", "run/labels"])
def test_a_run_that_detected_nothing_is_noted(tmp_path, source):
    (tmp_path / "run/labels").mkdir(parents=True)
    found = dm.read_predictions(tmp_path / source, coco_truth(CAT))
    assert found.notes == ("The folder labels is empty: nothing was detected.",)
