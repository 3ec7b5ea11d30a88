"""A flavor: the way to load some weights, and the user's code that this takes."""

import ast
import inspect
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..errors import InputError, examples, quote

FlavorSource = str | Callable[..., Any]
CodePaths = Sequence[str | os.PathLike[str]]

RAW = "raw"
# What a Transformers checkpoint holds only so that training can resume.
TRAINING_STATE = (
    *("*optimizer*", "scheduler.pt", "scaler.pt", "rng_state*", "global_step*"),
    *("trainer_state.json", "training_args.bin"),
)
_LEFT_OUT = {"ultralytics": (), "transformers": TRAINING_STATE, RAW: ()}
_OUR_NAME = "mlflow_detmetrics"
CURE = "Pass flavor (--flavor): 'ultralytics', 'transformers', or a function that loads them."
_CHOICES = "Give 'ultralytics', 'transformers', or a function that loads the weights."


@dataclass(frozen=True)
class Flavor:
    """How to load.

    Attributes:
        name: A built-in one, or `module:function` as the model imports it.
        file: The function's own, unless it is installed.
        is_guessed: A framework has offered it, and the user has not asked for it.
    """

    name: str
    file: Path | None = None
    code_paths: tuple[Path, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)
    is_guessed: bool = False

    @property
    def leave_out(self) -> tuple[str, ...]:
        """Hidden files, such as those of Git, can hold credentials."""
        return () if self.name == RAW else (".*", *_LEFT_OUT.get(self.name, ()))

    @property
    def argument(self) -> str:
        """For `--flavor`, in any folder."""
        return f"{self.file}:{self.name.partition(':')[2]}" if self.file else self.name

    def code(self) -> dict[str, Path]:
        """The files to copy, by their paths in the copy."""
        files = dict(_files_of(self.code_paths))
        if self.file is None or self.file in files.values():
            return files
        return files | {self.file.name: self.file}


def read_flavor(
    flavor: FlavorSource | None,
    code_paths: CodePaths = (),
    options: Mapping[str, Any] | None = None,
) -> Flavor | None:
    """Check the user's arguments, as far as that is possible without running their code."""
    paths, options = checked_code_paths(code_paths), _checked_options(options)
    if flavor is None:
        if paths or options:
            raise InputError("code_paths and flavor_options need a flavor (--flavor) too.")
        return None
    if isinstance(flavor, str) and flavor in _LEFT_OUT:
        return Flavor(flavor, None, paths, options)
    module, file, function = _named(flavor) if isinstance(flavor, str) else _defined(flavor)
    if module and is_installed(file):
        return Flavor(f"{module}:{function}", None, paths, options)
    copy = next((name for name, each in _files_of(paths) if each == file), file.name)
    dotted = copy.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    found, top = Flavor(f"{dotted}:{function}", file, paths, options), module.partition(".")[0]
    if "/" not in copy:
        _require_neighbours(file, found, top)
    elif module and dotted != module:
        raise InputError(
            f"code_paths would make {module} into {dotted}. Name {quote(top)} itself there, and "
            "not a folder above it."
        )
    return found


def is_installed(file: Path) -> bool:
    return bool({"site-packages", "dist-packages"} & {*file.parts})


def _defined(function: Any) -> tuple[str, Path, str]:
    if not inspect.isfunction(function):
        raise InputError(f"flavor is {quote(function)}. {_CHOICES}")
    module, name = sys.modules.get(function.__module__), function.__name__
    file = Path(getattr(module, "__file__", None) or "")
    if getattr(module, name, None) is not function or not _is_source(file):
        raise InputError(
            f"The flavor {function.__qualname__} cannot be imported, and so cannot be served. "
            "Define it with def, at the top level of a .py file."
        )
    if function.__module__ != "__main__":
        return function.__module__, file.resolve(), name
    if b"__main__" not in file.read_bytes():
        raise InputError(
            f"The model would import {file.name} for {name}, and so run all of that script. Put "
            f'the rest of it under `if __name__ == "__main__":`, or {name} in a file of its own.'
        )
    return "", file.resolve(), name


