import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import a_detection, a_truth, an_object, as_array


def named(rows, images, classes):
    entries = [{"id": key, "file_name": name} for key, name in images.items()]
    return a_truth(rows, classes=classes) | {"images": entries}


@pytest.fixture
def truth():
    return named([an_object()], {1: "val/a.jpg", 2: "val/b.jpg"}, {1: "cat", 2: "dog"})


@pytest.mark.parametrize("name", ["val/a.jpg", "a.jpg", "C:\\photos\\a.jpg", "a.png"])
def test_a_predictions_data_set_joins_by_name_not_by_id(truth, name):
    rows = [a_detection(image=2, category=2)]
    predictions = named(rows, {1: "b.jpg", 2: name}, {1: "dog", 2: "cat"})
    assert dm.evaluate(truth, predictions).per_class["cat"]["AP"] == 1


def test_a_name_that_fits_two_images_is_refused():
    truth = named([an_object()], {1: "day/a.jpg", 2: "night/a.jpg"}, {1: "cat"})
    with pytest.raises(dm.InputError, match=r"'a\.jpg' could be any of the truth's ids 1, 2"):
        dm.evaluate(truth, named([a_detection()], {1: "a.jpg"}, {1: "cat"}))


@pytest.mark.parametrize("key", [1, 1.0, "1"])
def test_ids_are_read_as_meant(truth, key):
    assert dm.evaluate(truth, [a_detection(image=key, category=key)]).summary["mAP"] == 1


@pytest.mark.parametrize("class_map", [{0: 1}, {"0": "cat"}, ["cat"]])
@pytest.mark.parametrize("form", [list, as_array])
def test_class_map_renumbers_and_leaves_out_the_rest(truth, class_map, form):
    rows = form([a_detection(category=0), a_detection(category=1, score=1)])
    result = dm.evaluate(truth, dm.read_predictions(rows, truth, class_map=class_map))
    assert (result.summary["mAP"], result.per_class["cat"]["detections"]) == (1, 1)
    assert "Left out 1 detection" in result.notes[0]


def test_a_class_map_that_is_no_map_is_refused(truth):
    with pytest.raises(dm.InputError, match=r"class_map is '0:1'\. Give a dict"):
        dm.read_predictions([a_detection()], truth, class_map="0:1")


def test_unknown_images_are_counted_and_quoted(truth):
    rows = [a_detection(image=key) for key in (1, 8, 8, 9)]
    with pytest.raises(dm.InputError, match=r"entry 1 \(image 8\).*3 rows on 2 images \(8, 9\)"):
        dm.evaluate(truth, rows)


def test_two_classes_of_one_name_stay_two():
    truth = a_truth([an_object(category=10)], classes={10: "Person", 11: "Person"})
    per_class = dm.evaluate(truth, [a_detection(category=11)]).per_class
    assert {name: row["AP"] for name, row in per_class.items()} == {
        "Person (10)": 0,
        "Person (11)": None,
    }
