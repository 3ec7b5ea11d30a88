"""Which class a row is of, through files, loaded rows and batches."""

import json
import unicodedata

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from mlflow_detmetrics.inputs.joining.class_names import COCO_IDS, fitted
from tests.support.batches import aps, scored, seen
from tests.support.label_files import SIZE, box_at, coco_of, scratch, voc_xml, write, yolo_line

NUMBERS = {1: "1", 2: "10", 3: "2", 4: "20"}
PETS = coco_of({1: "cat", 2: "dog"}, [1, 2])
APART = unicodedata.normalize("NFD", "café")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def row(place, **fields):
    return {"image_id": 1, "bbox": box_at(place), "score": 0.9, **fields}


def by_file(truth, labels, class_map):
    lines = "".join(yolo_line(label, place, 0.9) for place, label in enumerate(labels))
    with scratch({"labels/a.txt": lines}) as folder:
        return dm.evaluate(
            truth, dm.read_predictions(folder / "labels", truth, class_map=class_map)
        )


def by_batch(truth, labels, class_map):
    return scored([seen(labels, range(len(labels)), image_id=1)], truth=truth, class_map=class_map)


ways_in = pytest.mark.parametrize("way_in", [by_file, by_batch])


@ways_in
@given(st.permutations(["1", "10", "2", "20"]), st.permutations(range(4)))
def test_text_in_a_class_map_is_a_name_before_it_is_an_id(way_in, names, order):
    truth = coco_of(dict(enumerate(names, 1)), [at + 1 for at in order])
    model = sorted(names)
    assert way_in(truth, [model.index(names[at]) for at in order], model).summary["mAP"] == 1


@ways_in
def test_a_number_that_names_no_class_does_not_become_an_id(way_in):
    result = way_in(coco_of(NUMBERS, [1, 3]), [0, 1], ["1", "3"])
    assert (aps(result)["1"], aps(result)["2"]) == (1, 0)
    assert way_in(coco_of(NUMBERS, [1, 3]), [0, 1], [1, 3]).summary["mAP"] == 1
    assert way_in(PETS, [0, 1], {"0": "1", "1": "dog"}).summary["mAP"] == 1


@ways_in
def test_a_class_map_can_be_a_file(way_in, folder):
    write(folder, {"names.txt": "dog\ncat\n", "data.yaml": "names: {0: dog, 1: cat}"})
    assert way_in(PETS, [1, 0], "names.txt").summary["mAP"] == 1
    assert way_in(PETS, [1, 0], folder / "data.yaml").summary["mAP"] == 1


@ways_in
def test_a_list_as_class_map_is_not_laid_over_ids_from_one(way_in):
    with pytest.raises(dm.InputError, match=r"`class_map`.*\{1: 'cat', 2: 'dog'\}"):
        way_in(PETS, [1, 2], ["cat", "dog"])


@ways_in
@pytest.mark.parametrize("filled", [0, 1])
def test_of_two_classes_with_one_name_the_empty_one_takes_nothing(way_in, filled):
    truth = coco_of({0: "crack", 1: "crack"}, [filled])
    assert way_in(truth, [0], ["crack"]).summary["mAP"] == 1
    assert dm.evaluate(truth, [row(0, category_id=0, category_name="crack")]).summary["mAP"] == 1


@ways_in
def test_ids_that_fall_on_roboflows_empty_root_are_refused(way_in):
    with pytest.raises(dm.InputError, match=r"class_map=\{0: 1\}"):
        way_in(coco_of({0: "crack", 1: "crack"}, [1]), [0], None)


@ways_in
def test_two_filled_classes_with_one_name_are_not_guessed(way_in):
    truth = coco_of({1: "crack", 2: "crack"}, [1, 2])
    with pytest.raises(dm.InputError, match="could be any"):
        way_in(truth, [0], ["crack"])
    assert way_in(truth, [0, 1], ["crack (1)", "crack (2)"]).summary["mAP"] == 1


@pytest.mark.parametrize("ids", [(2, 1), (0, 0), (7, 8), (None, None)])
def test_rows_that_name_their_class_join_by_that_name(ids):
    rows = [row(at, category_id=ids[at], category_name=n) for at, n in enumerate(["cat", "dog"])]
    assert aps(dm.evaluate(PETS, rows)) == {"cat": 1, "dog": 1}


def test_a_name_in_the_place_of_the_id():
    assert aps(dm.evaluate(PETS, [row(1, category_id="dog")])) == {"cat": 0, "dog": 1}
    with pytest.raises(dm.InputError, match=r"entry 1 .*`category_id` is missing"):
        dm.evaluate(PETS, [row(0, category_id=1), row(1)])


@pytest.mark.parametrize("pattern", ["{}", "LABEL_{}"])
def test_placeholders_are_no_names(pattern):
    rows = [row(key - 1, category_id=key, category_name=pattern.format(key)) for key in (1, 2)]
    assert dm.evaluate(PETS, rows).summary["mAP"] == 1


