import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLE = Path(__file__).resolve().parents[2] / "docs" / "examples" / "score_on_ray.py"


def test_two_workers_give_exactly_the_one_process_result(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Keeps Ray on loopback.
    ray = pytest.importorskip("ray")
    # Even with the dashboard and statistics off, this process asks cloud metadata services.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    example = runpy.run_path(str(EXAMPLE))
    local = {"address": "local", "include_dashboard": False}
    ray.init(num_cpus=2, object_store_memory=100 << 20, **local)
    try:
        merged = example["score_on_cluster"]()
    finally:
        ray.shutdown()

    alone = example["fill_evaluator"](range(example["IMAGES"])).compute()
    assert len(np.unique(alone.predictions.scores)) < len(alone.predictions) / 50
    assert 0 < alone.summary["mAP"] < 1
    assert (merged.summary, merged.per_class) == (alone.summary, alone.per_class)
    np.testing.assert_array_equal(merged.pr_curves.precision, alone.pr_curves.precision)
