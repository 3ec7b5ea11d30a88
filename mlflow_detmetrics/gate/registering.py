"""`register`: the gate, then the model version, the alias, and the record of the decision."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from mlflow import MlflowClient
from mlflow.entities import Run
from mlflow.entities.model_registry import ModelVersion

from ..arguments import checks_arguments
from ..errors import InputError, TrackingError, quote
from ..inputs.files.names import ClassMapSource, read_class_map
from ..inputs.files.photos import checked_folder
from ..scoring.result import Result, Source
from ..serving.flavors import CodePaths, FlavorSource, read_flavor
from ..tracking.client.address import current_address
from ..tracking.client.failures import complaint, is_outage
from ..tracking.client.runs import is_queue_name, live_run, run_of_queue
from ..tracking.client.store import connected
from ..tracking.history import History
from ..tracking.loading import distinct_evaluations, load_from, read_history
from ..tracking.open_runs import open_runs
from ..tracking.prefixes import Prefixes
from .aliases import mark_reported
from .candidate import Candidate
from .decision import Decision, description_of, record
from .definition import Check, Gate
from .entry import Entry, Offer
from .judging import run_checks
from .model_pages import link_model
from .promotion import forecast, holder_of, promote
from .registry import RegisteredModel, check_registry
from .versions import create_version, find_version, logged_model_of


@checks_arguments
def register(
    gate: Gate,
    run_id: str,
    model: str | os.PathLike[str],
    *,
    step: int | str | None = None,
    dry_run: bool = False,
    leave_out: Sequence[str] = (),
    flavor: FlavorSource | None = None,
    code_paths: CodePaths = (),
    flavor_options: Mapping[str, Any] | None = None,
    class_map: ClassMapSource | None = None,
    photos: str | os.PathLike[str] | None = None,
) -> Decision:
    """Register `model` if its evaluation in the run `run_id` passes `gate`, and record that there.

    Args:
        model: A file or folder of weights, or an MLflow URI.
        step: Of the evaluation of these very weights, as for `load`. Required if there are several.
        dry_run: Decide, and write nothing.
        leave_out: Patterns of names in the folder that are no part of the model: `["optim*"]`.
        flavor: Makes the weights an MLflow model, which is tried before it is registered:
            `"ultralytics"`, `"transformers"`, or a function of yours, or its `"module:name"`. That
            takes the weights' path, and returns a function from a PIL image to a dict of `boxes`
            (corners in its pixels), `scores` and `labels`. Its file is copied into the model.
        code_paths: More files and packages to copy, which the function or the weights import.
        flavor_options: For Ultralytics' `predict`, Transformers' image processor or your
            function: `{"imgsz": 1280}`. By default, those that `evaluate_model` was given.
        class_map: The truth's id or name for each of the model's labels, if the evaluation does
            not show that.
        photos: The folder of the evaluation's images, on which the model must agree with it. By
            default, the one that was known when this machine logged the evaluation.

    Returns:
        A `Decision`, with `passed`, `reasons`, `version` and `alias_moved`. It prints as text.

    Raises:
        InputError: A key of the gate, the step or the model cannot be found, or is ambiguous.
        TrackingError: MLflow cannot be reached, or refuses. It is safe to try again.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> run_id = dm.log(dm.evaluate(*dm.simulate()), step=3)
        >>> with open("weights.pt", "w") as file:
        ...     print("simulated weights", file=file)
        >>> dm.register(dm.Gate("detector", at_least={"mAP": 0.4}), run_id, "weights.pt").passed
        True
    """
    if not isinstance(leave_out, Iterable):
        raise InputError(f"leave_out is {quote(leave_out)}. Give patterns, such as ['optim*'].")
    how = read_flavor(flavor, code_paths, flavor_options)
    folder = None if photos is None else checked_folder(photos)
    patterns = [leave_out] if isinstance(leave_out, str) else [*leave_out]
    offer = Offer(model, how, patterns, folder, read_class_map(class_map))
    address = current_address(run_id)
    check_registry(address.tracking_uri, gate.name)
    open_runs.flush(run_id)
    with connected(address) as client:
        run_id = run_of_queue(client, run_id).info.run_id if is_queue_name(run_id) else run_id
        run, history = read_history(client, run_id, gate.prefix)
        _refuse_ambiguity(run, history, step)
        if step is None or step in ("last", "checkpoint"):
            _refuse_superseded(client, run, history)
        result = load_from(client, run, history, "last" if step is None else step)
        assert result.source is not None
        result.notes += _notes_on_later_training(history, result.source.step)
        return register_result(client, gate, result, result.source, offer, dry_run=dry_run)


def register_result(
    client: MlflowClient,
    gate: Gate,
    result: Result,
    source: Source,
    offer: Offer,
    *,
    dry_run: bool = False,
) -> Decision:
    gate.check_keys(result.protocol, result.per_class, result.truth.images)
    run, registered = live_run(client, source.run_id), RegisteredModel(client, gate.name)
    source = source._replace(run_name=run.info.run_name or "")
    candidate = Candidate(gate, result, source, run, registered)
    with ExitStack() as stack:
        entry, holder = Entry(candidate, offer, stack), holder_of(candidate)
        if difference := entry.difference():
            result.latency_ms = None  # It is another model's.
        checks = run_checks(gate, result, holder)
        trial = entry.try_out(difference) if all(check.passed for check in checks) else []
        decision = _decision(candidate, checks + trial)
        if trial and entry.settings:
            decision = replace(decision, trial_passed=decision.passed)
        version, is_new = find_version(candidate, entry.model), False
        if decision.passed and version is None and not dry_run:
            description = description_of(candidate, decision)
            version, is_new = create_version(candidate, entry.model, entry.settings, description)
    if version is not None:
        outcome = "Registered as" if is_new else "It is registered already, as"
        outcome = outcome if decision.passed else "This does not undo its earlier registration as"
        decision = decision.adding(f"{outcome} version {version.version}.")
    if dry_run:
        if decision.passed and gate.alias:
            number = 0 if version is None else int(version.version)
            moves, why = forecast(candidate, gate.alias, holder, number)
            verb = "move" if moves else "stay"
            decision = decision.adding(f"The alias {gate.alias} would {verb}: {why}.")
        return decision.adding("This is a dry run: nothing was written.")
    if decision.passed and version is not None:
        return _complete(candidate, decision, version)
    record(candidate, decision)
    return decision


def _decision(candidate: Candidate, checks: list[Check]) -> Decision:
    result, checks = candidate.result, sorted(checks, key=lambda check: check.passed)
    return Decision(
        name=candidate.gate.name,
        step=candidate.source.step,
        passed=all(check.passed for check in checks),
        reasons=[check.reason for check in checks],
        images=len(result.truth.images),
        objects=len(result.truth),
        notes=list(result.notes),
    )


def _complete(candidate: Candidate, decision: Decision, version: ModelVersion) -> Decision:
    """All that follows the making of a version. Each step can be taken again by a retry."""
    registered, alias = candidate.registered, candidate.gate.alias
    try:
        decision = _linked(candidate, replace(decision, version=version.version), version)
        if alias:
            moved, why = promote(candidate, alias, int(version.version))
            reason = f"The alias {alias} {'moves to it' if moved else 'stays'}: {why}."
            decision = replace(decision, alias_moved=moved).adding(reason)
        record(candidate, decision)
    except Exception as error:
        cause = complaint(error, registered.client.tracking_uri)
        doubt = f", and may have the alias {alias}" if alias else ""
        raise TrackingError(
            f"{cause} The model is version {version.version}{doubt}. "
            "Register it again to complete that, and to learn the outcome."
        ) from None
    if alias and decision.alias_moved:
        mark_reported(registered, alias, int(version.version))
    return decision


def _linked(candidate: Candidate, decision: Decision, version: ModelVersion) -> Decision:
    """A link that is refused, as to someone else's model, does not undo the registration."""
    try:
        if model_id := logged_model_of(candidate.registered, version):
            link_model(candidate, model_id, version)
    except Exception as error:
        if is_outage(error):
            raise
        cause = complaint(error, candidate.registered.client.tracking_uri)
        return decision.adding(f"The Models page may lack its version or metrics. {cause}")
    return decision


