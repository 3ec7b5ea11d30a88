"""Pins the distributions whose modules a model has imported. MLflow's guess leaves out torch."""

import json
import os
from collections.abc import Collection, Iterable
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from ..tracking.client.address import public_uri
from .flavors import is_installed

_OF_THE_RUNTIME = "mlflow", "numpy", "pandas", "pillow"
# Their versions change a model's answers, so they are pinned even where another brings them in.
_DECISIVE = {
    *_OF_THE_RUNTIME,
    *("onnx", "onnxruntime", "opencv-python", "opencv-python-headless", "pycocotools", "timm"),
    *("torch", "torchvision", "transformers", "ultralytics"),
}


class Environment:
    """What is installed."""

    def __init__(self) -> None:
        self._distributions: dict[str, metadata.Distribution] = {}
        for each in metadata.distributions():
            self._distributions.setdefault(canonicalize_name(each.metadata["Name"] or ""), each)

    def requirements(self, imported: Collection[str], more: Iterable[str] = ()) -> list[str]:
        """For a model that has `imported` these files, and needs some `more` distributions."""
        names = {name for name in self._distributions if self._has_any(name, imported)}
        names |= {*_OF_THE_RUNTIME, *more} & self._distributions.keys()
        # The others follow, in the builds that suit the server: CUDA's exist only for Linux.
        for name in sorted(names - _DECISIVE):
            if name in self._needed_by(names - {name}):
                names.remove(name)
        return [self._pinned(name) for name in sorted(names)]

    def editable(self, imported: Collection[str], model: Path) -> list[str]:
        """The distributions whose working copies the model imports. No server can install those."""
        loose = [file for file in map(Path, imported) if not is_installed(file)]
        outside = [file for file in loose if not file.is_relative_to(model)]
        return [
            name
            for name in self._distributions
            if (origin := self._origin(name)).get("dir_info", {}).get("editable")
            if name != "mlflow-detmetrics"
            if any(f.is_relative_to(url2pathname(urlsplit(origin["url"]).path)) for f in outside)
        ]

    def _has_any(self, name: str, files: Collection[str]) -> bool:
        distribution = self._distributions[name]
        root, lines = distribution.locate_file(""), distribution.read_text("RECORD") or ""
        paths = (line.partition(",")[0].replace("/", os.sep) for line in lines.splitlines())
        return any(f"{root}{os.sep}{path}" in files for path in paths)

    def _needed_by(self, names: Iterable[str]) -> set[str]:
        needed, waiting = set[str](), list(names)
        while waiting:
            distribution = self._distributions.get(waiting.pop())
            for each in map(Requirement, (distribution.requires or ()) if distribution else ()):
                applies = each.marker is None or each.marker.evaluate({"extra": ""})
                if applies and (name := canonicalize_name(each.name)) not in needed:
                    needed.add(name)
                    waiting.append(name)
        return needed

    def _pinned(self, name: str) -> str:
        """An index has neither a local build such as `+cu126`, nor what came from a repository."""
        if source := (origin := self._origin(name)).get("vcs_info"):
            inner = f"#subdirectory={origin['subdirectory']}" if "subdirectory" in origin else ""
            url = (
                origin["url"]
                if origin["url"].startswith("ssh://git@")
                else public_uri(origin["url"])
            )
            return f"{name} @ {source['vcs']}+{url}@{source['commit_id']}{inner}"
        return f"{name}=={self._distributions[name].version.partition('+')[0]}"

    def _origin(self, name: str) -> dict[str, Any]:
        return json.loads(self._distributions[name].read_text("direct_url.json") or "{}")
