"""`mlflow-detmetrics eval`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import click

import mlflow_detmetrics as dm

from ..arguments import arguments_for
from ..display import as_text
from ..engine.options import make_protocol
from ..inputs.batches.rotated import ALL_FORMATS
from ..inputs.files.paths import user_path
from ..inputs.formats.text import is_text_folder
from ..scoring.crosscheck import require_pycocotools
from ..scoring.result import Result
from ..scoring.tables import result_tables
from ..tracking.options import LogOptions
from . import options
from .output import say, show, show_json

_BOX_FORMAT = click.Choice(ALL_FORMATS)


@click.command("eval")
@click.argument("truth_path", metavar="TRUTH")
@click.argument("predictions_path", metavar="[PREDICTIONS]", required=False)
@click.option("--model", metavar="URI", help="In place of PREDICTIONS: run and time this model.")
@options.flavor_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
@click.option("--no-log", is_flag=True, help="Leave MLflow alone.")
@click.option("--crosscheck", is_flag=True, help="Confirm every number against pycocotools.")
@click.option("--format", help="The predictions' format, where it cannot be inferred.")
@click.option("--box-format", type=_BOX_FORMAT, help="The layout of the predictions' boxes.")
@click.option("--truth-format", help="The truth's format, where it cannot be inferred.")
@click.option("--truth-box-format", type=_BOX_FORMAT, help="The layout of the truth's boxes.")
@click.option("--class-names", callback=options.class_names, help="The truth's: a,b or a file.")
@click.option("--class-map", callback=options.class_map, help="0=1,1=2 or the model's names file.")
@click.option("--photos", metavar="FOLDER", help="The images: for sizes, --model, --embed-photos.")
@click.option("--split", help="Of a data.yaml, ImageSets or a CVAT project, such as test.")
@click.option("--crowds/--no-crowds", default=None, help="Whether to take iscrowd at its word.")
@click.option(
    "--iou-type", type=options.IOU_TYPE, default="bbox", help="The shapes; bbox by default."
)
@options.scoring_options
@click.option("--run-id", help="Log to this run, not to a new one.")
@click.option("--run-name", help="The new run's name.")
@click.option("--experiment", help="The new run's experiment, created if need be.")
@click.option("--prefix", default="val", show_default=True, help="The split, as keys begin.")
@click.option("--step", type=click.IntRange(0, 2**62), help="By default, the run's next.")
@click.option("--score-threshold", type=float, help="By default, the one with the best F1.")
@click.option("--evidence/--no-evidence", default=True, help="Upload the truth and predictions.")
@click.option("--report", metavar="FILE", help="Write the HTML report here too.")
@click.option("--embed-photos", is_flag=True, help="Show photos in the report, and upload them.")
def evaluate_files(*, as_json: bool, no_log: bool, **given: Any) -> None:
    """Score PREDICTIONS or a --model against TRUTH, print the result, and log it to MLflow.

    It goes to MLFLOW_TRACKING_URI, or else to MLflow's default store, mlflow.db in this folder.
    """
    _check_options(given)
    log_options = LogOptions(**arguments_for(LogOptions, given))
    result = _score(given)
    photos = log_options.photos_to_embed(result)
    if not as_json:
        show(as_text(result_tables(result), []))
    for note in result.notes:
        say(f"Note: {note}")
    if given["crosscheck"]:
        say(f"pycocotools agrees: the largest difference is {dm.crosscheck(result):.1e}.")
    if given["report"] is not None:
        threshold = given["score_threshold"]
        dm.write_report(result, given["report"], photos=photos, score_threshold=threshold)
        say(f"The report is in {given['report']}.")
    run_id = None
    try:
        run_id = None if no_log else _log(result, log_options, given)
    finally:
        if as_json:
            numbers: dict[str, Any] = {"summary": result.summary, "per_class": result.per_class}
            numbers |= {"latency_ms": result.latency_ms} if given["model"] else {}
            show_json({**numbers, "notes": result.notes, "run_id": run_id})


def run_model(truth: Any, given: dict[str, Any]) -> Result:
    with redirect_stdout(sys.stderr):  # Frameworks print, and our result may be read as JSON.
        return dm.evaluate_model(truth=truth, **arguments_for(dm.evaluate_model, given))


def _check_options(given: dict[str, Any]) -> None:
    """Refuse what can be refused before any file is read."""
    if (given["predictions_path"] is None) == (given["model"] is None):
        raise click.UsageError("Give either PREDICTIONS or --model.")
    misplaced = ["format"] if given["model"] else ["flavor", "code_paths", "flavor_options"]
    if any(map(given.get, misplaced)):
        raise click.UsageError("--format is for PREDICTIONS, and a flavor for --model.")
    if given["run_id"] and (given["experiment"] or given["run_name"]):
        raise click.UsageError("--experiment and --run-name are for a new run, not for --run-id.")
    protocol = make_protocol(**arguments_for(make_protocol, given))
    if given["crosscheck"]:
        require_pycocotools(protocol)
    if given["report"] is not None:
        from ..report.writing import check_report_path

        paths = given["report"], given["truth_path"], given["predictions_path"] or given["model"]
        report, *inputs = (user_path(path).resolve() for path in paths)
        if report in inputs:
            raise click.UsageError("--report names an input, and would overwrite it. Name another.")
        check_report_path(user_path(given["report"]))


def _score(given: dict[str, Any]) -> Result:
    path, named = given["truth_path"], given["truth_format"]
    # --box-format also serves a truth in text files, which has no layout of its own.
    box_format = given["truth_box_format"]
    if not box_format and (named == "text" if named else is_text_folder(Path(path))):
        box_format = given["box_format"]
    of_truth = given | {"format": named, "box_format": box_format}
    truth = dm.read_truth(path, **arguments_for(dm.read_truth, of_truth))
    if given["model"] is not None:
        return run_model(truth, given)
    reading = arguments_for(dm.read_predictions, given)
    predictions = dm.read_predictions(given["predictions_path"], truth, **reading)
    return dm.evaluate(truth, predictions, **arguments_for(make_protocol, given))


def _log(result: Result, log_options: LogOptions, given: dict[str, Any]) -> str | None:
    from ..tracking.prerendering import prerender

    prerendered = prerender(result, log_options)  # Before the imports, which it overlaps.
    from ..tracking.client.address import current_address
    from ..tracking.instructions import how_to_open_run
    from ..tracking.logging import log_all

    address = current_address(
        given["run_id"], experiment_name=given["experiment"], run_name=given["run_name"]
    )
    run = log_all(address, [(given["step"], result)], log_options, prerendered=prerendered)
    say(f"\nLogged to the run {run.run_id}.\n{how_to_open_run(run)}")
    return run.run_id
