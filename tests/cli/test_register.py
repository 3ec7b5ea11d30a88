import json

import mlflow
import pytest
from click.testing import CliRunner

from mlflow_detmetrics.cli import main
from tests.support.server import gateway
from tests.tracking.registry import a_run, holder, some_weights, versions
from tests.tracking.runs import a_result


def register(run_id, *arguments):
    command = ["register", run_id, "--model", str(some_weights()), "--name", "detector"]
    return CliRunner().invoke(main, [*command, *arguments], catch_exceptions=False)


def test_the_exit_status_tells_the_outcome(store):
    run_id = a_run(store, a_result(2))
    for arguments, status, message in [
        ("--at-least mAP=0.6", 1, "below the required 0.6"),
        ("--at-least mAP=0.6 --dry-run", 1, "dry run"),
        ("--at-least mAP=0.4 --dry-run", 0, "dry run"),
        ("--at-least mAP=0.4 --at-least recall=0.9 --score-threshold 0.5", 1, "recall is 0.5"),
        ("--fingerprint abc", 1, "not abc"),
        ("--at-least mAP", 2, "KEY=NUMBER"),
        ("--at-least AP/cats=0.1", 2, "Did you mean 'cat'"),
        ("--step 7", 2, "no evidence of step 7"),
    ]:
        outcome = register(run_id, *arguments.split())
        assert outcome.exit_code == status, outcome.output
        assert message in outcome.output
    assert versions(store) == []

    outcome = register(run_id, "--at-least", "mAP=0.4", "--alias", "champion", "--json")
    decision = json.loads(outcome.stdout)
    assert (outcome.exit_code, decision["passed"], decision["alias_moved"]) == (0, True, True)
    assert holder(store) == int(decision["version"])


@pytest.mark.parametrize(("status", "message"), [(503, "cannot be reached"), (403, "refused")])
def test_trouble_with_mlflow_is_status_3_without_credentials(use_store, status, message):
    with gateway(None, verdict=lambda request: status) as uri:
        mlflow.set_tracking_uri(uri.replace("//", "//ann:hunter2@"))
        outcome = register("0" * 32)
    assert outcome.exit_code == 3
    assert message in outcome.stderr
    assert "hunter2" not in outcome.output


def test_a_password_in_the_uri_is_neither_printed_nor_stored(use_store, shared_server):
    client = use_store(shared_server.uri.replace("//", "//ann:hunter2@"))
    run_id = a_run(client, a_result())
    registered, refused = register(run_id), register(run_id, "--model", f"runs:/{run_id}/absent")

    assert (registered.exit_code, refused.exit_code) == (0, 2)
    stored = repr([client.get_run(run_id), client.search_model_versions()])
    assert "hunter2" not in registered.output + refused.output + stored
