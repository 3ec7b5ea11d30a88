"""`log` and `finish`."""

import atexit
import concurrent.futures.thread  # noqa: F401  Its exit handler must be registered before ours.
import logging
import operator
import os
import sys
import threading
from collections import defaultdict
from typing import Any

from ..api.result import Result
from ..errors import InputError, quote
from .address import Address, current_address
from .keys import check_prefix
from .logbook import NO_SPOOL, Logbook, LogOptions

_MOST_OPEN_RUNS = 16  # Each holds its last results, and a sweep may never call `finish`.

_logger = logging.getLogger(__name__)
_lock = threading.Lock()
# By process id: a forked data loader must not finish its parent's runs.
_open: dict[int, dict[Address, Logbook]] = defaultdict(dict)


def log(
    result: Result,
    *,
    step: int | None = None,
    prefix: str = "val",
    run_id: str | None = None,
    synchronous: bool = True,
    score_threshold: float | None = None,
    evidence: bool = True,
    checkpoint: bool = False,
    embed_photos: bool = False,
    photos: str | os.PathLike[str] | None = None,
) -> str | None:
    """Log a result's scalars, pictures and tables to an MLflow run.

    Trouble with MLflow is never raised. It is warned of, and the data waits in the spool.

    Args:
        step: By default, the one after the run's highest.
        prefix: The split. Whatever differs from COCO boxes is added: `val/segm`, `val/iou_30`.
        run_id: By default the active run. Without one, a run is started, which `finish` ends.
        synchronous: Wait for MLflow, for up to 15 s. In a training loop, pass False.
        score_threshold: For the operating point. By default, the one with the best F1.
        evidence: Upload the truth and predictions, which `load`, `compare` and the gate need.
        checkpoint: These weights are the ones you keep, so keep this evidence too, besides that
            of the last step and of the best mAP.
        embed_photos: Upload small copies of the worst images, in their picture and in the report.
        photos: Their folder. By default, the one that `read_truth` was given or has found.

    Returns:
        The run's id, or None while a run of our own has not been started yet.
    """
    if not isinstance(result, Result):
        raise InputError(f"log takes what evaluate returns, not {quote(result)}.")
    check_prefix(prefix)
    options = LogOptions(
        score_threshold=score_threshold, evidence=evidence, embed_photos=embed_photos, photos=photos
    )
    options.photos_to_embed(result.truth)
    step = None if step is None else _whole_step(step)
    if result.is_replica:
        return run_id
    try:
        logbook = logbook_for(current_address(run_id))
    except OSError as error:
        _logger.warning(NO_SPOOL, error)
        return run_id
    entry = logbook.add(result, prefix, step, options)
    if checkpoint and evidence:
        logbook.keep_as_checkpoint(entry)
    if synchronous:
        logbook.flush()
    return logbook.courier.address.run_id


def finish(run_id: str | None = None) -> None:
    """Wait for the writer, and add what is logged once per run.

    It is safe to call twice, and it runs at exit for any run that still needs it.

    Args:
        run_id: By default the active run; if nothing was logged to that, every open run.
    """
    current = _find(current_address(run_id))
    for address in [current] if current or run_id else list(_open[os.getpid()]):
        if address is not None:
            finish_logbook(address)


def flush(address: Address) -> None:
    """Before a run is read: wait for whatever this process still has to deliver to it."""
    if (key := _find(address)) and (logbook := _open[os.getpid()].get(key)):
        logbook.flush()


def logbook_for(address: Address) -> Logbook:
    """The open logbook of a run, opened now if need be."""
    logbooks = _open[os.getpid()]
    with _lock:
        address = _find(address) or address
        logbook = logbooks.pop(address) if address in logbooks else Logbook(address)
        logbooks[address] = logbook
    if len(logbooks) > _MOST_OPEN_RUNS:
        finish_logbook(next(iter(logbooks)))
    return logbook


def finish_logbook(address: Address, status: str = "FINISHED") -> Logbook | None:
    """Finish a run's logbook, and return it if it was open."""
    with _lock:
        logbook = _open[os.getpid()].pop(_find(address) or address, None)
    if logbook is not None:
        logbook.finish(status)
    return logbook


def _find(address: Address) -> Address | None:
    """The key of a run's open logbook. A run that we started is also found by its id."""
    for key, logbook in list(_open[os.getpid()].items()):
        if key == address or (address.run_id and address.run_id == logbook.courier.address.run_id):
            return key
    return None


def _whole_step(step: Any) -> int:
    try:
        if abs(number := operator.index(step)) < 2**63:
            return number
    except TypeError:
        pass
    raise InputError(f"step is {quote(step)}. Give a whole number, such as the epoch.")


def _finish_at_exit() -> None:
    crashed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    for address in list(_open[os.getpid()]):
        finish_logbook(address, "FAILED" if crashed else "FINISHED")


# The first runs while thread pools still take work, which uploads to cloud storage need, and in
# `multiprocessing` children. The second catches what other threads log after it.
threading._register_atexit(_finish_at_exit)  # type: ignore[attr-defined]
atexit.register(_finish_at_exit)
