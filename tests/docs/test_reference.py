import inspect
import re
from pathlib import Path

import mlflow_detmetrics as dm

REFERENCE = Path(__file__).resolve().parents[2] / "docs" / "reference.md"
CALLBACKS = {"LightningCallback", "TrainerCallback"}


def listed_names():
    """Each name in the first column of the table, with its arguments if it shows any."""
    table = REFERENCE.read_text("utf-8").split("\n## ")[0]
    first_column = " ".join(re.findall(r"^\| (.*?) \|", table, re.M))
    return dict(re.findall(r"`(\w+)(?:\((.*?)\))?`", first_column))


def test_reference_lists_exactly_the_public_names():
    assert set(listed_names()) == {*dm.__all__, *CALLBACKS}


def test_reference_shows_the_real_arguments():
    for name, arguments in listed_names().items():
        if arguments and name not in CALLBACKS:  # Those would import their frameworks.
            real = inspect.signature(getattr(dm, name)).parameters
            assert re.findall(r"\w+", arguments) == list(real), name
