"""Images' file names, as different tools and systems write them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import count
from urllib.parse import unquote

_KINDS = "avif bmp dng gif heic heif jfif jp2 jpeg jpg mpo pgm png ppm tif tiff webp"
PHOTO_SUFFIXES = frozenset(f".{kind}" for kind in _KINDS.split())
# These say what a file holds, and not which image it is about.
_ROLE_FOLDERS = frozenset(["", ".", "..", "images", "labels", "annotations", "jpegimages"])
# Label Studio puts eight random digits before the name of an upload. A date is not that.
UPLOAD_PREFIX = re.compile(r"^(?!(19|20)\d{6})[0-9a-f]{8}(-|__)")
_SPLIT = re.compile(r"(?:\w+_)?(train|val|test)(?:val|ing|id|idation)?(?:[\d_-].*)?", re.IGNORECASE)
_SEPARATOR = re.compile(r"[/\\]")
_LINK = re.compile(r"://|^data:|[?&]\S*=|\.\w+\?|%(25)*3[AF]|^[^/\s]+:[^/\s]+@", re.IGNORECASE)
_OUTSIDE = re.compile(r"^[/\\~]|\s~?/\w|:[/\\]|\.\.[/\\]")


class FileIndex:
    """Finds images by name. Suffixes may differ, and either side may give more of the folders."""

    def __init__(self, names: Iterable[str], spell: Callable[[str], str] = str) -> None:
        self._names, self._spell = list(map(composed, names)), spell
        self._ending_in: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._whole: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._folders: set[tuple[str, ...]] = set()
        keys = [(at, _stems(name)[-1]) for at, name in enumerate(self._names)]
        stems = {key for _, key in keys}
        uploads = ((at, UPLOAD_PREFIX.sub("", key)) for at, key in keys)
        for at, key in keys + [(at, key) for at, key in uploads if key not in stems]:
            path = spell(key), *folders_of(self._names[at])
            self._whole[path].append(at)
            for depth in range(1, len(path) + 1):
                self._ending_in[path[:depth]].append(at)
                self._folders.add(path[1:depth])

    def find(self, name: str) -> list[int]:
        """The positions of the names that fit best: none, one, or several that fit alike."""
        name = composed(name)
        if (key := self._key(name)) is None:
            return []
        path, depth = (key, *folders_of(name)), 1
        while depth < len(path) and path[: depth + 1] in self._ending_in:
            depth += 1
        found = self._whole.get(path[:depth])
        if not found and depth < len(path) and path[1 : depth + 1] in self._folders:
            return []  # Its folder is a known one, and has no such image.
        found = found or self._ending_in[path[:depth]]
        return self._with_suffix([at for at in found if _of_one_split(name, self._names[at])], name)

    def namesakes(self, name: str) -> list[int]:
        """The positions of the names that fit if their folders are passed over."""
        name = composed(name)
        key = self._key(name)
        return [] if key is None else self._with_suffix(self._ending_in[key,], name)

    def _key(self, name: str) -> str | None:
        stems = _stems(name)
        keys = map(self._spell, [*stems, UPLOAD_PREFIX.sub("", stems[-1])])
        return next((key for key in keys if key and (key,) in self._ending_in), None)

    def _with_suffix(self, found: list[int], name: str) -> list[int]:
        if len(found) == 1:
            return found
        return [at for at in found if base_name(self._names[at]) == base_name(name)] or found


def _stems(name: str) -> list[str]:
    """What the image may be called: `clip.1` has no suffix, and `a.jpg.txt` has two."""
    once = stem(name)
    if has_suffix(name, PHOTO_SUFFIXES):
        return [once]
    return [base_name(name), once, stem(once) if has_suffix(once, PHOTO_SUFFIXES) else once]


def folders_of(name: str) -> list[str]:
    """The folders that tell a file from its namesakes, the innermost first."""
    return [part for part in _SEPARATOR.split(name)[-2::-1] if part.lower() not in _ROLE_FOLDERS]


def split_of(folder: str) -> str | None:
    """`train`, `val` or `test`, for a folder that is named like a split."""
    return named[1].lower() if (named := _SPLIT.fullmatch(folder)) else None


def _of_one_split(*names: str) -> bool:
    """Splits number their files alike, so `train/1.jpg` must not pass for `val/1.jpg`."""
    return len({split_of(folder) for name in names for folder in folders_of(name)[:1]} - {None}) < 2


def short_names(paths: Iterable[str]) -> dict[str, str]:
    """Each file's name, with no more of its folders than it takes to tell all files apart."""
    parts = {path: tuple(filter(None, _SEPARATOR.split(path))) for path in paths}
    files = set(parts.values())
    depth = next(n for n in count(1) if len({file[-n:] for file in files}) == len(files))
    return {path: "/".join(file[-depth:]) for path, file in parts.items()}


def base_name(file_name: str) -> str:
    """A file's name without its folders, whichever system wrote it."""
    return file_name.replace("\\", "/").rpartition("/")[2]


def is_location(text: str) -> bool:
    """Whether `text` is a link, or a path that leads outside the data set's own folders."""
    return bool(_LINK.search(text) or _OUTSIDE.search(text))


def without_location(name: str) -> str:
    """A link or such a path, cut down to its file. Its other parts can hold credentials."""
    if not is_location(name):
        return name
    if _LINK.search(name):
        while (decoded := unquote(name)) != name:  # A link can be wrapped in another.
            name = decoded
        name = re.sub(r"^data:.*|[^/]*:[^/]*@|(?<=//)[^/]*@", "", name, flags=re.DOTALL)
        photos = [p for p in re.split(r"[/\\?&#;=]", name) if has_suffix(p, PHOTO_SUFFIXES)]
        name = photos[0] if photos else re.split(r"[?&#;]", name)[0]
    return base_name(name).lstrip("~")


def stem(file_name: str) -> str:
    """A file's name without folders and suffix."""
    name = composed(base_name(file_name))
    return name.rpartition(".")[0] or name


def has_suffix(name: str, suffixes: Collection[str]) -> bool:
    """Whether a file's name ends in one of `suffixes`, in either case."""
    return name[name.rfind(".") :].lower() in suffixes


def composed(name: str) -> str:
    """One spelling for accents, which macOS stores apart from their letters."""
    return unicodedata.normalize("NFC", name)
