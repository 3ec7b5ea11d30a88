"""Whole scripts in processes of their own: several ranks, and the manual's example."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("lightning", reason="Lightning is not installed")

import mlflow_detmetrics as dm
from tests.integrations.lightning_masks import MaskedScenes
from tests.integrations.lightning_models import Scenes, logged
from tests.integrations.registry import judged
from tests.support.reference import close_to
from tests.tracking.runs import history, only_run, steps

ROOT = Path(__file__).resolve().parents[2]
RANKS = "-m", "tests.integrations.lightning_ranks"


def python(*arguments, succeeds=True):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"}
    done = subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, timeout=240
    )
    assert (done.returncode == 0) == succeeds, done.stderr
    return done


@pytest.mark.parametrize("strategy", ["ddp", "ddp_spawn"])
def test_two_processes_give_the_result_of_one_and_log_it_once(store, strategy):
    python(*RANKS, strategy, "fit_and_test")
    run = only_run(store)
    assert run.info.status == "FINISHED"
    assert steps(store, run.info.run_id) == [1, 3]
    assert len(steps(store, run.info.run_id, "test/mAP")) == 1
    assert logged(run) == close_to(Scenes().reference())
    assert logged(run, "test") == close_to(Scenes(5, seed=1).reference())
    assert logged(run, "val/segm") == close_to(MaskedScenes().mask_reference())


def test_a_spawned_rank_without_batches_logs_for_the_rest_to_its_parents_run(store):
    python(*RANKS, "ddp_spawn", "empty_rank_in_active_run")
    run = only_run(store)
    assert run.info.run_name == "mine"
    assert steps(store, run.info.run_id) == [3, 7]
    assert logged(run) == close_to(Scenes().reference())


def test_the_sampler_tells_padding_from_background(store):
    python(*RANKS, "ddp", "background_at_both_ends")
    results = (dm.load(only_run(store).info.run_id, prefix=prefix) for prefix in ("val", "val_1"))
    assert [len(result.truth.images) for result in results] == [7, 2]


def test_a_rank_that_tests_alone_waits_for_no_other(store):
    python(*RANKS, "ddp", "first_rank_tests_alone")
    assert logged(only_run(store), "test") == close_to(Scenes().reference())


def test_every_rank_can_monitor_our_map(store):
    assert "saw no evaluation" not in python(*RANKS, "ddp_spawn", "stopped_early").stderr
    assert len(steps(store, only_run(store).info.run_id)) == 2


def test_spawned_processes_register_once(store):
    assert python(*RANKS, "ddp_spawn", "gated").stderr.count("The model of step") == 1
    assert judged(store) == history(store, only_run(store).info.run_id)[1]


def test_a_failure_in_a_forked_process_fails_our_run(store):
    assert "the training broke" in python(*RANKS, "ddp_fork", "failure", succeeds=False).stderr
    assert only_run(store).info.status == "FAILED"


def test_the_example_learns(store):
    python(ROOT / "docs" / "examples" / "train_lightning.py")
    run = only_run(store)
    values = [value for _, value in history(store, run.info.run_id)]
    assert len(values) == 4
    assert values[-1] > max(values[0], 0.3)
