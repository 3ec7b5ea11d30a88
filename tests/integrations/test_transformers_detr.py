"""Decoding against the image processors, and the real DETR against pycocotools."""

import json
from importlib import import_module

import pytest
from PIL import Image
from pycocotools.cocoeval import COCOeval

import mlflow_detmetrics as dm
from tests.integrations.trainers import (
    a_trainer,
    encode,
    padded_by_processor,
    padded_when_collated,
    simulated_images,
    tiny_detr,
    torch,
    transformers,
)
from tests.support.reference import as_coco
from tests.tracking.runs import only_run, warnings_in

detr = import_module("mlflow_detmetrics.integrations.transformers.detr")  # It needs torch.

SUMMARY = "mAP mAP_50 mAP_75 mAP_small mAP_medium mAP_large"
SUMMARY += " mAR_1 mAR_10 mAR_100 mAR_small mAR_medium mAR_large"


@pytest.mark.parametrize(
    ("model_type", "processor", "columns"),
    [
        ("detr", "Detr", 4),
        ("table-transformer", "Detr", 4),
        ("yolos", "Yolos", 4),
        ("conditional_detr", "ConditionalDetr", 3),
        ("deformable_detr", "DeformableDetr", 3),
        ("lw_detr", "DeformableDetr", 3),
        ("rt_detr", "RTDetr", 3),
        ("d_fine", "RTDetr", 3),
        ("rf_detr", "RfDetr", 3),
    ],
)
def test_decoding_equals_the_image_processors(model_type, processor, columns):
    torch.manual_seed(0)
    outputs = transformers.utils.ModelOutput(
        logits=torch.randn(2, 150, columns), pred_boxes=torch.rand(2, 150, 4)
    )
    processor = getattr(transformers, f"{processor}ImageProcessor")()
    expected = processor.post_process_object_detection(outputs, threshold=0)
    found = detr.decode(outputs, transformers.AutoConfig.for_model(model_type, num_labels=3))
    for image in found:
        image["boxes"] = transformers.image_transforms.center_to_corners_format(image["boxes"])
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    "size", [{"height": 64, "width": 64}, {"max_height": 64, "max_width": 64}], ids=str
)
def test_black_is_told_from_padding_in_an_image_that_is_not_normalised(size):
    (image,) = simulated_images(1)
    image["pixels"][80:] = 0
    processor = transformers.RTDetrImageProcessor(size=size)
    inputs = encode(processor, [image], do_pad=True, pad_size={"height": 64, "width": 64})
    del inputs["pixel_mask"]
    model = tiny_detr()
    _, (target,) = detr.read_detr_batch(inputs, model(**inputs), model, pytest.fail)
    objects = image["annotations"]
    assert target["area"].tolist() == pytest.approx([each["area"] for each in objects])
    assert target["boxes"][0, 2:].tolist() == pytest.approx(objects[0]["bbox"][2:])


@pytest.fixture(scope="module")
def photos(shared_data):
    """The photos, and their part of the truth."""
    folder = shared_data / "coco-val2017-50-detr"
    truth = json.loads((folder / "truth.json").read_text())
    files = {int(path.stem): path for path in sorted((folder / "photos").iterdir())}
    truth["images"] = [image for image in truth["images"] if image["id"] in files]
    truth["annotations"] = [row for row in truth["annotations"] if row["image_id"] in files]
    images = [
        {
            "pixels": Image.open(path).convert("RGB"),
            "image_id": key,
            "annotations": [row for row in truth["annotations"] if row["image_id"] == key],
        }
        for key, path in files.items()
    ]
    return images, truth


@pytest.fixture(scope="module")
def pretrained(photos):
    pytest.importorskip("timm")
    name, size = "facebook/detr-resnet-50", {"shortest_edge": 224, "longest_edge": 320}
    try:
        model = transformers.AutoModelForObjectDetection.from_pretrained(name, use_safetensors=True)
        return model, transformers.AutoImageProcessor.from_pretrained(name, size=size)
    except OSError:
        pytest.skip(f"{name} is not cached and cannot be downloaded")


@pytest.mark.parametrize(
    ("padding", "official"),
    [
        ("none", False),
        ("processor", False),
        ("collate", False),
        ("processor, no mask", False),
        ("collate", True),
    ],
)
def test_the_real_detr_equals_pycocotools(store, caplog, photos, pretrained, padding, official):
    (images, truth), (model, processor) = photos, pretrained
    collate = {
        "none": padded_by_processor(processor),
        "processor": padded_by_processor(processor),
        "collate": padded_when_collated(processor),
        "processor, no mask": padded_by_processor(processor, without=["pixel_mask"]),
    }[padding]
    rows = []

    def keep(_model, _args, inputs, outputs):
        sizes = torch.stack([labels["orig_size"] for labels in inputs["labels"]]).double()
        if "pixel_mask" not in inputs:  # Predictions then share the labels' padded canvas.
            for size, labels in zip(sizes, inputs["labels"], strict=True):
                photo = next(each for each in images if each["image_id"] == labels["image_id"])
                size *= labels["size"].double() / encode(processor, [photo])["labels"][0]["size"]
        found = processor.post_process_object_detection(outputs, 0, sizes)
        for image, labels in zip(found, inputs["labels"], strict=True):
            rows.extend(_coco_rows(int(labels["image_id"]), **image))

    dm.autolog(truth=truth if official else None)
    trainer = a_trainer(model, images=images, collate=collate, batch=1 if padding == "none" else 4)
    try:
        with model.register_forward_hook(keep, with_kwargs=True):
            trainer.evaluate()
    finally:
        dm.autolog(disable=True)

    objects = [row for row in truth["annotations"] if official or not row["iscrowd"]]
    expected = _summary({**truth, "annotations": objects}, rows)
    logged = only_run(store).data.metrics
    assert {key: logged[key] for key in expected} == pytest.approx(expected, abs=1e-9)
    assert logged["val/mAP"] > (0.05 if "no mask" in padding else 0.2)  # It was trained with masks.
    assert logged["val/AP/person"] > 0
    assert len(warnings_in(caplog)) == (padding == "processor")


def _coco_rows(image_id, boxes, scores, labels):
    boxes = torch.cat([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], dim=1)
    for box, score, label in zip(boxes.tolist(), scores.tolist(), labels.tolist(), strict=True):
        yield {"image_id": image_id, "category_id": label, "bbox": box, "score": score}


def _summary(truth, rows):
    run = COCOeval(as_coco(truth), as_coco({**truth, "annotations": rows}), "bbox")
    run.evaluate()
    run.accumulate()
    run.summarize()
    return {f"val/{key}": value for key, value in zip(SUMMARY.split(), run.stats, strict=True)}
