"""`mlflow-detmetrics eval`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import mlflow_detmetrics as dm

from . import options
from .output import say, show, show_json

if TYPE_CHECKING:
    from ..api.result import Result

_RULES = (
    "iou_type", "protocol", "iou_thresholds", "max_detections", "area_ranges", "keypoint_sigmas",
)  # fmt: skip
_BOX_FORMAT = click.Choice(["xywh", "xyxy", "cxcywh"])
_IOU_TYPE = click.Choice(["bbox", "segm", "keypoints"])
_PROTOCOL = click.Choice(["coco", "voc", "voc07", "lvis"])


@click.command("eval")
@click.argument("truth_path", metavar="TRUTH")
@click.argument("predictions_path", metavar="PREDICTIONS")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, not a table.")
@click.option("--no-log", is_flag=True, help="Leave MLflow alone.")
@click.option("--crosscheck", is_flag=True, help="Confirm every number against pycocotools.")
@click.option("--format", help="The predictions' format, where it cannot be inferred.")
@click.option("--box-format", type=_BOX_FORMAT, help="The layout of the predictions' boxes.")
@click.option("--truth-format", help="The truth's format, where it cannot be inferred.")
@click.option("--truth-box-format", type=_BOX_FORMAT, help="The layout of the truth's boxes.")
@click.option("--class-names", callback=options.class_names, help="The truth's: a,b or a file.")
@click.option("--class-map", callback=options.class_map, help="0=1,1=2 or the model's names file.")
@click.option("--photos", metavar="FOLDER", help="The images, for their sizes or --embed-photos.")
@click.option("--split", help="Of a data.yaml, ImageSets or a CVAT project, such as test.")
@click.option("--crowds/--no-crowds", default=None, help="Whether to take iscrowd at its word.")
@click.option("--iou-type", type=_IOU_TYPE, default="bbox", help="The shapes; bbox by default.")
@click.option("--protocol", type=_PROTOCOL, default="coco", help="The rules; coco by default.")
@click.option("--iou-thresholds", callback=options.numbers, help="Such as 0.5,0.75.")
@click.option("--max-detections", callback=options.numbers, help="Such as 300, or 1,10,300.")
@click.option("--area-ranges", callback=options.ranges, help="Such as tiny=0:256,rest=256:1e10.")
@click.option("--keypoint-sigmas", callback=options.numbers, help="One for each keypoint.")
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
    """Score PREDICTIONS against TRUTH, print the result, and log it to MLflow.

    It goes to MLFLOW_TRACKING_URI, or else to MLflow's default store, mlflow.db in this folder.
    """
    _check_options(given)
    result = _score(given)
    photos = _photos(result) if given["embed_photos"] else None
    if not as_json:
        _show_tables(result)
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
        run_id = None if no_log else _log(result, given)
    finally:
        if as_json:
            numbers = {"summary": result.summary, "per_class": result.per_class}
            show_json({**numbers, "notes": result.notes, "run_id": run_id})


def _check_options(given: dict[str, Any]) -> None:
    """Refuse what can be refused before any file is read."""
    from ..analysis.operating_point import check_score_threshold
    from ..tracking.keys import check_prefix

    if given["run_id"] and (given["experiment"] or given["run_name"]):
        raise click.UsageError("--experiment and --run-name are for a new run, not for --run-id.")
    if given["crosscheck"] and given["protocol"] != "coco":
        raise click.UsageError("--crosscheck needs --protocol coco: pycocotools knows no other.")
    if given["report"] is not None:
        _check_report(given)
    check_prefix(given["prefix"])
    check_score_threshold(given["score_threshold"])


def _check_report(given: dict[str, Any]) -> None:
    from ..api.report import check_report_path
    from ..formats.files import user_path

    report = user_path(given["report"])
    if report.resolve() in [
        user_path(given[n]).resolve() for n in ("truth_path", "predictions_path")
    ]:
        raise click.UsageError(
            "--report names an input, and would overwrite it. Name another file."
        )
    check_report_path(report)


def _score(given: dict[str, Any]) -> "Result":
    truth = dm.read_truth(
        given["truth_path"],
        format=given["truth_format"],
        box_format=given["truth_box_format"] or _shared_box_format(given),
        class_names=given["class_names"],
        photos=given["photos"],
        split=given["split"],
        crowds=given["crowds"],
    )
    reading = {name: given[name] for name in ("format", "box_format", "class_map")}
    predictions = dm.read_predictions(given["predictions_path"], truth, **reading)
    return dm.evaluate(truth, predictions, **{name: given[name] for name in _RULES})


def _shared_box_format(given: dict[str, Any]) -> str | None:
    """--box-format also serves a truth in text files, which has no layout of its own."""
    from ..formats.text import is_text_folder

    named = given["truth_format"]
    is_text = named == "text" if named else is_text_folder(Path(given["truth_path"]))
    return given["box_format"] if is_text else None


def _photos(result: "Result") -> Path | None:
    from ..formats.thumbnails import folder_to_embed

    return folder_to_embed(None, result.truth)


def _show_tables(result: "Result") -> None:
    from ..report.tables import result_tables
    from ..report.text import as_text

    show(as_text(result_tables(result), []))


def _log(result: "Result", given: dict[str, Any]) -> str | None:
    from ..tracking.address import current_address
    from ..tracking.logging import log_all
    from ..tracking.options import LogOptions
    from ..tracking.ui import how_to_open_run

    address = current_address(
        given["run_id"], experiment_name=given["experiment"], run_name=given["run_name"]
    )
    chosen = "score_threshold", "evidence", "embed_photos"
    options = LogOptions(**{name: given[name] for name in chosen})
    run = log_all(address, [(given["step"], result)], given["prefix"], options)
    say(f"\nLogged to the run {run.run_id}.\n{how_to_open_run(run)}")
    return run.run_id
