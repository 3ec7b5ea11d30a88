import pytest


@pytest.mark.parametrize("processes", [1, 2])
def test_its_own_script_logs_its_own_figures_and_registers_its_best(oldest, processes):
    tools = oldest.run("python", "mmdet_config.py").splitlines()[-1]
    line = f"python {tools}/train.py config.py --work-dir work"
    if processes > 1:
        line = f"torchrun --standalone --nproc-per-node 2 on_cpus.py {line[7:]} --launcher pytorch"
    (decision,) = oldest.launch(f"--name shapes --gate-prefix val/segm -- {line}")
    for ours, theirs in (("val/mAP", "coco/bbox_mAP"), ("val/segm/mAP", "coco/segm_mAP")):
        steps, values = zip(*oldest.curve(theirs), strict=True)
        assert dict(oldest.curve(ours)) == pytest.approx(
            dict(zip(steps, values, strict=True)), abs=6e-4
        )
        assert (steps, max(values) > 0.01) == ((1, 2, 3), True)
    (best,) = oldest.folder.glob("work/best_*.pth")
    assert "passed" in decision
    assert best.stem.endswith(f"_{oldest.registered_step()}")
