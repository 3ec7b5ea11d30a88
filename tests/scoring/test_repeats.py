"""Images that come twice: under one id, or as the padding of real samplers."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import mlflow_detmetrics as dm
from mlflow_detmetrics.engine.options import make_protocol
from mlflow_detmetrics.inputs.batches.reading import read_batch
from mlflow_detmetrics.inputs.batches.sampling import Sampling
from mlflow_detmetrics.scoring.batch_scorer import BatchScorer
from mlflow_detmetrics.shapes import BOXES
from tests.support.batches import evaluator_of, scored, seen
from tests.support.label_files import coco_of

data = pytest.importorskip("torch.utils.data", reason="torch is not installed")
accelerate = pytest.importorskip("accelerate.data_loader", reason="Accelerate is not installed")

FALSE_ALARM = seen([0], [0], score=0.01)[0], seen([], [])[1]


def data_set(filled):
    """Distinct images, or background with a false alarm. Every third object is missed."""
    return [
        (seen([at % 2], [at + (at % 3 == 0)], score=1 / (at + 2))[0], seen([at % 2], [at])[1])
        if has_object
        else FALSE_ALARM
        for at, has_object in enumerate(filled)
    ]


def dealt(size, ranks, batch, turns, shuffle=False):
    """Each rank's batches of indices."""
    if turns == "batches":
        whole = data.BatchSampler(range(size), batch, drop_last=False)
        return [list(accelerate.BatchSamplerShard(whole, ranks, rank)) for rank in range(ranks)]
    samplers = (
        data.DistributedSampler(range(size), ranks, r, shuffle=shuffle) for r in range(ranks)
    )
    return [list(data.BatchSampler(each, batch, drop_last=False)) for each in samplers]


def gathered(images, shares, sampling):
    """The result on rank 0. As in training, a prediction varies a little with its batch."""
    random = np.random.default_rng(0)

    def read(indices):
        found, wanted = zip(*(images[at] for at in indices), strict=True)
        noisy = [
            each | {"scores": each["scores"] + random.normal(0, 1e-9, len(each["scores"]))}
            for each in found
        ]
        return read_batch(noisy, wanted, BOXES, "xyxy", has_truth=False)

    scorer = BatchScorer(protocol=make_protocol(), truth=None, class_names=None, class_map=None)
    return scorer.score([list(map(read, share)) for share in shares], sampling)


def assert_same(result, images):
    alone = scored(images)
    assert result.truth.fingerprint == alone.truth.fingerprint
    assert result.per_class == alone.per_class


dealings = st.tuples(st.integers(2, 8), st.integers(1, 4), st.sampled_from(["images", "batches"]))
fillings = st.lists(st.booleans(), min_size=1, max_size=40)


@given(fillings, dealings, st.booleans(), st.booleans())
def test_with_ids_or_a_size_padding_is_always_found(filled, dealing, has_ids, shuffle):
    images = data_set(filled)
    if has_ids:
        images = [(found, wanted | {"image_id": at}) for at, (found, wanted) in enumerate(images)]
    sampling = Sampling(None if has_ids else len(images), dealing[-1])
    assert_same(gathered(images, dealt(len(images), *dealing, shuffle), sampling), images)


@given(st.integers(2, 40), dealings, st.sampled_from(["images", "batches"]))
def test_distinct_targets_tell_it_alone_whoever_dealt_them(size, dealing, assumed):
    assume(assumed == dealing[-1] or size >= dealing[0] * dealing[1])
    images = data_set([True] * size)
    assert_same(gathered(images, dealt(size, *dealing), Sampling(None, assumed)), images)


@given(fillings, dealings)
def test_targets_alone_are_right_or_ask_for_the_size(filled, dealing):
    images = data_set(filled)
    try:
        outcome = gathered(images, dealt(len(images), *dealing), Sampling(None, dealing[-1]))
    except dm.InputError as error:
        outcome = str(error)
    if isinstance(outcome, str):
        assert "dataset_size" in outcome
    else:
        assert_same(outcome, images)


def test_background_at_both_ends_is_never_guessed_to_be_padding():
    images, shares = data_set([False, *[True] * 30, False]), dealt(32, 8, 2, "images")
    with pytest.raises(dm.InputError, match=r"cannot tell.*dataset_size"):
        gathered(images, shares, Sampling())
    images[0] = images[-1] = seen([], [])
    result = gathered(images, shares, Sampling())
    assert len(result.truth.images) == 32
    assert "dataset_size" in result.notes[0]


def test_ranks_that_each_had_the_whole_set_count_it_once():
    images = data_set([True] * 9)
    assert_same(gathered(images, [[[at] for at in range(9)]] * 3, Sampling()), images)


