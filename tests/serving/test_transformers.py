"""Transformers' detectors, from `autolog` or `register` to a server."""

import json
from pathlib import Path

import mlflow
import pytest
from PIL import Image

import mlflow_detmetrics as dm
from tests.integrations.registry import judged, versions
from tests.integrations.trainers import (
    SIZE,
    a_trainer,
    padded_by_processor,
    simulated_images,
    transformers,
)
from tests.support.serving import requirements_of, scored_over_http

GATE = dm.Gate("pets", alias="champion")
CHAMPION = "models:/pets@champion"


@pytest.fixture
def truth(store):
    """That of the simulated images, with their photos."""
    Path("photos").mkdir()
    for image in (images := simulated_images()):
        Image.fromarray(image["pixels"]).save(f"photos/{image['image_id']}.png")
    coco = {
        "images": [{"id": at, "file_name": f"{at}.png"} for at in range(len(images))],
        "categories": [{"id": 0, "name": "cat"}, {"id": 1, "name": "dog"}],
        "annotations": [row for image in images for row in image["annotations"]],
    }
    yield dm.read_truth(coco, photos="photos")
    dm.autolog(disable=True)


@pytest.mark.parametrize("without", [(), ("pixel_mask",)])
def test_a_padding_processor_that_the_trainer_never_saw_is_served_as_it_was_used(
    store, truth, capsys, without
):
    dm.autolog(register=GATE, photos="photos")
    processor = transformers.DetrImageProcessor(size=SIZE, pad_size={"height": 40, "width": 64})
    a_trainer(collate=padded_by_processor(processor, without=without)).train()
    assert "on 5 photos: the agreement is 1.00" in capsys.readouterr().err
    assert judged(store)[1] > 0
    assert scored_over_http(CHAMPION, truth)["mAP"] == pytest.approx(judged(store)[1], rel=0.01)


@pytest.mark.parametrize("is_given", [False, True])
def test_a_processor_whose_size_each_call_overrides_is_not_served(store, truth, capsys, is_given):
    dm.autolog(register=GATE)
    processor = transformers.DetrImageProcessor(size=SIZE)
    trainer = a_trainer(collate=padded_by_processor(processor, size={"height": 24, "width": 24}))
    trainer.processing_class = processor if is_given else None
    trainer.train()
    assert "These are raw weights" in capsys.readouterr().err
    assert "detmetrics.flavor" not in versions(store)[0].tags


@pytest.fixture
def detr(store, shared_data):
    """The real one, and the result of its saved predictions on the 15 photos at hand."""
    pytest.importorskip("timm")
    from huggingface_hub import snapshot_download

    source = shared_data / "coco-val2017-50-detr"
    coco = json.loads((source / "truth.json").read_text())
    coco["images"] = [i for i in coco["images"] if (source / "photos" / i["file_name"]).exists()]
    ids = {image["id"] for image in coco["images"]}
    coco["annotations"] = [row for row in coco["annotations"] if row["image_id"] in ids]
    found = json.loads((source / "predictions-320.json").read_text())
    truth = dm.read_truth(coco, photos=source / "photos")
    result = dm.evaluate(truth, [row for row in found if row["image_id"] in ids])
    return snapshot_download(
        "facebook/detr-resnet-50", allow_patterns=["*.json", "*.safetensors"]
    ), result


def test_the_real_detr_passes_only_at_the_size_that_was_evaluated(detr):
    weights, result = detr
    run_id = dm.log(result)

    def at(side):
        size = {"shortest_edge": side, "longest_edge": round(side * 1333 / 800)}
        return dm.register(
            GATE, run_id, weights, flavor="transformers", flavor_options={"size": size}
        )

    assert at(160).reasons[0].startswith("It does not agree with the evidence on 1")
    assert at(320).alias_moved
    assert {"timm", "torch", "transformers"} <= {
        r.split("==")[0] for r in requirements_of(CHAMPION)
    }
    settings = mlflow.models.get_model_info(CHAMPION).metadata["detmetrics"]
    assert (settings["input_size"]["shortest_edge"], settings["class_names"][17]) == (320, "cat")
    served = scored_over_http(CHAMPION, result.truth)
    assert served["mAP"] == pytest.approx(result.summary["mAP"], abs=0.01)


def test_other_classes_and_a_missing_processor_fail_the_gate_without_photos(store, detr):
    weights, _ = detr
    truth = {"images": [{"id": 1}], "categories": [{"id": 1, "name": "scratch"}]}
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
    run_id = dm.log(dm.evaluate(truth | {"annotations": [box]}, [box | {"score": 1}]))
    for leave_out, reason in [
        ([], "are not those of the evidence"),
        (["prep*"], "lacks its image processor"),
    ]:
        how = {"flavor": "transformers", "leave_out": leave_out}
        assert reason in dm.register(GATE, run_id, weights, **how).reasons[0]
    assert versions(store) == []
