"""`compare` and `changed_images`. MLflow is imported only where a run is involved."""

from typing import TYPE_CHECKING

from ..analysis.comparison.changes import Changes
from ..analysis.comparison.differences import Comparison, compare_results
from ..analysis.operating_point import ScoreThreshold
from ..arguments import checks_arguments
from ..errors import InputError
from ..scoring.result import Result

if TYPE_CHECKING:
    from pandas import DataFrame


@checks_arguments
def compare(
    baseline: Result | str,
    candidate: Result | str,
    *,
    resamples: int = 1000,
    seed: int = 0,
    prefix: str = "val",
    step: int | str = "last",
    log: bool = False,
) -> Comparison:
    """Say how a candidate differs from a baseline, with paired bootstrap intervals.

    Args:
        baseline, candidate: Results, or the ids of runs.
        resamples, seed: Of the bootstrap.
        prefix, step: Which evaluation of a run, as for `load`.
        log: Put the table, the picture and the report of both in the candidate's run.

    Returns:
        A `Comparison`, with `summary`, `per_class` and a `verdict`. It prints as tables.

    Raises:
        InputError: The two have different truth or settings. The message says what differs.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> baseline, candidate = (dm.evaluate(*dm.simulate(skill)) for skill in (0.6, 0.8))
        >>> dm.compare(baseline, candidate).summary["mAP"].significant
        True
    """
    results = [_as_result(side, prefix, step) for side in (baseline, candidate)]
    if log and results[1].source is None:
        raise InputError("With log=True, the candidate must be a run's id, or loaded from one.")
    comparison = compare_results(*results, resamples=resamples, seed=seed)
    if log:
        _log(comparison, *results)
    return comparison


@checks_arguments
def changed_images(
    baseline: Result | str,
    candidate: Result | str,
    *,
    score_threshold: ScoreThreshold = None,
    prefix: str = "val",
    step: int | str = "last",
) -> "DataFrame":
    """List the images on which a candidate does better or worse than a baseline.

    Args:
        baseline, candidate: Results, or the ids of runs.
        score_threshold: For both. By default, each is read at its own best F1.
        prefix, step: Which evaluation of a run, as for `load`.

    Returns:
        A pandas frame, the worst image first: `image_id` and `file_name`; how many objects only
        the candidate hits (`fixed`) and only the baseline (`broken`); and the candidate's
        `false_alarms` less the baseline's.

    Raises:
        InputError: The two have different truth or settings. The message says what differs.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> baseline, candidate = (dm.evaluate(*dm.simulate(skill)) for skill in (0.6, 0.8))
        >>> changes = dm.changed_images(baseline, candidate)
        >>> bool(changes["fixed"].sum() > changes["broken"].sum())
        True
    """
    results = [_as_result(side, prefix, step) for side in (baseline, candidate)]
    return Changes(results[0], results[1], score_threshold).to_frame()


def _as_result(given: Result | str, prefix: str, step: int | str) -> Result:
    if isinstance(given, Result):
        return given
    from .loading import load

    return load(given, prefix=prefix, step=step)


def _log(comparison: Comparison, baseline: Result, candidate: Result) -> None:
    from ..display.html import with_caption
    from ..report.page.document import report_page
    from ..report.plots.canvas import to_png
    from ..report.plots.comparison import plot_comparison
    from ..report.review import Review
    from ..scoring.tables import summary_table
    from . import keys
    from .client.address import current_address
    from .client.artifacts import Artifacts
    from .client.runs import live_run
    from .client.store import connected
    from .client.tables import log_tables, table_json

    assert candidate.source is not None
    against = baseline.source.run_id if baseline.source else "baseline"
    folder = f"{keys.folder(candidate.source.prefix)}/comparisons/{against}"
    overlaps = {key: iou for key, _, iou, *_ in summary_table(candidate).rows}
    rows = [
        {"metric": key, **difference._asdict(), "iou": overlaps.get(key, overlaps["mAP"])}
        for key, difference in comparison.by_key.items()
    ]
    page = with_caption(
        report_page(Review(candidate, None, None), comparison), str(candidate.source)
    )
    files = {
        f"{folder}/comparison.html": page.encode(errors="replace"),
        f"{folder}/comparison.png": to_png(plot_comparison(comparison)),
        f"{folder}/comparison.txt": f"{comparison.to_text('utf-8')}\n".encode(),
    }
    with connected(current_address(candidate.source.run_id)) as client:
        run = live_run(client, candidate.source.run_id)
        for file in files.items():
            Artifacts(client, run.info.artifact_uri).replace(*file)
        log_tables(client, run, {f"{folder}/differences.json": table_json(rows)})
