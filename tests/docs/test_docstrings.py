"""`help` is enough to use a public function."""

import doctest
import inspect
import re

import pytest

import mlflow_detmetrics as dm

FRAMEWORKS = {"LightningCallback": "lightning", "TrainerCallback": "transformers"}
FUNCTIONS = [name for name in dm.__all__ if inspect.isfunction(getattr(dm, name))]
CALLED = [*FUNCTIONS, "AutologOptions", "Evaluator", "Gate", "Recorder", *FRAMEWORKS]


def public(name):
    if name in FRAMEWORKS:
        pytest.importorskip(FRAMEWORKS[name], reason=f"{FRAMEWORKS[name]} is not installed")
    return getattr(dm, name)


@pytest.mark.parametrize("name", CALLED)
def test_every_option_is_spelt_out_and_described(name):
    parameters = inspect.signature(public(name)).parameters.values()
    words = set(re.findall(r"\w+", public(name).__doc__.partition("Example:")[0]))
    assert [each.name for each in parameters if each.kind == each.VAR_KEYWORD] == []
    assert {each.name for each in parameters} - words == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_says_what_it_returns(name):
    returns_nothing = inspect.signature(public(name)).return_annotation is None
    assert returns_nothing or re.search(r"\b[Rr]eturn(s:| )", public(name).__doc__)


@pytest.mark.parametrize("name", CALLED)
def test_its_example_runs(name, store):
    example = doctest.DocTestParser().get_doctest(public(name).__doc__, {}, name, None, None)
    outcome = doctest.DocTestRunner().run(example)
    assert (outcome.failed, outcome.attempted > 1) == (0, True)


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("autolog", "AutologOptions"),
        ("LightningCallback", "AutologOptions"),
        ("TrainerCallback", "AutologOptions"),
        ("AutologOptions", "evaluate"),
        ("AutologOptions", "log"),
        ("Evaluator", "evaluate"),
    ],
)
def test_options_that_are_repeated_keep_their_defaults(name, source):
    ours, theirs = (inspect.signature(public(each)).parameters for each in (name, source))
    options = {key for key, each in theirs.items() if each.kind == each.KEYWORD_ONLY}
    changed = {
        key for key in options if key not in ours or ours[key].default != theirs[key].default
    }
    on_purpose = {"iou_type", "synchronous", "step", "checkpoint"}
    assert changed <= (on_purpose if name == "AutologOptions" else set())
