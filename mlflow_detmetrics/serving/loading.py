"""Loads a model into this process, and learns which one it is."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import mlflow.pyfunc

from ..data.file_names import without_location
from ..errors import InputError, quote
from ..scoring.result import ModelOrigin
from ..tracking.client.address import current_address, without_credentials
from ..tracking.client.store import connected
from ..tracking.models import MLMODEL, Model, fetched, is_uri, local_model, located, pinned
from .flavors import CURE, RAW, Flavor
from .package import Package
from .runtime.settings import Settings


@contextmanager
def loaded(model: Any, flavor: Flavor | None) -> Iterator[tuple[Any, ModelOrigin]]:
    """MLflow's `PyFuncModel`. Its files last as long as the block."""
    if isinstance(model, mlflow.pyfunc.PyFuncModel) and flavor is None:
        name = f"models:/{model.model_id}" if model.model_id else ""
        yield model, _origin(model, name, model.model_id)
        return
    if not isinstance(model, str | os.PathLike):
        raise InputError(f"model is {quote(model)}. Give an MLflow model's URI, or a path.")
    given, leave_out = os.fspath(model), flavor.leave_out if flavor else ()
    with ExitStack() as stack:
        if is_uri(given):
            with connected(current_address()) as client:
                name, model_id = pinned(client, given)
                found = stack.enter_context(located(client, name, leave_out))
                found = stack.enter_context(fetched(client, found, leave_out))
            name = name if name.startswith(("models:/", "runs:/")) else without_location(name)
        else:
            name, model_id, found = Path(given).name, None, local_model(given, leave_out)
        detector = _load(_folder_of(found, flavor, stack), name)
        model_id = None if flavor else model_id  # With a flavor it is another model.
        yield detector, _origin(detector, name, model_id)


def _folder_of(model: Model, flavor: Flavor | None, stack: ExitStack) -> Path | None:
    if flavor is None or flavor.name == RAW:
        return model.path if MLMODEL in model.files else None
    scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
    Package(model, flavor).write(folder := Path(stack.enter_context(scratch)))
    return folder


def _load(folder: Path | None, name: str) -> Any:
    if folder is None:
        raise InputError(f"{quote(name)} is raw weights, which MLflow cannot load. {CURE}")
    try:
        return mlflow.pyfunc.load_model(str(folder))
    except Exception as error:
        cause = without_credentials(f"{type(error).__name__}: {error}", "").rstrip(".")
        raise InputError(f"The model {quote(name)} does not load. {cause}.") from error


def _origin(detector: Any, name: str, model_id: str | None) -> ModelOrigin:
    if settings := Settings.of(detector.metadata.metadata):
        return ModelOrigin(
            name, model_id, settings.weights_digest, settings.flavor, settings.options
        )
    return ModelOrigin(name, model_id, detector.metadata.model_uuid or "unknown")
