import numpy as np
import pytest
from pycocotools import mask as mask_api

from mlflow_detmetrics.shapes.resizing import Letterbox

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
