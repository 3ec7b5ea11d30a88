import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as mask_api

from mlflow_detmetrics.shapes.resizing import Letterbox, Resize

torch = pytest.importorskip("torch", reason="PyTorch is not installed")


def bitmaps():
    """Noise, and masks that are empty, full, in a corner, and as tall as the image."""
    masks = np.zeros((8, 12, 20), np.uint8)
    masks[:4] = np.random.default_rng(0).random((4, 12, 20)) < 0.5
    masks[5] = masks[6, -3:, -2:] = masks[7, :, 4:9] = 1
    return masks


@pytest.mark.parametrize(("width", "height"), [(80, 48), (334, 202), (14, 8)])
def test_masks_have_the_run_lengths_of_a_full_interpolation(width, height):
    letterbox = Letterbox((width, height), (80, 48), (80, 48), (0, 0))
    full = torch.nn.functional.interpolate(
        torch.tensor(bitmaps())[None].double(), (height, width), mode="bilinear"
    )
    expected = [mask_api.encode(np.asfortranarray(mask > 0.5)) for mask in full[0].numpy()]
    assert [mask["counts"] for mask in letterbox.masks(bitmaps())] == [
        mask["counts"].decode() for mask in expected
    ]


def test_the_padding_is_cut_off():
    letterbox = Letterbox((14, 8), size=(14, 8), canvas=(20, 12), margin=(4, 1))
    masks = [mask_api.decode(mask) for mask in letterbox.masks(bitmaps())]
    np.testing.assert_array_equal(masks, bitmaps()[:, 1:9, 4:18])


def test_a_mask_in_the_padding_is_empty():
    letterbox = Letterbox((14, 8), size=(14, 8), canvas=(20, 12), margin=(0, 0))
    (mask,) = letterbox.masks(bitmaps()[6:7])
    assert mask_api.area(mask) == 0


sizes = st.tuples(st.integers(1, 40), st.integers(1, 40))


def random_bitmaps(seed, size):
    return np.random.default_rng(seed).random((4, *size[::-1])) < [[[0]], [[0.2]], [[0.8]], [[1]]]


def counts_of(masks):
    return [mask_api.encode(np.asfortranarray(mask))["counts"].decode() for mask in masks]


@given(st.integers(0, 1000), sizes, sizes)
def test_any_two_sizes_give_the_runs_of_a_full_interpolation(seed, cells, original):
    masks = random_bitmaps(seed, cells)
    full = torch.nn.functional.interpolate(
        torch.tensor(masks)[None].double(), original[::-1], mode="bilinear"
    )
    found = Letterbox(original, cells, cells, (0, 0)).masks(masks)
    assert [mask["counts"] for mask in found] == counts_of(full[0].numpy() > 0.5 + 1e-10)


@given(st.integers(0, 1000), sizes, sizes, st.integers(0, 5))
def test_a_stretched_mask_takes_the_nearest_pixel_and_loses_its_padding(seed, size, original, pad):
    masks = random_bitmaps(seed, np.add(size, pad))
    size = original if masks.shape[:0:-1] == original else size  # Those are not resized again.
    x, y = ((2 * np.arange(n) + 1) * of // (2 * n) for n, of in zip(original, size, strict=True))
    found = Resize(original, size).masks(masks)
    assert [mask["counts"] for mask in found] == counts_of(masks[:, y[:, None], x])


def test_tensors_that_stay_where_they_are_give_the_same_runs(monkeypatch):
    """The way of masks on a GPU, taken on whichever device there is."""
    letterbox = Letterbox.centred((334, 150), canvas=(80, 48))
    expected = list(letterbox.masks(bitmaps()))
    monkeypatch.setattr("mlflow_detmetrics.shapes.mask.bitmaps.where_it_lies", torch.Tensor.detach)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    assert list(letterbox.masks(torch.tensor(bitmaps(), device=device))) == expected
