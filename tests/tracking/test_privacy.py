"""What docs/privacy.md says is left out is in no artifact, tag or description."""

import zipfile
from pathlib import Path

import mlflow
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.data.file_names import is_location, without_location
from mlflow_detmetrics.tracking.evidence.packing import pack_evidence, unpack_evidence, with_step
from tests.support.report import column, data_of
from tests.tracking.registry import a_run, some_weights, submit
from tests.tracking.runs import artifacts, only_run, plugin, start_script

LOCATIONS = [
    "https://bucket.example/{}.png?X-Amz-Credential=SECRET/2027/s3&X-Amz-Signature=SECRET.x",
    "https://me:SECRET@host.example/{}.png#SECRET",
    "https://host.example/get?token=SECRET&file={}.png",
    "https://proxy.example/x/https%3A%2F%2Fb.example%2F{}.png%3Fsig%3DSECRET?w=640",
    "me:SECRET@host.example/{}.png",
    "{}.png?SECRET",
    "/home/SECRET/{}.png",
    "~SECRET/{}.png",
    "../../SECRET/{}.png",
    "C:\\Users\\SECRET\\{}.png",
    "\\\\SECRET\\share\\{}.png",
    "dbfs:/Users/SECRET@example.org/{}.png",
]


def scored(names, *, ids=None, found=1, shift=0, **fields):
    """An object on each image, and detections with equal scores, whose order therefore counts."""
    ids = ids or range(len(names))
    images = [
        {"id": key, "file_name": name, **fields} for key, name in zip(ids, names, strict=True)
    ]
    objects = [{"image_id": key, "category_id": 1, "bbox": [shift, 0, 9, 9]} for key in ids]
    rows = [
        each | {"score": 0.9, "bbox": [50 * (at >= found), 0, 9, 9]}
        for at, each in enumerate(objects)
    ]
    truth = {"images": images, "annotations": objects, "categories": [{"id": 1, "name": "cat"}]}
    return dm.evaluate(truth, rows)


def everything_at(uri):
    content = b""
    folder = Path(mlflow.artifacts.download_artifacts(uri, dst_path=uri.replace("/", "")))
    for path in filter(Path.is_file, folder.rglob("*")):
        content += path.read_bytes()
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                content += b"".join(map(archive.read, archive.namelist()))
    return content


def everything_in(client, run_id):
    return everything_at(f"runs:/{run_id}/") + repr(client.get_run(run_id)).encode()


@pytest.mark.parametrize("location", LOCATIONS)
def test_a_location_is_cut_down_to_its_file(location):
    assert without_location(location.format("a")) == "a.png"


@pytest.mark.parametrize("name", ["val/R&D #1; x=2.png", "icon@2x.png", "12:30.png", "100%.png"])
def test_a_name_within_the_data_set_stays(name):
    assert without_location(name) == name


@given(st.text("a./\\:?=&@%~ 3F", max_size=12))
def test_what_is_left_of_a_location_is_none(name):
    assert not is_location(without_location(name))


@given(
    st.lists(st.tuples(st.sampled_from(LOCATIONS), st.sampled_from("ab1")), min_size=1, unique=True)
)
def test_evidence_without_locations_scores_and_compares_as_its_result_does(images):
    names = [location.format(stem) for location, stem in images]
    result = scored(names, ids=names, found=len(names) // 2)
    truth, predictions = pack_evidence(result)
    loaded, _ = unpack_evidence(
        pack_evidence(result)._replace(predictions=with_step(predictions, 0)), ""
    )
    assert (loaded.summary, loaded.truth.fingerprint) == (result.summary, result.truth.fingerprint)
    assert "SECRET" not in repr(list(loaded.truth.images))
    assert pack_evidence(loaded).truth == truth


def test_no_location_reaches_a_run(store):
    names = [location.format(at) for at, location in enumerate(LOCATIONS)]
    result = scored(names, ids=names, source="copied from /home/SECRET/x", link=LOCATIONS[0])
    run_id = dm.log(result)
    dm.finish()
    content = everything_in(store, run_id)
    assert b"11.png" in content
    assert b"SECRET" not in content


def test_a_run_of_our_own_names_its_user_script_and_data_set_but_no_folder(store, tmp_path):
    script = str(tmp_path / "train.py")
    start_script(f"import sys; sys.argv[0] = {script!r}; dm.log(a_result())").communicate()
    run = only_run(store)
    assert run.data.tags["mlflow.source.name"] == "train.py"
    assert run.data.tags["mlflow.user"] == run.info.user_id != "unknown"
    (used,) = run.inputs.dataset_inputs
    assert used.dataset.digest == run.data.tags["detmetrics.val.fingerprint"]
    assert str(tmp_path) not in repr([run.data, run.inputs])


def test_without_evidence_nothing_about_single_images_is_uploaded(store):
    result = scored([f"patient-{n}.png" for n in range(8)], ids=[f"case-{n}" for n in range(8)])
    for at, image in enumerate(result.truth.images):
        image.fields["clinic"] = f"clinic-{at % 2}"
    kept, withheld = (dm.log(result, run_id=a_run(store), evidence=each) for each in (True, False))
    dm.finish()
    for text in (b"patient-", b"case-", b"clinic-"):
        assert text in everything_in(store, kept)
        assert text not in everything_in(store, withheld)
    assert artifacts(store, kept) - artifacts(store, withheld) == {"val_worst_images.png"}
    page = Path(
        mlflow.artifacts.download_artifacts(run_id=withheld, artifact_path="val_report.html")
    )
    rows = data_of(page.read_text("utf-8"))["runs"][0]["rows"]
    assert {*column(rows["image"])} == {-1}
    assert not any(column(rows[key]).any() for key in ("x", "y", "width", "height"))


def test_a_registered_model_names_no_image_and_is_still_compared(store):
    names, seen = [f"patient-{n}.png" for n in range(4)], []
    gate = dm.Gate("pets", alias="champion", max_class_drop=0, replace_incomparable=True)
    submit(store, gate, scored(names, found=2, clinic="north-clinic"))
    with plugin("watch", check=lambda holder: seen.extend(holder.result.truth.images)):
        assert not submit(store, gate, scored(names, found=1, clinic="north-clinic")).passed
    assert [(image.name, *image.fields) for image in seen] == [(name, "clinic") for name in names]

    assert "more than a pixel" in str(submit(store, gate, scored(names, shift=3)))
    assert "same names" in str(submit(store, gate, scored([f"other-{n}" for n in names])))
    for version in store.search_model_versions():
        content = everything_at(f"models:/pets/{version.version}") + repr(version).encode()
        assert b"patient" not in content
        assert b"clinic" not in content


def test_registering_a_version_again_leaves_its_older_evidence_behind(store):
    run_id = a_run(store, scored(["a.png"]))
    dm.register(dm.Gate("staging"), run_id, some_weights())
    dm.register(dm.Gate("production"), run_id, "models:/staging/1")
    folder = Path(mlflow.artifacts.download_artifacts("models:/production/1", dst_path="copy"))
    assert len(list((folder / "detmetrics").iterdir())) == 1
