"""Data sets on disk: subfolders, splits, background photos, and roots given in place of labels."""

import json

import pytest
from click.testing import CliRunner
from hypothesis import example, given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.report.thumbnails import Thumbnails
from tests.support.batches import scored, seen
from tests.support.label_files import SIZE, box_at, coco_of, scratch, voc_xml, write, yolo_line

PATHS = ["1", "2", "east/1", "west/1", "west/2", "west/night/1"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def every_format(places):
    """A car at `places[path]` on each image, as three truths and as predictions."""
    files = {"set/data.yaml": "val: images\nnames: [car]"}
    coco = coco_of({0: "car"}, [0], [f"{path}.png" for path in places])
    for (path, place), row in zip(places.items(), coco["annotations"], strict=True):
        row["bbox"] = box_at(place)
        files |= {
            f"set/images/{path}.png": SIZE,
            f"set/labels/{path}.txt": yolo_line(0, place),
            f"voc/JPEGImages/{path}.png": SIZE,
            f"voc/Annotations/{path}.xml": voc_xml(("car", place)),
            f"run/labels/{path}.txt": yolo_line(0, place, 0.9),
        }
    return files | {"coco.json": json.dumps(coco)}


@settings(max_examples=30)
@example({"west/1": 0, "west/2": 0, "west/night/1": 0})
@given(st.dictionaries(st.sampled_from(PATHS), st.integers(0, 3), min_size=1))
def test_file_names_may_repeat_in_subfolders(places):
    with scratch(every_format(places)) as root:
        sources = "set/data.yaml", "set/labels", "voc", "coco.json"
        truths = [dm.read_truth(root / source, class_names=["car"]) for source in sources]
        batches = [seen([0], [at], file_name=f"/photos/{path}.jpg") for path, at in places.items()]
        for truth in truths:
            assert dm.evaluate(truth, root / "run/labels").summary["mAP"] == pytest.approx(1)
            assert scored(batches, truth=truth).summary["mAP"] == pytest.approx(1)
        assert len({truth.fingerprint for truth in truths[:3]}) == 1
        assert all(Thumbnails(truths[0].photos).of(image) for image in truths[0].images)


@pytest.mark.parametrize(
    ("truth", "found", "message"),
    [
        (["east/1", "west/1"], ["1"], "could be any"),
        (["1", "west/1"], ["1"], "could be any"),
        (["east/1", "west/1", "east/2"], ["west/2"], "no such image"),
        (["1"], ["new/1", "old/1"], "both about"),
    ],
)
def test_a_name_is_never_given_to_its_namesake(folder, truth, found, message):
    write(folder, every_format(dict.fromkeys(truth, 0)))
    write(folder, {f"other/labels/{path}.txt": yolo_line(0, 0, 0.9) for path in found})
    rows = [
        {"image_id": 1, "category_id": 0, "bbox": box_at(0), "score": 1, "file_name": f"{p}.png"}
        for p in found
    ]
    for predictions in ("other/labels", rows):
        with pytest.raises(dm.InputError, match=message):
            dm.evaluate("set/data.yaml", predictions)


@pytest.mark.parametrize(
    ("labels", "photos", "options"),
    [
        ("set", "set", {}),
        ("set/Annotations", "set/JPEGImages", {}),
        ("set", "raw", {"photos": "raw"}),
    ],
)
def test_a_voc_photo_without_xml_is_background(folder, labels, photos, options):
    files = {
        f"{labels}/a.xml": voc_xml(("car", 0)),
        f"{photos}/a.png": SIZE,
        f"{photos}/b.png": SIZE,
    }
    write(
        folder, files | {"labels/a.txt": yolo_line(0, 0, 0.8), "labels/b.txt": yolo_line(0, 1, 0.9)}
    )
    truth = dm.read_truth("set", class_names=["car"], **options)
    assert dm.evaluate(truth, "labels").summary["mAP"] == pytest.approx(0.5)


def test_a_photo_that_some_xml_is_about_is_no_background(folder):
    renamed = voc_xml(("car", 0), extra="<filename>old.png</filename>")
    write(folder, {"a.xml": renamed, "old.png": SIZE, "b.png.xml": voc_xml(), "b.png": SIZE})
    assert dm.read_truth(folder).images.keys == ("a", "b")


def test_a_voc_split_has_only_its_own_background(folder):
    files = {f"JPEGImages/{key}.png": SIZE for key in "abc"} | {"Annotations/a.xml": voc_xml()}
    write(folder, files | {"ImageSets/Main/test.txt": "a\nb", "ImageSets/Main/train.txt": "c"})
    assert dm.read_truth(folder, split="test").images.keys == ("a", "b")
    with pytest.raises(dm.InputError, match=r"no such list.*'test', 'train'"):
        dm.read_truth(folder, split="val")


@pytest.mark.parametrize("stated", [(100, 200), (400, 200), (0, 0), (1, 1)])
def test_the_photo_knows_its_size_better_than_the_xml(folder, stated):
    write(folder, {"set/a.xml": voc_xml(("car", 3), size=stated), "set/a.png": SIZE})
    write(folder, {"labels/a.txt": yolo_line(0, 3, 0.9)})
    truth = dm.read_truth("set", class_names=["car"])
    assert dm.evaluate(truth, "labels").summary["mAP"] == pytest.approx(1)


@pytest.mark.parametrize("photo", [(100, 50), b"damaged"])
def test_the_xml_stands_if_photos_were_shrunk_or_cannot_be_read(folder, photo):
    top_left = voc_xml(("car", 0)).replace(">60<", ">30<")
    write(folder, {"a.xml": voc_xml(("car", 3)), "b.xml": top_left, "a.png": photo, "b.png": photo})
    assert {(image.width, image.height) for image in dm.read_truth(folder).images} == {SIZE}


def test_photos_give_a_coco_file_the_sizes_that_it_lacks(folder):
    write(folder, {"photos/a.png": SIZE, "labels/a.txt": yolo_line(0, 0, 0.9)})
    truth = coco_of({0: "car"}, [0]) | {"images": [{"id": 1, "file_name": "a.png"}]}
    with pytest.raises(dm.InputError, match="`photos`"):
        dm.evaluate(truth, "labels")
    assert dm.evaluate(dm.read_truth(truth, photos="photos"), "labels").summary["mAP"] == 1


@pytest.mark.parametrize("source", [".", "data.yaml"])
def test_any_split_of_a_data_yaml(folder, source):
    splits = {"train": "a", "test": "b", "night": "c"}
    for split, key in splits.items():
        write(
            folder,
            {f"{split}/images/{key}.png": SIZE, f"{split}/labels/{key}.txt": yolo_line(0, 0)},
        )
    write(folder, {"data.yaml": "".join(f"{split}: {split}/images\n" for split in splits)})
    assert {s: dm.read_truth(source, split=s).images.keys[0] for s in splits} == splits
    with pytest.raises(dm.InputError, match=r"no split 'val'.*`split`.*'test', 'train'"):
        dm.read_truth(source)


def test_a_split_is_never_passed_over():
    with pytest.raises(dm.InputError, match="no splits to choose from"):
        dm.read_truth(coco_of({0: "car"}, [0]), split="test")


@pytest.mark.parametrize(
    ("files", "meant"),
    [
        (["annotations/train.json", "annotations/val.json"], "annotations/val.json"),
        (
            ["train/_annotations.coco.json", "valid/_annotations.coco.json"],
            "valid/_annotations.coco.json",
        ),
        (["labels/train/b.txt", "labels/val/a.txt", "images/val/a.png"], "labels/val"),
        (["train/b.xml", "valid/a.xml"], "valid"),
        (["train.txt", "obj_train_data/a.txt", "obj_train_data/a.png"], "obj_train_data"),
        (["2012/Annotations/a.xml", "2012/ImageSets/val.txt"], "2012/Annotations"),
        (["export/data.yaml", "LICENSE.txt"], "export/data.yaml"),
    ],
)
def test_a_root_is_answered_with_what_to_give(folder, files, meant):
    contents = {
        "json": json.dumps(coco_of({0: "car"}, [0])),
        "xml": voc_xml(("car", 0)),
        "png": SIZE,
    }
    contents |= {"txt": yolo_line(0, 0), "yaml": "val: ."}
    write(folder / "root", {name: contents[name.rpartition(".")[2]] for name in files})
    write(folder / "root", {name: "a.png" for name in files if "/" not in name or "Sets" in name})
    with pytest.raises(dm.InputError, match=f"labels: 'root/{meant}'"):
        dm.read_truth("root")
    if not meant.endswith("yaml"):
        assert len(dm.read_truth(f"root/{meant}")) == 1


def test_a_bad_line_is_named_when_the_root_is_given(folder):
    write(folder, {"images/a.png": SIZE, "labels/a.txt": "0 0,5 0,5 0,2 0,2"})
    with pytest.raises(dm.InputError, match=r"a\.txt, line 1: '0,5'"):
        dm.read_truth(folder)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"image": "a.png", "annotations": [{"label": "a", "coordinates": {}}]}], "Create ML"),
        ([{"image": "a.png", "annotation_id": 1, "label": []}], "JSON-MIN"),
        ({"a.png1": {"regions": [{"shape_attributes": {}}]}}, "VGG Image Annotator"),
        ([{"picture": "a.png", "things": []}], "not read, with the keys 'picture', 'things'"),
    ],
)
def test_a_format_that_is_not_read_is_named_as_such(folder, content, message):
    write(folder, {"other.json": json.dumps(content)})
    with pytest.raises(dm.InputError, match=message):
        dm.read_truth("other.json")
    with pytest.raises(dm.InputError, match=message):
        dm.read_predictions("other.json", coco_of({}, []))


