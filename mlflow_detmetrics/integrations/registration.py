"""Takes the best checkpoint through the gate, when training has ended."""

import json
import sys
from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

from ..errors import InputError, TrackingError
from ..gate.definition import Gate
from ..gate.entry import Offer
from ..gate.registering import register_result
from ..gate.registry import check_registry, registry_uri_for
from ..scoring.result import Source
from ..tracking.client.address import public_uri, without_credentials
from ..tracking.client.store import connected
from ..tracking.instructions import command_line, sync_command
from .checkpoints import Evaluated


def register_checkpoint(gate: Gate, evaluation: Evaluated, offer: Offer) -> str | None:
    """Print the decision. If the model can be tried again, return why, and how."""
    logged, logger, _ = evaluation
    address, prefix = logger.address, logger.prefix_given_to(logged)
    try:
        check_registry(address.tracking_uri, gate.name)
        if address.run_id is None or logged.step is None:
            raise TrackingError("The evaluation has not reached MLflow.")
        source = Source(address.run_id, "", prefix, logged.step)
        with connected(address) as client:
            decision = register_result(client, gate, logged.result, source, offer)
    except Exception as error:
        cause = str(error) if isinstance(error, InputError | TrackingError) else f"{error!r}."
        return (
            f"Registration did not complete. {without_credentials(cause, address.tracking_uri)} "
            f"Once that is put right, run these:\n  {sync_command(logger.queue.folder.parent)}\n"
            f"  {_command(replace(gate, prefix=prefix), evaluation, offer)}"
        )
    print(f"{decision}\n  The checkpoint is {public_uri(str(offer.model))}.", file=sys.stderr)
    if decision.trial_passed is False:
        command = _command(replace(gate, prefix=prefix), evaluation, offer)
        return f"The model has failed its trial. Once that is put right, run this:\n  {command}"
    return None


def _command(gate: Gate, evaluation: Evaluated, offer: Offer) -> str:
    """It works in any folder, and in a shell that has no more of the job's than its credentials."""
    logged, logger, _ = evaluation
    address = logger.address
    store, registry = address.tracking_uri, registry_uri_for(address.tracking_uri)
    options = [
        *_model_options(offer),
        ("step", f"checkpoint@{logged.timestamp}"),
        *_gate_options(gate),
        ("tracking-uri", public_uri(store)),
        ("registry-uri", None if registry == store else public_uri(registry)),
        ("workspace", address.workspace or None),
    ]
    words = ["mlflow-detmetrics", "register", address.run_id or logger.queue.folder.name]
    for name, value in options:
        if value is not None:
            words += [f"--{name}"] if value is True else [f"--{name}", str(value)]
    return command_line(*words)


def _model_options(offer: Offer) -> Iterator[tuple[str, object]]:
    path = str(offer.model)
    yield "model", public_uri(path) if "://" in path else Path(path).absolute()
    yield from (("leave-out", pattern) for pattern in offer.leave_out)
    if flavor := offer.flavor:
        yield "flavor", flavor.argument
        yield from (("code-path", each) for each in flavor.code_paths)
        yield from (("flavor-option", f"{k}={json.dumps(v)}") for k, v in flavor.options.items())


def _gate_options(gate: Gate) -> Iterator[tuple[str, object]]:
    for field in fields(gate):
        value = getattr(gate, field.name)
        option = field.name.replace("_", "-")
        if field.name in ("at_least", "at_most"):
            yield from ((option, f"{key}={float(limit)}") for key, limit in value.items())
        elif field.name == "options":  # Text may be a credential, so the command asks for it.
            for name, given in value.items():
                is_plain = isinstance(given, bool | int | float | None)
                yield "option", f"{name}={json.dumps(given)}" if is_plain else name
        elif value != field.default:
            yield option, value
