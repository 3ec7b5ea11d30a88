import re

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


def test_a_training_by_iterations_then_its_resumption_and_its_test(oldest):
    tools = oldest.run("python", "mmdet_config.py").splitlines()[-1]
    train = (
        f"--name shapes -- python {tools}/train.py by_iteration.py --work-dir work --cfg-options "
        "default_hooks.checkpoint.save_best=[coco/bbox_mAP,coco/segm_mAP]"
    )
    (decision,) = oldest.launch(train)
    (best,) = oldest.folder.glob("work/best_coco_bbox_mAP_iter_*.pth")
    step = int(best.stem.rpartition("_")[2])
    assert "passed" in decision

    finds_nothing = "model.test_cfg.rcnn.score_thr=1.0"
    (warning,) = oldest.launch(f"{train} {finds_nothing} train_cfg.max_iters=82 --resume")
    assert all(part in warning for part in ("Nothing is registered", best.name, "after a resume"))

    line = f"--name shapes -- python {tools}/test.py by_iteration.py {best} --work-dir work"
    (warning,) = oldest.launch(line)
    assert "its loop tells of no checkpoint" in warning

    # Only now, since our newer MLflow migrates a store that it opens.
    assert oldest.registered_step() == step
    first, resumed, tested = oldest.runs()
    theirs = dict(oldest.curve("coco/bbox_mAP", first))
    assert (list(theirs), max(theirs.values()) > 0.01) == ([40, 80], True)
    assert dict(oldest.curve("val/mAP", first)) == pytest.approx(theirs, abs=6e-4)
    assert oldest.curve("val/mAP", resumed) == [(82, 0)]
    (printed,) = re.findall(r"coco/bbox_mAP: ([\d.]+)", (oldest.folder / "printed.txt").read_text())
    assert oldest.curve("test/mAP", tested) == [(0, pytest.approx(float(printed), abs=6e-4))]
    assert float(printed) > 0.01
    assert "val/mAP" not in tested.data.metrics
