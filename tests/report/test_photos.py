"""Which photos are shown, where they may go, and how they are turned."""

import base64
import io
import re
import zipfile
from pathlib import Path

import mlflow
import numpy as np
import pytest
from PIL import Image

import mlflow_detmetrics as dm
from mlflow_detmetrics.report.page import embedding
from tests.support.report import data_of
from tests.support.scenes import a_truth, an_object, found_exactly

ORIENTATION, CAMERA = 274, 271


@pytest.fixture
def photos(tmp_path):
    """A folder with `cat.jpg`, which is white on its left, beside a private photo."""
    (folder := tmp_path / "photos" / "deep").mkdir(parents=True)
    photo = Image.new("RGB", (200, 100))
    photo.paste("white", (0, 0, 100, 100))
    for path in (folder / "cat.jpg", tmp_path / "private.jpg"):
        photo.save(path)
    return folder.parent


def result_for(name, *, size=(200, 100), **options):
    truth = a_truth([an_object()])
    truth["images"] = [{"id": 1, "file_name": name, "width": size[0], "height": size[1]}]
    return dm.evaluate(dm.read_truth(truth, **options), [])


def embedded(page):
    return [base64.b64decode(each) for each in re.findall(r'jpeg;base64,([^"]+)', page)]


def shown(result, photos):
    return embedded(dm.write_report(result, photos.parent / "r.html", photos=photos).read_text())


def files_of(run_id):
    folder = Path(mlflow.artifacts.download_artifacts(run_id=run_id, artifact_path=""))
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("name", ["deep/cat.jpg", "deep\\cat.jpg", "cat.jpg", "cat"])
def test_a_photo_in_the_folder_is_found(photos, name):
    assert len(shown(result_for(name), photos)) == 1


@pytest.mark.parametrize(
    "name", ["../private.jpg", "..\\private.jpg", "{}/private.jpg", "link.jpg", "up/private.jpg"]
)
def test_nothing_outside_the_folder_is_shown(photos, name):
    (photos / "link.jpg").symlink_to(photos.parent / "private.jpg")
    (photos / "up").symlink_to(photos.parent)
    assert shown(result_for(name.format(photos.parent)), photos) == []


@pytest.mark.parametrize("name", ["absent.jpg", "cut.jpg", "text.jpg", "huge.png", "a\0.jpg"])
def test_an_unusable_photo_gives_a_blank_canvas(photos, name):
    (photos / "cut.jpg").write_bytes((photos / "deep/cat.jpg").read_bytes()[:700])
    (photos / "text.jpg").write_text("no photo")
    if name == "huge.png":
        Image.new("1", (10_000, 10_000)).save(photos / name)
    assert shown(result_for(name), photos) == []
    assert data_of((photos.parent / "r.html").read_text())["missingPhotos"] == [0]


def test_the_picture_counts_missing_photos(photos):
    def says_so(name, **options):
        texts = dm.plot_worst_images(result_for(name), **options).axes[0].texts
        return any("1 photo missing or unreadable" in text.get_text() for text in texts)

    assert says_so("absent.jpg", photos=photos)
    assert not says_so("cat.jpg", photos=photos)
    assert not says_so("absent.jpg")


@pytest.mark.parametrize(
    ("stated", "expected", "white"),
    [
        ((100, 200), (100, 200), (90, 10)),
        ((0, 0), (100, 200), (90, 10)),
        ((200, 100), (200, 100), (10, 90)),
    ],
)
def test_a_photo_is_turned_as_it_was_labelled_and_loses_its_metadata(
    photos, stated, expected, white
):
    exif = Image.Exif()
    exif.update({ORIENTATION: 6, CAMERA: "secret"})
    Image.open(photos / "deep/cat.jpg").save(photos / "turned.jpg", exif=exif, comment="secret")
    (jpeg,) = shown(result_for("turned.jpg", size=stated), photos)
    thumbnail = Image.open(io.BytesIO(jpeg))
    assert thumbnail.size == expected
    assert min(thumbnail.getpixel(white)) > 240
    assert b"secret" not in jpeg
    assert not thumbnail.getexif()
    assert data_of((photos.parent / "r.html").read_text())["photos"]["0"]["size"] == [*expected]


@pytest.mark.parametrize("embed", [False, True])
def test_photos_enter_a_run_only_when_asked_and_paths_never(store, photos, embed):
    run_id = dm.log(result_for(str(photos / "deep/cat.jpg"), photos=photos), embed_photos=embed)
    dm.finish()
    files = files_of(run_id)
    assert len(embedded(files["val_report.html"].decode())) == embed
    picture = Image.open(io.BytesIO(files["val_worst_images.png"])).convert("L")
    assert (picture.histogram()[0] > 1000) == embed
    evidence = zipfile.ZipFile(io.BytesIO(files["truth.npz"]))
    contents = [*files.values(), *map(evidence.read, evidence.namelist())]
    assert not any(str(photos).encode() in content for content in contents)


def test_the_most_telling_photos_are_embedded_until_the_budget_is_spent(tmp_path):
    objects = [an_object([9 * at, 0, 8, 8], image=image) for image in range(24) for at in range(3)]
    truth = a_truth(objects)
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (960, 960, 3), np.uint8))
    noise.save(tmp_path / "0.jpg")
    for image in truth["images"]:
        image["file_name"] = f"photo-{image['id']}.jpg"
        (tmp_path / image["file_name"]).hardlink_to(tmp_path / "0.jpg")
    result = dm.evaluate(truth, found_exactly(objects[:-6]))
    page = dm.write_report(result, tmp_path / "r.html", photos=tmp_path).read_text()
    assert {"22", "23"} < data_of(page)["photos"].keys() < set(map(str, range(24)))
    assert 0.9 < len(page) / embedding.MOST_BYTES < 1.03


def test_a_yolo_truth_knows_its_photos(tmp_path):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    Image.new("RGB", (64, 48)).save(tmp_path / "images/a.jpg")
    (tmp_path / "labels/a.txt").write_text("0 0.5 0.5 0.2 0.2\n")
    assert dm.read_truth(tmp_path / "labels").photos == (tmp_path / "images").resolve()


def test_embedding_needs_a_folder(tmp_path):
    with pytest.raises(dm.InputError, match="Name it with `photos`"):
        dm.log(result_for("cat.jpg"), embed_photos=True)
    with pytest.raises(dm.InputError, match="no folder"):
        dm.autolog(embed_photos=True, photos=tmp_path / "absent")
