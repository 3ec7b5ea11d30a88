import re

import numpy as np
import pytest

import mlflow_detmetrics as dm
from tests.support.scenes import a_detection, a_truth, an_object


def summary(**options):
    return dm.evaluate(a_truth([an_object()]), [a_detection()], **options).summary


@pytest.mark.parametrize(
    ("given", "caps"), [(300, [1, 10, 300]), (5, [1, 5]), (1, [1]), ((20, 2, 20), [2, 20])]
)
def test_recall_keys_follow_the_caps(given, caps):
    keys = [key for key in summary(max_detections=given) if re.fullmatch(r"mAR_\d+", key)]
    assert keys == [f"mAR_{cap}" for cap in caps]


def test_one_threshold_leaves_the_others_undefined():
    values = summary(iou_thresholds=0.75)
    assert (values["mAP"], values["mAP_50"], values["mAP_75"]) == (1, None, 1)


@pytest.mark.parametrize("all_sizes", [[], [[0, 1e10]]])
def test_bands_as_pycocotools_lists_them(all_sizes):
    values = summary(area_ranges=[*all_sizes, [0, 2000], [2000, 3000], [3000, np.inf]])
    assert (values["mAP_small"], values["mAP_medium"]) == (1, None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "kitti"}, "no protocol 'kitti'"),
        ({"iou_type": "cuboid"}, "iou_type 'cuboid'"),
        ({"iou_thresholds": 50}, "iou_thresholds is 50. Give numbers above 0 and up to 1"),
        ({"iou_thresholds": [0, 0.5]}, "iou_thresholds is [0, 0.5]"),
        ({"iou_thresholds": []}, "iou_thresholds is []"),
        ({"iou_thresholds": np.nan}, "iou_thresholds is nan"),
        ({"iou_thresholds": "0.5:0.95"}, "iou_thresholds is '0.5:0.95'"),
        ({"iou_thresholds": np.linspace(0.1, 1, 300)}, "1,200 combinations"),
        ({"max_detections": 0}, "max_detections is 0. Give whole numbers from 1"),
        ({"max_detections": 2.5}, "max_detections is 2.5"),
        ({"max_detections": np.inf}, "max_detections is inf"),
        ({"area_ranges": {"tiny": (9, 1)}}, "area_ranges is {'tiny': (9, 1)}"),
        ({"area_ranges": {"tiny": 9}}, "a least and a greatest area"),
        ({"area_ranges": [[0, 9]]}, "area_ranges is [[0, 9]]"),
        ({"area_ranges": {"a/b": (0, 9)}}, "A name in area_ranges is 'a/b'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(dm.InputError, match=re.escape(message)):
        summary(**options)
