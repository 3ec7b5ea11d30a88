"""Truth and predictions as columns, with their images and classes."""

from .annotations import Annotations
from .catalog import Classes, ClassInfo, ImageInfo, Images
from .ids import UNKNOWN, Id, as_id
from .instances import Instances
from .predictions import Predictions
from .truth import Truth

__all__ = [
    "UNKNOWN", "Annotations", "ClassInfo", "Classes", "Id", "ImageInfo", "Images", "Instances",
    "Predictions", "Truth", "as_id",
]  # fmt: skip
