"""Stand-ins for the images' names, which only someone who has the same images can undo."""

import hashlib
import json

from msgspec.structs import replace

from ...data import ImageInfo, Images
from ...data.file_names import stem


def pseudonymous(images: Images) -> list[ImageInfo]:
    """The images without their ids, names and fields, in the same order."""
    names = [""] * len(images) if images.are_anonymous else _pseudonyms(images)
    return [
        replace(image, id=at, name=name, fields={})
        for at, (image, name) in enumerate(zip(images, names, strict=True))
    ]


def identified(images: Images, known: Images) -> Images | None:
    """Pseudonymous `images` with the names and fields of the `known` ones, if they are those."""
    positions = {name: at for at, name in enumerate(_pseudonyms(known))}
    if positions.keys() != {image.name for image in images}:
        return None
    order = [positions[image.name] for image in images]
    is_in_order = order == sorted(order)  # Else other ids would rank equal scores differently.
    entries = []
    for image, at in zip(images, order, strict=True):
        twin, key = known.entries[at], known.keys[at]
        if is_in_order:
            entries.append(replace(image, id=twin.id, name=twin.name, fields=twin.fields))
        else:
            name = twin.name if stem(twin.name) == key else f"{key}."
            entries.append(replace(image, name=name, fields=twin.fields))
    return Images(entries, "the evidence")


def _pseudonyms(images: Images) -> list[str]:
    """One hash of all names together: a hash of each could be undone by guessing."""
    whole = hashlib.sha256(json.dumps(sorted(images.keys)).encode()).hexdigest()[:32]
    return [f"image-{whole}-{rank}" for rank in images.alphabetical_ranks.tolist()]
