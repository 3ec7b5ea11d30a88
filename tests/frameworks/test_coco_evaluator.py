import numpy as np
import pytest


@pytest.mark.parametrize(
    "command",
    [
        "python {}",
        "torchrun --standalone --nproc-per-node 2 {}",
        "python {} faster_coco_eval.utils.pytorch.FasterCocoEvaluator",
        "python {} hotcoco.integrations.CocoEvaluator",
    ],
)
def test_each_evaluation_is_one_point_with_its_own_figure(current, references, command):
    line = f"-- {command.format('torchvision_tutorial.py')}"
    assert current.launch(line, PYTHONPATH=references) == []
    theirs = np.array(current.saved("figures.json")).T
    for key, figures in zip(("val/mAP", "val/segm/mAP"), theirs, strict=True):
        assert dict(current.curve(key)) == pytest.approx(dict(enumerate(figures)))
        assert figures.max() > 0.01
    assert current.runs()[0].info.status == "FINISHED"


def test_one_rank_alone_accumulates_poses_by_its_own_sigmas(current, references):
    line = "-- torchrun --standalone --nproc-per-node 2 one_rank_evaluates.py"
    assert current.launch(line, PYTHONPATH=references) == []
    theirs = current.saved("figures.json")
    for key, figure in zip(("val/mAP", "val/keypoints/mAP"), theirs, strict=True):
        assert current.curve(key) == [(0, pytest.approx(figure))]
        assert 0.1 < figure < 0.9
