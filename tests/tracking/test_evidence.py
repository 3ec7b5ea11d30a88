import hashlib
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings

import mlflow_detmetrics as dm
from mlflow_detmetrics.tracking.evidence.packing import (
    Evidence,
    pack_evidence,
    unpack_evidence,
    with_step,
)
from tests.support.reference import assert_equals_pycocotools
from tests.support.scenes import a_detection, a_truth, an_object, scenes, seeded_scene

FORMAT_1 = Path(__file__).with_name("evidence-format-1")


def packed(result, step=3):
    truth, predictions = pack_evidence(result)
    return Evidence(truth, with_step(predictions, step))


def reopened(result):
    return unpack_evidence(packed(result), "The evidence")[0]


def members_of(file):
    archive = zipfile.ZipFile(io.BytesIO(file))
    return {name: archive.read(name) for name in archive.namelist()}


def documented_checksum(members):
    names = sorted(members.keys() - {"header.json", "step.json"})
    parts = (name.encode() + hashlib.sha256(members[name]).digest() for name in names)
    return hashlib.sha256(b"".join(parts)).hexdigest()


def rewritten(file, changes, *, version=1, signed=True):
    members = members_of(file) | changes
    if signed:
        header = {"version": version, "checksum": documented_checksum(members)}
        members["header.json"] = json.dumps(header)
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return output.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.fixture(scope="module")
def evidence():
    return packed(dm.evaluate(*seeded_scene(images=3, objects=6, detections=9)))


@settings(max_examples=60)
@given(scenes())
def test_nothing_is_lost(scene):
    before = dm.evaluate(*scene)
    after = reopened(before)

    assert (after.summary, after.per_class) == (before.summary, before.per_class)
    assert after.notes == before.notes
    assert after.truth.images.ids == before.truth.images.ids
    assert after.truth.classes.labels == before.truth.classes.labels
    assert after.truth.fingerprint == before.truth.fingerprint
    for side, extras in {"truth": ["area", "crowd"], "predictions": ["scores"]}.items():
        for column in ("image", "label", "boxes", *extras):
            ours, theirs = (getattr(getattr(each, side), column) for each in (after, before))
            np.testing.assert_array_equal(ours, theirs)


def test_it_can_be_scored_again_by_looser_settings_than_it_was_logged_with():
    scene = seeded_scene()
    old = reopened(dm.evaluate(*scene, iou_thresholds=[0.9], max_detections=[1, 2, 3]))
    assert list(old.protocol.max_detections) == [1, 2, 3]

    again = dm.evaluate(old.truth, old.predictions, iou_thresholds=[0.3, 0.5])
    assert_equals_pycocotools(again, *scene, iou_thresholds=[0.3, 0.5])


def test_the_truths_file_does_not_depend_on_the_predictions():
    truth, predictions = seeded_scene()
    first, second = (pack_evidence(dm.evaluate(truth, rows)) for rows in (predictions, []))
    assert first.truth == second.truth


def test_format_1_still_opens():
    files = ((FORMAT_1 / name).read_bytes() for name in ("truth.npz", "last.npz"))
    result, step = unpack_evidence(Evidence(*files), "The evidence")

    objects = [an_object(), an_object(image=2, category=7), an_object(image=2, iscrowd=1)]
    found = [a_detection((12, 10, 40, 40.1)), a_detection(image=2, category=7, score=0.25)]
    assert step == 3
    assert list(result.per_class) == ["cat", "猫"]
    assert_equals_pycocotools(result, a_truth(objects), found)


def test_the_manual_names_every_member(evidence):
    manual = (Path(__file__).parents[2] / "docs" / "evidence.md").read_text("utf-8")
    assert [name for file in evidence for name in members_of(file) if name not in manual] == []


@pytest.mark.parametrize("side", Evidence._fields)
def test_a_truncated_file_is_called_damaged(evidence, side):
    file = getattr(evidence, side)
    for length in range(0, len(file), 37):
        with pytest.raises(dm.InputError, match="The evidence is damaged"):
            unpack_evidence(evidence._replace(**{side: file[:length]}), "The evidence")


def test_a_flipped_byte_is_refused_or_harmless(evidence):
    def outcome(file):
        try:
            result, step = unpack_evidence(evidence._replace(predictions=file), "The evidence")
        except dm.InputError:
            return "refused"
        return repr((step, result.predictions.boxes, result.predictions.scores))

    file = evidence.predictions
    places = range(0, len(file), 3)
    flipped = (file[:at] + bytes([file[at] ^ 0xFF]) + file[at + 1 :] for at in places)
    assert set(map(outcome, flipped)) == {"refused", outcome(file)}


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"score.npy": npy(np.ones(9))}, {"signed": False}, "checksum does not match"),
        ({"score.npy": npy(np.ones(8))}, {}, "columns differ in length"),
        ({"label.npy": npy(np.full(9, 99))}, {}, "is damaged"),
        ({"contents.json": b"[]"}, {}, "is damaged"),
        ({}, {"version": 2}, "format version 2.*Upgrade"),
    ],
)
def test_changed_contents_are_refused(evidence, changes, options, message):
    file = rewritten(evidence.predictions, changes, **options)
    with pytest.raises(dm.InputError, match=message):
        unpack_evidence(evidence._replace(predictions=file), "The evidence")


def test_another_truth_is_refused(evidence):
    other = pack_evidence(dm.evaluate(*seeded_scene(1))).truth
    with pytest.raises(dm.InputError, match="another truth"):
        unpack_evidence(evidence._replace(truth=other), "The evidence")


def test_a_pickle_is_never_opened(evidence, tmp_path):
    class Telltale:
        def __reduce__(self):
            return Path.touch, (tmp_path / "opened",)

    file = rewritten(evidence.predictions, {"score.npy": npy(np.array([Telltale()] * 9))})
    with pytest.raises(dm.InputError, match="is damaged"):
        unpack_evidence(evidence._replace(predictions=file), "The evidence")
    assert not (tmp_path / "opened").exists()