def _notes_on_later_training(history: History, step: int) -> list[str]:
    """Only a note: a resumed training and a fresh validation can go back in their steps too."""
    steps = [each.step for each in history.evaluations]
    later = steps[len(steps) - steps[::-1].index(step) :] if step in steps else []
    if min(later, default=step) >= step:
        return []
    return [
        f"After step {step}, the run went back to step {min(later)}. If that was a second "
        "training, make sure that it has not replaced these weights."
    ]


def _refuse_superseded(client: MlflowClient, run: Run, history: History) -> None:
    """The run's latest weights may have been scored with other settings, under another prefix."""
    for prefix in Prefixes(run).renamed_from(history.prefix):
        ours, theirs = history.evaluations, History(client, run, prefix, ()).evaluations
        if ours and theirs and theirs[-1].timestamp > ours[-1].timestamp:
            raise InputError(
                f"Run {run.info.run_id} has a later evaluation with other settings, under the "
                f"prefix {quote(prefix)}. Give that prefix, or the number of the step."
            )


def _refuse_ambiguity(run: Run, history: History, step: int | str | None) -> None:
    run_id, last = run.info.run_id, history.last
    if step is None and (count := len(distinct_evaluations(run, history))) > 1:
        raise InputError(
            f"Run {run_id} has {count:,} evaluations. Say which one is of these "
            "weights, with step (--step): a number, 'best', 'last' or 'checkpoint'."
        )
    if step == "last" and last and not (newest := history.evaluations[-1]).is_same(last):
        raise InputError(
            f"In run {run_id}, 'last' is ambiguous: the highest step is {last.step}, but step "
            f"{newest.step} was logged after it, as by a second training. Log the evaluation of "
            "these weights with checkpoint=True, and give step='checkpoint'."
        )
