import json

import pytest


@pytest.mark.parametrize(
    "python", ["python", "torchrun --standalone --nproc-per-node 2 on_cpus.py"]
)
def test_boxes_masks_and_poses_equal_its_own_and_its_best_is_registered(oldest, python):
    (decision,) = oldest.launch(f"--name shapes -- {python} detectron2_train.py")
    rows = map(json.loads, (oldest.folder / "output/metrics.json").read_text().splitlines())
    rows = [row for row in rows if "bbox/AP" in row]
    assert [row["iteration"] for row in rows] == [49, 99, 150]
    for prefix, task in (("val", "bbox"), ("val/segm", "segm"), ("val/keypoints", "keypoints")):
        theirs = {row["iteration"]: row[f"{task}/AP"] / 100 for row in rows}
        theirs[151] = theirs[150]  # The script evaluates again when the trainer has finished.
        assert dict(oldest.curve(f"{prefix}/mAP")) == pytest.approx(theirs)
        assert max(theirs.values()) > 0.01
    assert "passed" in decision
    assert oldest.registered_step() == max(rows, key=lambda row: row["bbox/AP"])["iteration"]
    assert oldest.runs()[0].info.status == "FINISHED"


@pytest.mark.parametrize(("period", "steps"), [(50, [49, 99, 149]), (0, [149])])
def test_the_plain_loop_logs_at_its_iterations_and_cannot_register(oldest, period, steps):
    (warning,) = oldest.launch(
        f"--name shapes -- python detectron2_plain.py TEST.EVAL_PERIOD {period}"
    )
    theirs = oldest.saved("figures.json")
    assert oldest.curve("val/mAP") == list(zip(steps, map(pytest.approx, theirs), strict=True))
    assert theirs[-1] > 0.01
    assert "its loop tells of no checkpoint" in warning
    assert not oldest.client.search_model_versions()
    assert oldest.runs()[0].info.status == "FINISHED"
