"""What a client can send as an image."""

import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from mlflow_detmetrics.serving.runtime.errors import BadRequestError
from mlflow_detmetrics.serving.runtime.images import images_in

PIXELS = np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8)
PHOTO = Image.fromarray(PIXELS)


def saved(image=PHOTO, format="PNG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def decoded(cell):
    (image,) = images_in(pd.DataFrame({"image": pd.Series([cell], dtype=object)}))
    assert image.mode == "RGB"
    return np.asarray(image)


@pytest.mark.parametrize(
    "cell",
    [
        *(saved(format=name) for name in ("PNG", "BMP", "TIFF", "PPM")),
        saved(format="WEBP", lossless=True),
        saved(PHOTO.convert("RGBA")),
        bytearray(saved()),
        base64.b64encode(saved()),
        base64.b64encode(saved()).decode(),
        base64.encodebytes(saved()).decode(),
        base64.urlsafe_b64encode(saved()).decode().rstrip("="),
        "data:image/png;base64," + base64.b64encode(saved()).decode(),
        [base64.b64encode(saved()).decode()],
        PHOTO,
        PIXELS,
    ],
    ids=lambda cell: type(cell).__name__,
)
def test_every_spelling_gives_the_same_pixels(cell):
    assert np.array_equal(decoded(cell), PIXELS)


def test_a_dark_bitmap_is_not_taken_for_base64():
    assert decoded(b"P6 1 1 255\n\x01\x02\x03").tolist() == [[[1, 2, 3]]]


def test_a_path_is_opened_and_text_never_is(tmp_path):
    (file := tmp_path / "photo.png").write_bytes(saved())
    assert np.array_equal(decoded(file), PIXELS)
    for text in (str(file), file.as_uri(), bytes(file)):
        with pytest.raises(BadRequestError, match="Paths and URLs are not opened"):
            decoded(text)
    with pytest.raises(BadRequestError, match="Image 0 cannot be read"):
        decoded(Path("missing.png"))


def test_a_photo_is_turned_as_a_viewer_shows_it():
    (exif := Image.Exif())[274] = 6
    assert np.array_equal(decoded(saved(exif=exif)), np.rot90(PIXELS, -1))
    assert np.array_equal(decoded(saved(exif=b"Exif\0\0damaged")), PIXELS)


def test_deep_greys_keep_their_high_byte():
    grey = np.array([[0, 255, 256, 65535]], np.uint16)
    assert decoded(saved(Image.fromarray(grey)))[0, :, 0].tolist() == [0, 0, 1, 255]


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (b"", "is not a JPEG"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "is not a JPEG"),
        (saved(format="JPEG")[:-40], "damaged or cut short"),
        (saved(Image.new("1", (9000, 9000))), "9,000 × 9,000 pixels"),
        (saved(Image.new("1", (1, 600))), "500 times the other"),
        (None, "is a NoneType"),
        (PIXELS / 255, "RGB array of uint8"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_is_no_usable_image_is_refused(cell, message):
    with pytest.raises(BadRequestError, match=message):
        decoded(cell)


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=300)
@given(st.sampled_from(["PNG", "JPEG", "BMP", "TIFF", "GIF", "WEBP"]), st.data())
def test_a_damaged_file_gives_an_image_or_a_short_refusal(name, data):
    content = bytearray(saved(format=name))
    for at in data.draw(st.lists(st.integers(0, len(content) - 1), max_size=4)):
        content[at] = data.draw(st.integers(0, 255))
    try:
        outcome = decoded(content[: data.draw(st.integers(len(content) // 2, len(content)))])
    except BadRequestError as error:
        outcome = error.serialize_as_json()
    assert len(outcome) < 400 if isinstance(outcome, str) else outcome.shape[2] == 3