def _named(text: str) -> tuple[str, Path, str]:
    """`module:function` or `file.py:function`. The current folder is searched first."""
    module, _, function = text.rpartition(":")
    if not (module and function.isidentifier()):
        raise InputError(f"flavor is {quote(text)}. {_CHOICES} As text, that is module:function.")
    if module.endswith(".py"):
        file, module = Path(module).expanduser(), ""
    else:
        file = next(filter(_is_source, _places_of(module)), Path())
    if not _is_source(file):
        raise InputError(f"The module of the flavor {quote(text)} is not found from this folder.")
    return module, file.resolve(), function


def _places_of(module: str) -> Iterator[Path]:
    """Where its file may be. Nothing is imported, since that would run the user's code here."""
    top, *inner = module.split(".")
    spec = find_spec(top) if top.isidentifier() and top != "__main__" else None
    installed = (spec.submodule_search_locations or [spec.origin or top]) if spec else []
    for root in (top, *installed):
        place = str(Path(root.removesuffix(".py"), *inner))
        yield from (Path(f"{place}.py"), Path(place, "__init__.py"))


def _is_source(file: Path) -> bool:
    return file.suffix == ".py" and file.is_file()


def _require_neighbours(file: Path, flavor: Flavor, package: str) -> None:
    """What the file imports from beside it would else be missed only after the training."""
    try:
        statements = ast.parse(file.read_bytes(), file.name).body
    except (SyntaxError, ValueError) as error:
        raise InputError(f"The flavor's file cannot be imported: {error}.") from None
    modules = [each.name for s in statements if isinstance(s, ast.Import) for each in s.names]
    modules += [s.module or "" for s in statements if isinstance(s, ast.ImportFrom) and not s.level]
    copied = {path.partition("/")[0].removesuffix(".py") for path in flavor.code()}
    names = sorted({module.partition(".")[0] for module in modules} - copied - {_OUR_NAME})
    is_relative = any(isinstance(each, ast.ImportFrom) and each.level for each in statements)
    if is_relative or package in names:
        raise InputError(
            f"{file.name} imports from its package, which the model then needs too. Add the "
            "package's folder to code_paths (--code-path)."
        )
    beside = (path for name in names for path in (f"{name}.py", f"{name}/__init__.py"))
    if lacking := [path.partition("/")[0] for path in beside if (file.parent / path).is_file()]:
        raise InputError(
            f"{file.name} imports {examples(lacking)} from its folder, which the model then needs "
            "too. Add that to code_paths (--code-path)."
        )


def _files_of(code_paths: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    """Without hidden ones such as `.env`, which hold credentials."""
    for path in code_paths:
        for file in sorted(filter(Path.is_file, [path, *path.rglob("*")])):
            inner = file.relative_to(path).parts
            if not any(part.startswith(".") or part == "__pycache__" for part in inner):
                yield "/".join([path.name, *inner]), file


def checked_code_paths(code_paths: Any) -> tuple[Path, ...]:
    listed = [code_paths] if isinstance(code_paths, str | os.PathLike) else code_paths or ()
    if not (isinstance(listed, Sequence) and all(isinstance(p, str | os.PathLike) for p in listed)):
        raise InputError(f"code_paths is {quote(code_paths)}. Give a list of files and folders.")
    paths = tuple(dict.fromkeys(Path(path).expanduser().resolve() for path in listed))
    if missing := [path.name for path in paths if not path.exists()]:
        raise InputError(f"code_paths names {examples(missing)}, which does not exist.")
    if len({path.name for path in paths}) < len(paths):
        raise InputError("Two of code_paths have one name. Give the folder that holds them.")
    return paths


def _checked_options(options: Any) -> dict[str, Any]:
    """As they will be when they are read back from the model."""
    try:
        return json.loads(json.dumps({**(options or {})}))
    except (TypeError, ValueError):
        raise InputError(
            f"flavor_options is {quote(options)}. Give a dict of what JSON can hold, such as "
            "{'imgsz': 1280}."
        ) from None