@settings(max_examples=50)
@given(st.integers(8, 30), st.permutations(range(4)), st.booleans())
def test_merged_ranks_lose_their_padding_in_any_order(size, order, has_size):
    images, shares = data_set([True] * size), dealt(size, 4, 1, "images")
    merged = dm.Evaluator(dataset_size=size if has_size else None)
    for rank in order if has_size else range(4):
        merged.merge(evaluator_of([images[at] for (at,) in shares[rank]]))
    assert_same(merged.compute(), images)


@given(fillings, st.lists(st.integers(0, 3), min_size=40, max_size=40))
def test_shards_without_padding_keep_every_image(filled, owners):
    images, merged = data_set(filled), dm.Evaluator()
    for shard in range(4):
        merged.merge(
            evaluator_of([each for each, at in zip(images, owners, strict=False) if at == shard])
        )
    assert_same(merged.compute(), images)


@pytest.mark.parametrize("size", [7, 0, "8"])
def test_a_wrong_size_cuts_off_no_real_image(size):
    with pytest.raises(dm.InputError, match="dataset_size"):
        scored(data_set([True] * 8), dataset_size=size)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        ({"boxes": [[5, 20, 45, 62]]}, {}),
        ({"labels": [1]}, {}),
        ({"iscrowd": [1]}, {}),
        ({"file_name": "b.jpg"}, {}),
        ({"masks": np.eye(4, dtype=bool)[None]}, {"iou_type": "segm"}),
        ({"keypoints": [[[9, 30, 2]]]}, {"iou_type": "keypoints", "keypoint_sigmas": [1]}),
        ({"boxes": [[5, 20, 45, 62]]}, {"truth": coco_of({0: "cat"}, [0], ["a.jpg"])}),
    ],
)
def test_an_id_with_other_objects_is_no_repeat(change, options):
    shapes = {"masks": np.ones((1, 4, 4), bool), "keypoints": [[[9, 22, 2]]]}
    found, wanted = seen([0], [0], image_id=1, file_name="a.jpg", **shapes)
    assert len(scored([(found, wanted)] * 2, **options).predictions) == 1
    with pytest.raises(dm.InputError, match="image_id 1 came twice"):
        scored([(found, wanted), (found | {"file_name": ""}, wanted | change)], **options)


def test_a_repeat_may_differ_in_rounding_order_and_padding():
    found, wanted = seen([0, 0], [0, 1], image_id=1)
    boxes = [*np.add(wanted["boxes"][::-1], 1e-4).tolist(), [-1] * 4]
    again = wanted | {"boxes": boxes, "labels": [0, 0, -1]}
    assert len(scored([(found, wanted), (found, again)]).truth) == 2


def test_normalised_boxes_are_not_all_within_a_pixel():
    boxes = [[[0.1, 0.1, 0.2, 0.2]], [[0.5, 0.5, 0.7, 0.7]]]
    with pytest.raises(dm.InputError, match="came twice"):
        scored([seen([0], [0], image_id=1, boxes=each) for each in boxes])


def test_ids_that_restart_are_refused_without_targets_too():
    evaluator = dm.Evaluator(coco_of({0: "cat"}, [0], [f"{at}.jpg" for at in range(8)]))
    for _ in range(4):
        evaluator.update([seen([0], [0], image_id=at)[0] for at in (1, 2)])
    with pytest.raises(dm.InputError, match="restart in each batch"):
        evaluator.compute()


def test_merged_shards_that_seem_to_be_ranks_ask_for_the_size():
    images, merged = data_set([True] * 33), dm.Evaluator()
    for share in reversed(dealt(33, 8, 1, "images")):
        merged.merge(evaluator_of([images[at] for (at,) in share]))
    with pytest.raises(dm.InputError, match="dataset_size"):
        merged.compute()


def test_a_prediction_is_not_scored_on_another_files_target():
    found, wanted = seen([0], [0], file_name="a.jpg")
    with pytest.raises(dm.InputError, match="different file names"):
        scored([(found, wanted | {"file_name": "b.jpg"})])


def test_in_a_cycle_of_targets_padding_shows_by_breaking_it():
    images = [seen([0], [at % 8]) for at in range(33)]
    assert_same(gathered(images, dealt(33, 8, 2, "images"), Sampling()), images)
    for cycle in (1, 7):
        images = [seen([0], [at % cycle]) for at in range(32)]
        with pytest.raises(dm.InputError, match="dataset_size"):
            gathered(images, dealt(32, 8, 2, "images"), Sampling())
