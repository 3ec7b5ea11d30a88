"""Lets a model import its own copy of the user's modules, whatever else has those names."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

_PLUGIN = "mlflow_detmetrics"
_swapping = threading.RLock()


class UserCode:
    """The modules in one folder. Two models, and the program around them, can each have a `model`.

    Their own names are kept, since checkpoints and configurations refer to them.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self._names = {each.name.partition(".")[0] for each in folder.glob("*")}
        self._modules: dict[str, Any] = {}
        if self._names and find_spec(_PLUGIN) is None:
            # A training script calls `autolog` at its top. In serving there is nothing to log.
            self._names.add(_PLUGIN)
            self._modules[_PLUGIN] = MagicMock(name=_PLUGIN)

    @contextmanager
    def importable(self) -> Iterator[None]:
        if not self._names:
            yield
            return
        with _swapping:
            others = self._swap_in(self._modules)
            sys.path.insert(0, self._folder)
            try:
                yield
            finally:
                sys.path.remove(self._folder)
                self._modules = self._swap_in(others)

    def _swap_in(self, modules: dict[str, Any]) -> dict[str, Any]:
        """Return the modules that had our names until now."""
        taken = [name for name in list(sys.modules) if name.partition(".")[0] in self._names]
        replaced = {name: sys.modules.pop(name) for name in taken}
        sys.modules.update(modules)
        return replaced
