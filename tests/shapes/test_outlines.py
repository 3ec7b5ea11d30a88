"""The lines that draw each kind of shape."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from matplotlib.path import Path
from pycocotools import mask as mask_api

import mlflow_detmetrics as dm
from mlflow_detmetrics.shapes import BOXES, MASKS, POSES
from tests.support.scenes import a_truth, an_object, compressed


def lines_of(kind, truth, detail=1000):
    return kind.outlines(truth, np.arange(len(truth)), detail).lines()


def filled(rings, xs, ys):
    """By the even-odd rule, as a browser fills them."""
    points = np.column_stack([each.ravel() for each in np.meshgrid(xs, ys)])
    inside = sum((Path(ring).contains_points(points) for ring in rings), np.zeros(len(points)))
    return (inside % 2 == 1).reshape(len(ys), len(xs))


@settings(max_examples=60)
@given(arrays(bool, st.tuples(st.integers(1, 4), st.integers(1, 7), st.integers(1, 7))))
def test_a_masks_rings_enclose_its_pixels(blocks):
    bitmaps = blocks.repeat(2, axis=2)
    _, height, width = bitmaps.shape
    truth = a_truth([an_object(segmentation=compressed(each)) for each in bitmaps])
    truth["images"] = [{"id": 1, "width": width, "height": height}]
    lines = lines_of(MASKS, dm.read_truth(truth))
    for at, block in enumerate(blocks):
        rings = [points for shape, points in lines if shape == at]
        assert all(np.array_equal(ring[0], ring[-1]) for ring in rings)
        centres = 2 * np.arange(block.shape[1]) + 0.5, np.arange(height) + 0.5
        assert np.array_equal(filled(rings, *centres), block)


@pytest.mark.parametrize(("detail", "least"), [(16, 0.85), (128, 0.93)])
def test_real_masks_keep_their_shape_with_few_points(shared_data, detail, least):
    truth = dm.read_truth(shared_data / "coco-val2014-100/truth.json")
    truth = truth.take(np.flatnonzero(truth.area > 1000)[::12])
    lines, overlaps = lines_of(MASKS, truth, detail), []
    for at, encoded in enumerate(MASKS.as_coco(truth)["segmentation"]):
        bitmap = mask_api.decode(encoded).astype(bool)[::2, ::2]
        ys, xs = (2 * np.arange(side) + 0.5 for side in bitmap.shape)
        drawn = filled([points for shape, points in lines if shape == at], xs, ys)
        overlaps.append((drawn & bitmap).sum() / (drawn | bitmap).sum())
    assert np.mean(overlaps) > least


def test_a_box_is_a_ring_of_its_corners():
    ((_, ring),) = lines_of(BOXES, dm.read_truth(a_truth([an_object([1, 2, 3, 4])])))
    assert ring.tolist() == [[1, 2], [4, 2], [4, 6], [1, 6], [1, 2]]


@pytest.mark.parametrize(
    ("points", "limbs"), [(17, {(7, 5), (5, 11)}), (12, {(10, 50, 50, 10, 10)})]
)
def test_a_pose_has_its_labelled_points_and_its_limbs_or_else_its_box(points, limbs):
    labelled = {5, 7, 11}
    keypoints = [value for at in range(points) for value in (at, 9, 2 * (at in labelled))]
    truth = dm.read_truth(a_truth([an_object(keypoints=keypoints)]))
    lines = [tuple(line[:, 0].tolist()) for _, line in lines_of(POSES, truth)]
    assert {line[0] for line in lines if len(line) == 1} == labelled
    assert {line for line in lines if len(line) > 1} == limbs
