import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.cli import main
from tests.support.batches import per_image
from tests.support.reference import close_to
from tests.support.scenes import a_truth, an_object, found_exactly, mask_scene, scenes, seeded_scene
from tests.tracking.registry import some_weights


def alone(truth, predictions, ids, **options):
    objects, found = (
        [row for row in side if row["image_id"] in ids]
        for side in (truth["annotations"], predictions)
    )
    images = [image for image in truth["images"] if image["id"] in ids]
    return dm.evaluate(truth | {"images": images, "annotations": objects}, found, **options).summary


@settings(max_examples=60)
@given(scenes(), st.data(), st.sampled_from(["coco", "voc", "voc07"]))
def test_a_slice_is_its_images_scored_alone(scene, data, protocol):
    members = {}
    for at, image in enumerate(scene.truth["images"]):
        value = data.draw(st.sampled_from(["night", 3, "3", 0.5, False, *[None][:at]]))
        image |= {"file_name": f"photo {at}.jpg"} | ({} if value is None else {"camera": value})
        members.setdefault(value, []).append(image)
    result = dm.evaluate(*scene, protocol=protocol)
    ids, names = (
        {value: [image[key] for image in images] for value, images in members.items()}
        for key in ("id", "file_name")
    )
    expected = {value: close_to(alone(*scene, ids[value], protocol=protocol)) for value in ids}
    for by in ("camera", ids, names):
        assert dm.slices(result, by) == expected


def test_many_overlapping_slices_and_masks():
    random = np.random.default_rng(0)
    for scene, options in [(seeded_scene(), {}), (mask_scene(0), {"iou_type": "segm"})]:
        ids = [image["id"] for image in scene.truth["images"]]
        by = {at: random.choice(ids, 5) for at in range(70)}
        found = dm.slices(dm.evaluate(*scene, **options), by)
        for at in (0, 63, 64, 69):
            assert found[at] == close_to(alone(*scene, by[at].tolist(), **options))


@pytest.fixture
def weather():
    """Perfect by day, and blind at night. One camera is written in two ways."""
    truth = a_truth([an_object(image=at) for at in range(1, 5)])
    fields = [("day", 3), ("day", 4), ("night", "3"), (None, 4)]
    for image, (weather, camera) in zip(truth["images"], fields, strict=True):
        image |= {"weather": weather, "camera": camera}
    return dm.evaluate(truth, found_exactly(truth["annotations"][:2]))


def test_empty_and_single_slices(weather):
    found = dm.slices(weather, {"none": [], "one": 1})
    assert (found["none"]["mAP"], found["one"]["mAP"]) == (None, close_to(1))
    assert dm.slices(weather, {}) == {}


@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("wether", "They have 'camera', 'weather'"),
        ([1, 2], "Give a field's name"),
        ({"a": [9]}, "does not list: 9"),
        ({"a": [""]}, "does not list"),
        ({"a": np.ones(4, bool)}, "ids or file names"),
        ({"a": [[1, 2]]}, "ids or file names"),
        ({at: [1] for at in range(1001)}, "the limit is 1,000"),
    ],
)
def test_bad_slices_are_refused(weather, by, message):
    with pytest.raises(dm.InputError, match=message):
        dm.slices(weather, by)


def test_an_evaluators_fields_survive_log_and_load(store):
    scene = seeded_scene(images=6)
    found, wanted = per_image(*scene)
    for at, target in enumerate(wanted[:5]):
        target["fields"] = {"camera": np.int64(at % 2), "source": "/data/secret.jpg"}
    evaluator = dm.Evaluator(box_format="xywh")
    evaluator.update(found[:2], wanted[:2])
    evaluator.update(found[2:], wanted[2:])
    result = evaluator.compute()
    members = {0: [1, 3, 5], 1: [2, 4], None: [6]}
    for each in (result, dm.load(dm.log(result))):
        assert each.truth.images.field_names == ["camera"]
        assert dm.slices(each, "camera") == {
            value: close_to(alone(*scene, ids)) for value, ids in members.items()
        }


def test_the_gate_reads_slices_in_python_and_on_the_command_line(store, weather):
    run_id, weights = dm.log(weather), str(some_weights())

    def decide(limits):
        return dm.register(dm.Gate("detector", at_least=limits), run_id, weights, dry_run=True)

    for key, least, status, message in [
        ("mAP[weather=day]", 0.9, 0, "is 1.0000"),
        ("mAP_50[weather=night]", 0.1, 1, "is 0.0000, below"),
        ("mAP[weather=null]", 0.1, 1, "is 0.0000, below"),
        ("mAP[camera=3]", 0.5, 0, "is 0.5050"),
        ("mAP_large[weather=day]", 0.1, 1, "undefined"),
        ("mAP[weather=nihgt]", 0.1, 2, "Did you mean 'night'"),
        ("mAP[wether=night]", 0.1, 2, "no field 'wether'"),
        ("mAP_5[weather=night]", 0.1, 2, "Did you mean"),
        ("recall[weather=night]", 0.1, 2, "summary key"),
        ("AP/class 1[weather=night]", 0.1, 2, "summary key"),
    ]:
        command = ["register", run_id, "--model", weights, "--name", "detector", "--dry-run"]
        outcome = CliRunner().invoke(main, [*command, "--at-least", f"{key}={least}"])
        assert (outcome.exit_code, message in outcome.output) == (status, True), outcome.output
        if status == 2:
            with pytest.raises(dm.InputError, match=message):
                decide({key: least})
        else:
            assert decide({key: least}).passed == (status == 0)