def test_a_name_that_the_truth_lacks_does_not_fall_back_on_its_id():
    rows = [row(0, category_id=1, category_name="cat"), row(1, category_id=2, category_name="fox")]
    result = dm.evaluate(PETS, rows)
    assert aps(result) == {"cat": 1, "dog": 0}
    assert "'fox'" in result.notes[0]


@pytest.mark.parametrize("name", ["Dog", "Hund"])
def test_another_spelling_of_a_name_is_refused_with_a_cure_that_works(name):
    truth = coco_of({1: "cat", 2: "dog"}, [1, 2], [f"{at}.png" for at in range(6)])
    names = {1: "cat", 2: name}
    rows = [
        r | {"score": 1, "category_name": names[r["category_id"]]} for r in truth["annotations"]
    ]
    with pytest.raises(
        dm.InputError, match=r"seems to be the truth's 'dog'.*\{2: 'dog', 1: 'cat'\}"
    ):
        dm.evaluate(truth, rows)
    for class_map in ({2: "dog", 1: "cat"}, {name: "dog", "cat": "cat"}):
        cured = dm.read_predictions(rows, truth, class_map=class_map)
        assert dm.evaluate(truth, cured).summary["mAP"] == 1


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("run/labels/val/classes.txt", "dog\ncat"),
        ("run/labels/obj.names", "dog\ncat"),
        ("run/dataset.yaml", "names: [dog, cat]"),
        (
            "run/labels/notes.json",
            '{"categories": [{"id": 1, "name": "cat"}, {"id": 0, "name": "dog"}]}',
        ),
    ],
)
def test_names_beside_the_predictions_win_over_their_ids(folder, file, text):
    write(folder, {file: text, "run/labels/val/a.txt": yolo_line(1, 0, 0.9) + yolo_line(0, 1, 0.9)})
    assert dm.evaluate(coco_of({0: "cat", 1: "dog"}, [0, 1]), "run/labels/val").summary["mAP"] == 1


def test_a_strangers_names_above_the_predictions_are_passed_over(folder):
    write(folder, {"data.yaml": "names: [bus, van]", "run/labels/a.txt": yolo_line(0, 0, 0.9)})
    assert dm.evaluate(coco_of({0: "cat"}, [0]), "run/labels").summary["mAP"] == 1


@pytest.mark.parametrize("source", ["export", "export/labels"])
def test_label_studios_notes_outrank_its_list(folder, source):
    notes = {"categories": [{"id": 5, "name": "car"}, {"id": 0, "name": "bus"}]}
    files = {"notes.json": json.dumps(notes), "classes.txt": "car\nbus", "images/a.png": SIZE}
    write(folder / "export", files | {"labels/a.txt": yolo_line(5, 0)})
    assert dm.evaluate(source, []).per_class["car"]["objects"] == 1


@pytest.mark.parametrize("names", [["10", "20"], ["2", "A"]])
def test_numbers_in_a_text_file_are_names_where_only_that_fits(folder, names):
    truth = coco_of({1: names[1], 2: "x", 3: names[0]}, [3, 1])
    lines = (f"{name} .9 {' '.join(map(str, box_at(at)))}\n" for at, name in enumerate(names))
    found = dm.read_predictions(write(folder, {"a.txt": "".join(lines)}), truth, box_format="xywh")
    assert dm.evaluate(truth, found).summary["mAP"] == 1


def test_numbers_that_are_both_ids_and_names_are_refused(folder):
    truth, files = coco_of(NUMBERS, [3]), {"a.txt": "2 .9 5 20 40 40"}
    with pytest.raises(dm.InputError, match=r"both ids and names.*\{2: '2'\} for names"):
        dm.read_predictions(write(folder, files), truth, box_format="xywh")
    found = dm.read_predictions(folder, truth, box_format="xywh", class_map={2: "2"})
    assert dm.evaluate(truth, found).summary["mAP"] == 1


def test_yolo_ids_do_not_pass_for_vocs_numeric_names(folder):
    lines = "".join(yolo_line(at, at, 0.9) for at in range(4))
    write(
        folder, {"labels/a.txt": lines, "same/a.xml": voc_xml(*zip("0123", range(4), strict=True))}
    )
    assert dm.evaluate("same", "labels").summary["mAP"] == 1
    write(folder, {"other/a.xml": voc_xml(*zip(NUMBERS.values(), range(4), strict=True))})
    with pytest.raises(dm.InputError, match="numbers its classes"):
        dm.evaluate("other", "labels")
    cured = dm.read_truth("other", class_names=list(NUMBERS.values()))
    assert dm.evaluate(cured, "labels").summary["mAP"] == 1


def test_a_list_is_not_laid_over_ids_from_one(folder):
    write(folder, {"images/a.png": SIZE, "labels/a.txt": yolo_line(1, 0) + yolo_line(2, 1)})
    for read in [
        lambda names: scored([seen([1, 2], [0, 1])], class_names=names),
        lambda names: scored([(seen([1, 2], [0, 1])[0], seen([1], [0])[1])], class_names=names),
        lambda names: dm.evaluate(
            dm.read_truth(coco_of({1: "a", 2: "b"}, [1, 2]), class_names=names), []
        ),
        lambda names: dm.evaluate(dm.read_truth("labels", class_names=names), []),
    ]:
        with pytest.raises(dm.InputError, match=r"`class_names`.*\{1: 'cat', 2: 'dog'\}"):
            read(["cat", "dog"])
        assert read({1: "cat", 2: "dog"}).per_class["cat"]["objects"] == 1


