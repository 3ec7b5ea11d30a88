"""`compare`. MLflow is imported only where a run is involved."""

from ..api.comparison import Comparison, compare_results, comparison_text
from ..api.result import Result
from ..errors import InputError, quote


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
    """How a candidate differs from a baseline, with paired bootstrap intervals.

    Args:
        baseline, candidate: Results, or the ids of runs.
        resamples, seed: Of the bootstrap.
        prefix, step: Which evaluation of a run, as for `load`.
        log: Put the table and the picture in the candidate's run.

    Raises:
        InputError: The two have different truth or settings. The message says what differs.
    """
    results = [_as_result(side, prefix, step) for side in (baseline, candidate)]
    if log and results[1].source is None:
        raise InputError("With log=True, the candidate must be a run's id, or loaded from one.")
    comparison = compare_results(*results, resamples=resamples, seed=seed)
    if log:
        _log(comparison, *results)
    return comparison


def _as_result(given: Result | str, prefix: str, step: int | str) -> Result:
    if isinstance(given, Result):
        return given
    if not isinstance(given, str):
        raise InputError(f"compare takes results or run ids, not {quote(given)}.")
    from .loading import load

    return load(given, prefix=prefix, step=step)


def _log(comparison: Comparison, baseline: Result, candidate: Result) -> None:
    from ..report.plots.canvas import to_png
    from ..report.plots.comparison import plot_comparison
    from ..report.tables import summary_table
    from . import keys
    from .address import current_address
    from .artifacts import Artifacts
    from .runs import live_run
    from .store import connected
    from .tables import log_tables, table_json

    assert candidate.source is not None
    against = baseline.source.run_id if baseline.source else "baseline"
    folder = f"{keys.folder(candidate.source.prefix)}/comparisons/{against}"
    by_key = comparison.summary | {f"AP/{name}": d for name, d in comparison.per_class.items()}
    overlaps = {key: iou for key, _, iou, *_ in summary_table(candidate).rows}
    rows = [
        {"metric": key, **difference._asdict(), "iou": overlaps.get(key, overlaps["mAP"])}
        for key, difference in by_key.items()
    ]
    files = {
        f"{folder}/comparison.png": to_png(plot_comparison(comparison)),
        f"{folder}/comparison.txt": f"{comparison_text(comparison, 'utf-8')}\n".encode(),
    }
    with connected(current_address(candidate.source.run_id)) as client:
        run = live_run(client, candidate.source.run_id)
        for file in files.items():
            Artifacts(client, run.info.artifact_uri).replace(*file)
        log_tables(client, run, {f"{folder}/differences.json": table_json(rows)})
