import json

from click.testing import CliRunner

from mlflow_detmetrics.cli import main
from tests.tracking.registry import a_run
from tests.tracking.runs import a_result


def compare(*arguments):
    command = ["compare", "--resamples", "50", *arguments]
    return CliRunner().invoke(main, command, catch_exceptions=False)


def test_several_runs_are_ranked_against_the_baseline(store):
    results = [a_result(found, images=20) for found in (10, 2, 19)]
    runs = [a_run(store, result) for result in results]

    better, worse = compare(*runs).stdout.partition("By mAP:\n")[2].splitlines()
    assert "significantly better" in better
    assert "significantly worse" in worse

    output = json.loads(compare(*runs, "--json", "--step", "0").stdout)
    assert [each["run_id"] for each in [output["baseline"], *output["candidates"]]] == runs
    gain = results[2].summary["mAP"] - results[0].summary["mAP"]
    assert output["candidates"][1]["summary"]["mAP"]["delta"] == gain


def test_runs_on_different_truth_are_bad_input(store):
    outcome = compare(a_run(store, a_result()), a_run(store, a_result(images=5)), "--json")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "they have 4 and 5 images" in outcome.stderr
