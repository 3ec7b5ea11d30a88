"""Writes weights, the runtime and the user's code into a folder that MLflow loads."""

import json
import shutil
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from functools import cache
from pathlib import Path
from typing import Any

import mlflow.pyfunc
import yaml
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, DataType, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import Array, Object, Property

from ..data import Id
from ..errors import InputError, examples
from ..scoring.result import Result
from ..tracking import keys
from ..tracking.models import (
    EVIDENCE_FOLDER,
    MLMODEL,
    Model,
    digest_of,
    local_model,
    mlmodel_in,
    weights_digest,
)
from . import runtime
from .flavors import Flavor
from .labels import names_in_truth
from .options import judged_options
from .requirements import Environment
from .runtime.answers import ALWAYS
from .runtime.settings import METADATA_KEY, USER_CODE, Settings
from .trial import Trial, UnloadableError

_DESCRIBING = MLMODEL, "requirements.txt", "conda.yaml", "python_env.yaml"
_LOADER = "detmetrics_runtime_"
_RUN_LENGTHS = Object([Property("size", Array(DataType.long)), Property("counts", DataType.string)])
_OUTPUTS = {
    "boxes": Array(Array(DataType.double)),
    "scores": Array(DataType.double),
    "labels": Array(DataType.long),
    "names": Array(DataType.string),
    "masks": Array(_RUN_LENGTHS),
    "keypoints": Array(Array(Array(DataType.double))),
    "obb": Array(Array(Array(DataType.double))),
}


class Package:
    """Some local weights as an MLflow model. They stay at its root, under their own names.

    Attributes:
        settings: Until `complete`, only what is known without loading the weights.
    """

    def __init__(
        self,
        model: Model,
        flavor: Flavor,
        *,
        judged_by: Result | None = None,
        score_threshold: float = 0.0,
        class_names: Mapping[int, str] | None = None,
    ) -> None:
        earlier = settings_in(mlmodel_in(model))
        self._weights, self._code = _weights_in(model, earlier), flavor.code()
        assert self._weights.path is not None
        digest = weights_digest(self._weights)
        self.settings = Settings(
            flavor=flavor.name,
            weights=self._weights.path.name if self._weights.path.is_file() else ".",
            weights_digest=digest,
            options=judged_options(flavor.name, digest, judged_by, earlier) | {**flavor.options},
            class_names=dict(class_names or {}),
            score_threshold=float(score_threshold),
        )
        # Not of the files: `MLmodel` has a fresh id and time whenever it is written.
        parts = asdict(self.settings), self._weights.digest, digest_of(self._code), _loader_name()
        self.digest = keys.digest(json.dumps(parts, sort_keys=True), 64)

    def write(self, folder: Path) -> None:
        """Copy everything into `folder`, which then loads."""
        try:
            for path, source in self._sources().items():
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(source, folder / path)
        except OSError as error:
            raise InputError(f"The model cannot be packaged: {error}.") from None
        _describe(folder, self.settings, [])

    def complete(
        self, folder: Path, trial: Trial, result: Result, classes: Mapping[int, Id]
    ) -> Model:
        """Add to `folder` what its `trial` has shown, and the names of the labels' `classes`."""
        environment, rows = Environment(), trial.rows
        if editable := environment.editable(trial.imported, folder):
            raise UnloadableError(
                f"The model imports {examples(editable)} from a working copy, which no server can "
                "install. Add the folder of its package to code_paths (--code-path)."
            )
        outputs = [*ALWAYS, *trial.shapes, *(key for row in rows for key in row)]
        if not (trial.class_names or any(row["scores"] for row in rows)):
            outputs.append(result.protocol.shape.key)  # A function has had nothing to show.
        own = trial.class_names  # The truth may have classes that the weights lack.
        names = names_in_truth(classes, result.truth)
        names = own | {label: name for label, name in names.items() if label in own or not own}
        self.settings = replace(
            self.settings,
            class_names=dict(sorted(names.items())),
            input_size=trial.input_size,
            outputs=list(dict.fromkeys(outputs)),
        )
        requirements = environment.requirements({*trial.imported}, _unseen_needs(self.settings))
        _describe(folder, self.settings, requirements)
        paths = *self._sources(), *_DESCRIBING  # Not whatever the trial has left there.
        return Model(self.digest, {path: folder / path for path in paths}, folder)

    def _sources(self) -> dict[str, Path]:
        return {
            **self._weights.files,
            **{f"code/{_loader_name()}/{name}": file for name, file in _runtime_files().items()},
            **{f"{USER_CODE}/{path}": file for path, file in self._code.items()},
        }