@pytest.mark.parametrize(
    "report", ["coco.json", "link.html", "run/labels/1.txt", "names.txt", "set/images/1.png"]
)
def test_a_report_overwrites_no_input(folder, report):
    write(folder, every_format({"1": 0}) | {"names.txt": "car"})
    (folder / "link.html").symlink_to("coco.json")
    before = (folder / report).read_bytes()
    command = "eval coco.json run/labels --class-map names.txt --no-log --report"
    assert CliRunner().invoke(main, [*command.split(), report]).exit_code == 2
    with pytest.raises(dm.InputError, match="would overwrite"):
        dm.write_report(dm.evaluate("coco.json", "run/labels"), report)
    assert (folder / report).read_bytes() == before


def test_the_xml_stands_if_photos_were_enlarged(folder):
    for key in "abc":
        write(folder, {f"{key}.xml": voc_xml(("car", 3)), f"{key}.png": (400, 200)})
    assert {(image.width, image.height) for image in dm.read_truth(folder).images} == {SIZE}


def test_copies_of_photos_are_no_background(folder):
    labelled = voc_xml(extra="<filename>a.jpg</filename>")
    write(folder, {"a.xml": labelled, "a.jpg": SIZE, "a.png": SIZE, "drawn/a.jpg": SIZE})
    assert dm.read_truth(folder).images.keys == ("a",)


