"""`log` and `finish`, and logging for a command."""

import os
import threading
from collections.abc import Iterable, Mapping

from ..arguments import arguments_for, checks_arguments
from ..scoring.result import Result
from .client.address import Address, current_address
from .exiting import status_now
from .open_runs import open_runs
from .options import LogOptions, checked_step
from .prerendering import Prerendered
from .run_logger import RunLogger

_this_thread = threading.local()


@checks_arguments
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
    """Log the metrics, pictures and tables of a `result` to an MLflow run.

    Trouble with MLflow is never raised. It is warned of, and the data waits in the spool.

    Args:
        step: By default, the one after the run's highest.
        prefix: The split. Whatever differs from COCO boxes is added: `val/segm`, `val/iou_30`.
        run_id: By default the active run. Without one, a run is started, which `finish` ends.
        synchronous: Wait for MLflow, for up to 15 s. In a training loop, pass False.
        score_threshold: For the operating point. By default, the one with the best F1.
        evidence: Upload the truth and predictions, which `load`, `compare` and the gate need.
            With False, nothing about single images is uploaded.
        checkpoint: These weights are the ones you keep. The report describes this evaluation, and
            its evidence is kept besides that of the last step and of the best mAP.
        embed_photos: Upload small copies of photos: the same few at each step, and more in the
            report.
        photos: Their folder. By default, the one that `read_truth` was given or has found.

    Returns:
        The run's id, or None while a run of our own has not been started yet.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> run_id = dm.log(dm.evaluate(*dm.simulate()), step=3)
        >>> dm.finish()
    """
    options = LogOptions(**arguments_for(LogOptions, locals()))
    options.photos_to_embed(result)
    step = checked_step(step)
    if result.is_replica:
        return run_id
    _this_thread.has_logged = True
    with open_runs.logger(current_address(run_id)) as logger:
        logger.add(logger.prepare(result, step, options), checkpoint=checkpoint)
    if synchronous:
        logger.flush(briefly=True)
    return logger.address.run_id


@checks_arguments
def finish(run_id: str | None = None) -> None:
    """Add what is logged once per run, and wait for MLflow.

    It is safe to call twice, and it runs at exit for any run that still needs it. A run that `log`
    started is ended: as Failed if an exception is on its way.

    Args:
        run_id: By default the active run. If nothing was ever logged to that, every open run or,
            on a thread other than the main one, those that this thread has logged to.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> for epoch in range(2):
        ...     _ = dm.log(dm.evaluate(*dm.simulate()), step=epoch, synchronous=False)
        >>> dm.finish()
    """
    address, thread = current_address(run_id), threading.current_thread()
    is_worker = thread is not threading.main_thread() and hasattr(_this_thread, "has_logged")
    loggers = [each for each in open_runs.all() if not is_worker or thread in each.threads]
    if of_run := open_runs.of_run(address.run_id):
        loggers = of_run
    elif run_id or open_runs.was_finished(address.run_id):
        return
    open_runs.finish(loggers, status_now())


def log_all(
    address: Address,
    steps: Iterable[tuple[int | None, Result]],
    options: LogOptions,
    tags: Mapping[str, str] | None = None,
    prerendered: Prerendered = dict,
) -> Address:
    """Log finished evaluations for a command, and return the address of their run.

    Args:
        tags: For the run, if it is a new one.
        prerendered: Returns the pictures and pages, where there is one step.

    Raises:
        InputError: The run is deleted, or cannot be found.
        TrackingError: Not everything has reached MLflow.
    """
    logger = RunLogger(address, in_training=False, tags=tags)
    for step, result in steps:
        logger.draw()
        evaluation = logger.prepare(result, step, options)
        evaluation.prerendered = prerendered
        logger.add(evaluation)
    logger.close()
    logger.wait_or_raise()
    return logger.address
