"""`mlflow-detmetrics run`."""

from pathlib import Path
from typing import Any

import click

import mlflow_detmetrics as dm

from ..arguments import arguments_for
from . import options
from .output import say

_PATH = click.Path(exists=True, resolve_path=True)  # A child can work in another folder.


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", metavar="-- COMMAND...", nargs=-1, required=True)
@click.option("--truth", type=_PATH, help="The official truth, in place of the loader's targets.")
@click.option("--class-names", callback=options.class_names, help="The model's: a,b or a file.")
@click.option("--class-map", callback=options.class_map, help="0=1,1=2 or the model's names file.")
@click.option("--dataset-size", type=int, help="The validation images, if a warning asks for it.")
@click.option("--iou-type", type=options.IOU_TYPE, help="The only kind of shape to log.")
@options.scoring_options
@click.option("--run-id", help="Log to this run, not to the framework's or a new one.")
@click.option("--prefix", default="val", show_default=True, help="The split, as keys begin.")
@click.option("--synchronous", is_flag=True, help="Wait for MLflow after each evaluation.")
@click.option("--evidence/--no-evidence", default=True, help="Upload the truth and predictions.")
@click.option("--embed-photos", is_flag=True, help="Upload small copies of photos.")
@click.option("--photos", type=_PATH, metavar="FOLDER", help="The validation images.")
@click.option("--name", "--register", help="Take the best checkpoint through a gate, to this name.")
@click.option("--gate-prefix", default="val", help="What the gate judges, such as val/segm.")
@options.gate_options
@click.option(
    "--best-checkpoint",
    type=click.Path(resolve_path=True),
    help="In Lightning: a file that the module saves itself.",
)
@click.option("--flavor", help="module:function, which loads the checkpoint. Or raw.")
@click.option(
    "--code-path",
    "code_paths",
    multiple=True,
    type=_PATH,
    help="More code that the flavor imports.",
)
def run(command: tuple[str, ...], *, gate_prefix: str, **given: Any) -> None:
    """Run COMMAND with autolog on, in it and in the Python processes that it starts.

    The exit status is the command's.
    """
    from ..integrations.launcher import launch
    from ..integrations.witness import NOTHING_SEEN, Witness

    rules = arguments_for(dm.Gate, given | {"prefix": gate_prefix})
    is_given = click.get_current_context().get_parameter_source
    for name in rules.keys() - {"prefix", "score_threshold"} if not given["name"] else ():
        if is_given(name) is not click.core.ParameterSource.DEFAULT:
            raise click.UsageError("A gate needs --name, to register the model under.")
    chosen = arguments_for(dm.AutologOptions, given) | {"register": given["name"] and rules}
    chosen |= {key: str(each.resolve()) for key, each in chosen.items() if isinstance(each, Path)}
    chosen["flavor"] = given["flavor"] and _in_any_folder(given["flavor"])

    witness = Witness()
    try:
        status = launch(command, chosen)
    finally:
        saw_nothing = witness.dismiss()
    if saw_nothing and not status:
        say(f"{NOTHING_SEEN} Python's options -I, -E and -S turn this command off.")
    click.get_current_context().exit(status)


def _in_any_folder(flavor: str) -> str:
    """A module beside the user becomes its path."""
    source = flavor.rpartition(":")[0]
    file = Path(source if source.endswith(".py") else f"{source}.py")
    return f"{file.resolve()}{flavor.removeprefix(source)}" if file.is_file() else flavor
