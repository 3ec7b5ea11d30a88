"""A truth's photos, as a model must be given them."""

import io
from pathlib import Path

from ..data import ImageInfo
from ..errors import InputError, quote
from ..inputs.files.paths import short_name
from ..inputs.files.photos import upright_size
from .runtime.errors import BadRequestError
from .runtime.images import in_rgb, opened


def as_labelled(photo: Path, image: ImageInfo) -> bytes:
    """The photo's file or, if it was labelled without its EXIF turn, its pixels as stored."""
    try:
        stored = opened(content := photo.read_bytes())
        labelled = image.width, image.height
        if not all(labelled) or (size := upright_size(photo)) == labelled:
            return content
        if stored.size == labelled:
            in_rgb(stored).save(file := io.BytesIO(), "BMP")
            return file.getvalue()
    except BadRequestError as error:
        raise InputError(f"The photo {short_name(photo)} {error}.") from None
    except Exception as error:  # Pillow's decoders raise all kinds.
        raise InputError(f"The photo {short_name(photo)} cannot be read: {error}.") from None
    raise InputError(
        f"The photo {short_name(photo)} has {size[0]} × {size[1]} pixels, but the truth's image "
        f"{quote(image.id)} has {image.width} × {image.height}. Give the photos that were labelled."
    )
