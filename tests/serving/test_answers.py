"""What a detector can return for an image."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as mask_api

from mlflow_detmetrics.serving.runtime.answers import answer
from mlflow_detmetrics.serving.runtime.errors import UnusableModelError

SIZE = 5, 4
ONE = {"boxes": [[0, 0, 2, 2]], "scores": [0.5], "labels": [3]}
BITMAP = np.arange(20).reshape(4, 5) % 3 == 0


@given(st.lists(st.floats(width=32)), st.floats(-2, 2))
def test_a_row_is_json_with_the_scores_that_reach_the_threshold_in_order(scores, threshold):
    rows = range(len(scores))
    found = {"boxes": [[0, 0, at, 1] for at in rows], "scores": scores, "labels": rows}
    row = json.loads(json.dumps(answer(found, SIZE, threshold, {0: "cat"}), allow_nan=False))
    assert row["scores"] == sorted((s for s in scores if threshold <= s < np.inf), reverse=True)
    assert [scores[at] for at in row["labels"]] == row["scores"]
    assert [box[2] for box in row["boxes"]] == row["labels"]
    assert row["names"] == [str(label) if label else "cat" for label in row["labels"]]


@pytest.mark.parametrize(
    "mask",
    [
        BITMAP,
        BITMAP[None] * 0.7 + 0.1,
        BITMAP * 3.2 - 3,
        BITMAP.astype(np.uint8) * 255,
        mask_api.encode(np.asfortranarray(BITMAP)),
    ],
)
def test_masks_become_run_lengths(mask):
    (encoded,) = json.loads(json.dumps(answer(ONE | {"masks": [mask]}, SIZE, 0, {})))["masks"]
    assert np.array_equal(mask_api.decode(encoded), BITMAP)


@pytest.mark.parametrize("pose", [[[1, 2], [3, 4]], [[1, 2, 1], [3, 4, 1]], [1, 2, 1, 3, 4, 1]])
def test_each_keypoint_has_a_confidence(pose):
    assert answer(ONE | {"keypoints": [pose]}, SIZE, 0, {})["keypoints"] == [[[1, 2, 1], [3, 4, 1]]]


def test_tensors_of_any_type_are_taken():
    torch = pytest.importorskip("torch")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    found = {key: torch.tensor(values, device=device).bfloat16() for key, values in ONE.items()}
    found["scores"].requires_grad_()
    assert answer(found, SIZE, 0, {}) == ONE | {"names": ["3"]}


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ([ONE], "returns list"),
        ({"bboxes": []}, r"the keys \['bboxes'\]"),
        (ONE | {"boxes": [[0, 0, 1, 1, 9]]}, r"boxes of the shape \(1, 5\)"),
        (ONE | {"labels": [0.5]}, "not whole numbers"),
        (ONE | {"labels": ["cat"]}, "more than numbers"),
        (ONE | {"masks": []}, "1 scores, 0 masks"),
        (ONE | {"masks": [BITMAP.T]}, "Scale masks back"),
        (ONE | {"keypoints": [[1, 2]]}, "A pose has the shape"),
    ],
)
def test_another_answer_is_named(found, message):
    with pytest.raises(UnusableModelError, match=message):
        answer(found, SIZE, 0, {})