def settings_in(mlmodel: Mapping[str, Any]) -> Settings | None:
    """None unless this package has made the model."""
    return Settings.of(mlmodel.get("metadata"))


def as_logged(model: Model, model_id: str | None, run_id: str | None) -> bytes | None:
    """Our `MLmodel` with the ids by which MLflow links metrics to it. None if it is not ours."""
    if not settings_in(mlmodel := mlmodel_in(model)):
        return None
    size = sum(file.stat().st_size for path, file in model.files.items() if path != MLMODEL)
    facts = {"model_id": model_id, "run_id": run_id, "model_size_bytes": size}
    return yaml.safe_dump(mlmodel | facts).encode()


def flavor_of(model: Model, settings: Settings) -> Flavor:
    """That of a local model which has been packaged before."""
    code = sorted((model.path or Path()).joinpath(USER_CODE).glob("*"))
    return Flavor(settings.flavor, None, tuple(code))


def _weights_in(model: Model, settings: Settings | None) -> Model:
    """Without what an earlier registration has put around them."""
    assert model.path is not None
    own = {path for path in model.files if path.startswith(f"{EVIDENCE_FOLDER}/")}
    if settings:
        code = f"{USER_CODE}/", f"code/{_LOADER}"
        own |= {path for path in model.files if path in _DESCRIBING or path.startswith(code)}
    elif MLMODEL in model.files:
        raise InputError("That is an MLflow model already. Leave out flavor (--flavor).")
    own |= {"registered_model_meta"} & model.files.keys()  # MLflow adds it to a download.
    files = {path: file for path, file in model.files.items() if path not in own}
    if taken := [path for path in files if path in _DESCRIBING]:
        raise InputError(
            f"The weights' folder has {examples(taken)}, a name that the MLflow model needs. "
            "Add it to leave_out (--leave-out)."
        )
    if not own:
        return model
    if len(files) == 1 and (settings is None or settings.weights != "."):
        return local_model(next(iter(files.values())))
    return Model(digest_of(files), files, model.path)


def _describe(folder: Path, settings: Settings, requirements: Sequence[str]) -> None:
    """Write the model's `MLmodel` and the files of its environment."""
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example")
        # MLflow wants an empty folder, and adds files from the current one, such as uv.lock.
        mlflow.pyfunc.save_model(
            saved := Path(scratch, "model"),
            loader_module=_loader_name(),
            code_paths=[str(folder / "code" / _loader_name())],
            signature=_signature(settings),
            pip_requirements=list(requirements),
            metadata={METADATA_KEY: asdict(settings)},
        )
        for name in _DESCRIBING:
            shutil.copyfile(saved / name, folder / name)


def _unseen_needs(settings: Settings) -> Iterator[str]:
    """Distributions that a trial need not have imported."""
    if "masks" in settings.outputs:
        yield "pycocotools"
    if settings.flavor == "ultralytics" and settings.weights.endswith(".onnx"):
        yield "onnx"  # Ultralytics would run pip for it.


def _signature(settings: Settings) -> ModelSignature:
    outputs = [ColSpec(_OUTPUTS[name], name) for name in settings.outputs or ALWAYS]
    threshold = ParamSpec("score_threshold", DataType.double, settings.score_threshold)
    inputs = Schema([ColSpec(DataType.binary, "image")])
    return ModelSignature(inputs, Schema(list(outputs)), ParamSchema([threshold]))


def _runtime_files() -> dict[str, Path]:
    return {file.name: file for file in sorted(Path(runtime.__file__).parent.glob("*.py"))}


@cache
def _loader_name() -> str:
    """Of two models whose loaders had one name, the second would run the first one's code."""
    return _LOADER + digest_of(_runtime_files())[:12]
