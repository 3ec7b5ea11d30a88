"""Two real processes on the gloo back end."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import seeded_scene

WORKER = """
import json, sys
import torch
import mlflow_detmetrics as dm
from tests.support.batches import per_image
from tests.support.scenes import seeded_scene

rank, meeting, run_id = int(sys.argv[1]), sys.argv[2], sys.argv[3]
torch.distributed.init_process_group("gloo", init_method=meeting, rank=rank, world_size=2)
sampler = list(torch.utils.data.DistributedSampler(range(7), shuffle=False))

def compute(images, ids, **options):
    found, wanted = per_image(*seeded_scene(images=7), ids=ids)
    evaluator = dm.Evaluator(box_format="xywh", **options)
    for at in images:
        evaluator.update([found[at]], [wanted[at]])
    return evaluator.compute()

results = [
    compute(sampler, ids=True),
    compute(sampler, ids=False),
    compute(sampler, ids=False, dataset_size=7),
    compute(range(7) if rank else [], ids=False),
]
if rank == 0:
    results.append(compute(range(7), ids=False, distributed=False))
dm.log(results[0], run_id=run_id)
print(json.dumps([result.summary for result in results]))
torch.distributed.destroy_process_group()
"""


def test_two_processes_give_the_one_process_result_and_log_once(store, tmp_path):
    pytest.importorskip("torch")
    run_id = store.create_run(os.environ["MLFLOW_EXPERIMENT_ID"]).info.run_id
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, str(rank), (tmp_path / "meeting").as_uri(), run_id],
            stdout=subprocess.PIPE,
            env=environment,
        )
        for rank in range(2)
    ]
    try:
        outputs = [worker.communicate(timeout=240)[0].splitlines()[-1] for worker in workers]
    finally:
        for worker in workers:
            worker.kill()

    expected = dm.evaluate(*seeded_scene(images=7)).summary
    assert [json.loads(output) for output in outputs] == [[expected] * 5, [expected] * 4]
    assert [point.value for point in store.get_metric_history(run_id, "val/mAP")] == [
        expected["mAP"]
    ]