def test_one_folder_that_is_named_like_a_split_is_a_subfolder(folder):
    write(folder, {"bus/a.xml": voc_xml(), "train/b.xml": voc_xml()})
    assert dm.read_truth(folder).images.keys == ("a", "b")


@pytest.mark.parametrize("name", ["train/a.png", "other.png"])
def test_a_row_of_another_file_is_not_joined_by_its_id(name):
    row = {"image_id": 1, "category_id": 0, "bbox": box_at(0), "score": 1, "file_name": name}
    with pytest.raises(dm.InputError, match="no such image"):
        dm.evaluate(coco_of({0: "car"}, [0], ["val/a.png"]), [row])


def test_predictions_of_some_split_are_not_taken_for_the_truths(folder):
    write(folder, {"run/labels/train/a.txt": yolo_line(0, 0, 0.9)})
    with pytest.raises(dm.InputError, match="run/labels/train"):
        dm.evaluate(coco_of({0: "car"}, [0]), "run")


def test_an_empty_label_file_is_not_overwritten(folder):
    result = dm.evaluate(coco_of({0: "car"}, [0]), [])
    with pytest.raises(dm.InputError, match="would overwrite"):
        dm.write_report(result, write(folder, {"a.txt": ""}) / "a.txt")


def test_a_photo_that_is_listed_under_two_spellings_is_one_image(folder):
    write(folder, every_format({"a": 0, "b": 1}))
    listing = "images/a.png\n../set/images/a.png\nimages/b.png"
    write(folder / "set", {"val.txt": listing, "data.yaml": "val: val.txt\nnames: [car]"})
    result = dm.evaluate("set/data.yaml", "run/labels")
    assert (len(result.truth), result.summary["mAP"]) == (2, pytest.approx(1))