def test_class_names_do_not_swap_the_files_own():
    with pytest.raises(dm.InputError, match="pass them as `class_map`"):
        dm.read_truth(coco_of({0: "dog", 1: "cat"}, [0, 1]), class_names=["cat", "dog"])


@pytest.mark.parametrize(
    ("names", "labelled", "predicted", "ids"),
    [
        ("ab", {1}, {0, 1}, [0, 1]),
        ("ab", {0, 1}, {0, 1, 2}, [0, 1]),
        ("ab", {2}, set(), [1, 2]),
        ("abc", {1, 2}, {1, 3}, [1, 2, 3]),
        ("abc", {1, 3, 18}, set(), [1, 3, 18]),
        ("x" * 80, {1, 90}, set(), COCO_IDS),
        ("ab", {0, 1, 2}, set(), []),
        (["__background__", "a"], {1, 2}, set(), []),
    ],
)
def test_the_numbering_that_fits(names, labelled, predicted, ids):
    assert list(fitted(dict(enumerate(names)), labelled, predicted) or ()) == ids


def test_names_in_a_batch_win_over_its_labels():
    found = seen([0, 1], [1, 0], category_name=["dog", "cat"])[0]
    wanted = seen([0, 1], [0, 1], image_id=1)[1]
    for targets, options in [
        (wanted, {"class_names": ["cat", "dog"]}),
        (wanted | {"category_name": ["cat", "dog"]}, {}),
        (wanted, {"truth": PETS}),
    ]:
        assert aps(scored([(found, targets)], **options)) == {"cat": 1, "dog": 1}


def test_accents_make_no_second_class(folder):
    write(folder, {"a.xml": voc_xml(("café", 0), (APART, 1))})
    together = dm.evaluate(folder, [row(at, image_id="a", category_id=APART) for at in (0, 1)])
    apart = scored([seen([0, 0], [0, 1], file_name="a.png")], class_names=[APART])
    assert aps(together) == aps(apart) == {"café": 1}
    assert together.truth.fingerprint == apart.truth.fingerprint
    gate = dm.Gate("cups", at_least={f"AP/{APART}": 0.5})
    gate.check_keys(apart.protocol, apart.per_class)
    assert gate.read(apart, gate.at_least) == {f"AP/{APART}": pytest.approx(1)}


def test_a_names_file_that_the_boxes_contradict_is_refused(folder):
    truth = coco_of({0: "cat", 1: "dog"}, [0, 1], [f"{at}.png" for at in range(4)])
    lines = yolo_line(0, 0, 0.9) + yolo_line(1, 1, 0.9)
    write(folder, {f"run/labels/{at}.txt": lines for at in range(4)} | {"data.yaml": "[1]"})
    assert dm.evaluate(truth, "run/labels").summary["mAP"] == 1
    write(folder, {"data.yaml": "names: [dog, cat, bird]"})
    with pytest.raises(dm.InputError, match=r"by the truth's ids, 8 do.*`class_map`"):
        dm.evaluate(truth, "run/labels")


@pytest.mark.parametrize("option", ["{0: 1, 1: 2}", "0=0,1=1", "notes.json"])
def test_the_command_line_takes_a_cure_as_it_is_shown(folder, option):
    notes = {"categories": [{"id": 1, "name": "1"}, {"id": 0, "name": "0"}]}
    rows = [row(at, category_id=at) for at in (0, 1)]
    files = {"t.json": coco_of({1: "0", 2: "1"}, [1, 2]), "p.json": rows, "notes.json": notes}
    write(folder, {name: json.dumps(content) for name, content in files.items()})
    command = ["eval", "t.json", "p.json", "--no-log", "--json", "--class-map", option]
    assert json.loads(CliRunner().invoke(main, command).stdout)["summary"]["mAP"] == 1


def test_a_dict_from_zero_is_not_laid_over_cocos_ids():
    with pytest.raises(dm.InputError, match=r"include 90"):
        scored([seen([1, 90], [0, 1])], class_names={at: f"name {at}" for at in range(80)})


def test_labels_that_may_count_from_one_are_noted():
    (note,) = scored([seen([1, 2], [0, 1])], class_names=["cat", "dog", "bird"]).notes
    assert "label 0, which is called 'cat'" in note


def test_a_label_without_a_name_goes_by_its_id():
    images = [seen([0], [0], category_name=["cat"]), seen([1], [1])]
    assert aps(scored(images)) == {"cat": 1, "1": 1}
    named = [(seen([1], [1], category_name=["dog"])[0], images[1][1])]
    assert aps(scored(named, class_names={0: "cat", 2: "fox"}))["1"] == 1
