import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import a_detection, a_truth, an_object


def fingerprint(*objects):
    return dm.read_truth(a_truth(objects)).fingerprint


def test_the_fingerprint_survives_resizing_and_reordering_only():
    other = an_object(image=2, category=2)
    original = fingerprint(an_object(), other)
    assert fingerprint(other, an_object((5, 5, 20, 20))) == original
    assert fingerprint(an_object(iscrowd=1), other) != original
    assert fingerprint(an_object(category=2), other) != original
    assert fingerprint(an_object(), other, other) != original


@pytest.mark.parametrize("names", [{1: "cat"}, ["nothing", "cat"]])
def test_class_names_replace_the_files_own(names):
    truth = dm.read_truth(a_truth([an_object()]), class_names=names)
    assert list(dm.evaluate(truth, []).per_class) == ["cat"]


def test_objects_are_sized_by_area_and_ignore_has_no_effect():
    summary = dm.evaluate(a_truth([an_object(area=9, ignore=1)]), [a_detection()]).summary
    assert (summary["mAP_small"], summary["mAP_medium"]) == (1, None)


def test_objects_of_unlisted_classes_are_left_out_with_a_note():
    truth = a_truth([an_object(), an_object(category=57)], classes={1: "cat"})
    result = dm.evaluate(truth, [a_detection()])
    assert result.summary["mAP"] == 1
    assert result.notes == ["Left out 1 object of 1 class that the truth does not list: 57."]


@pytest.mark.parametrize(
    ("truth", "message"),
    [
        (a_truth([an_object(area=-4)]), r"entry 0 \(image 1\): the area is -4"),
        (a_truth([an_object(image=7)], images=[1]), r"\(image 7\): the truth lists no such image"),
        (a_truth([an_object((0, 0, 5, -2))]), r"height is -2 .* box_format='xyxy'"),
        (
            a_truth([]) | {"categories": [{"id": 1, "name": "cat"}, {"id": "1", "name": "dog"}]},
            "'cat' and 'dog' both have the id 1",
        ),
    ],
)
def test_refusals(truth, message):
    with pytest.raises(dm.InputError, match=message):
        dm.read_truth(truth)
