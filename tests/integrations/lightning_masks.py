"""The simulated scenes, with an ellipse in each box as its mask."""

import numpy as np
import torch
from pycocotools import mask as mask_api

from tests.integrations.lightning_models import HEIGHT, WIDTH, Scenes
from tests.integrations.reference import summary_of


class MaskedScenes(Scenes):
    def __init__(self, size=7, seed=0):
        super().__init__(size, seed)
        for side in (side for pair in self.images for side in pair):
            side["masks"] = torch.stack([_ellipse(*box) for box in side["boxes"]])

    def coco(self):
        truth, predictions = super().coco()
        for at, rows in enumerate([predictions, truth["annotations"]]):
            masks = torch.cat([pair[at]["masks"] for pair in self.images]).numpy()
            for row, mask in zip(rows, masks, strict=True):
                row["segmentation"] = mask_api.encode(np.asfortranarray(mask))
                row["segmentation"]["counts"] = row["segmentation"]["counts"].decode()
        images = [{**image, "width": WIDTH, "height": HEIGHT} for image in truth["images"]]
        return {**truth, "images": images}, predictions

    def mask_reference(self):
        summary = summary_of(*self.coco(), "segm")
        assert min(summary.values()) > 0
        return summary


def _ellipse(left, top, right, bottom):
    """Of blocks of 2 × 2 pixels, so that it is the same at half the size."""
    x = (torch.arange(WIDTH) // 2 * 4 - left - right) / (right - left)
    y = (torch.arange(HEIGHT) // 2 * 4 - top - bottom) / (bottom - top)
    return x**2 + y[:, None] ** 2 < 1
