"""Transformers Trainers of tiny models on simulated images, and the ways to pad a batch."""

import numpy as np
import pytest

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytest.importorskip("accelerate")

SIZE = {"shortest_edge": 32, "longest_edge": 64}


def tiny_detr(kind=transformers.DetrForObjectDetection):
    transformers.set_seed(0)
    backbone = transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8], depths=[1], out_features=["stage1"]
    )
    layers = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
    names = {0: "cat", 1: "dog"}
    return kind(
        transformers.DetrConfig(
            backbone_config=backbone, d_model=16, num_queries=5, id2label=names, **layers
        )
    )


def detr_without_ties():
    """Untrained queries score alike to the last bit, which batching flips. These differ."""
    model = tiny_detr()
    model.model.query_position_embeddings.weight.data *= 10_000
    return model


def simulated_images(count=5):
    """Noise with a cat and a dog near the middle, where an untrained model looks."""
    images = []
    for number in range(count):
        random = np.random.default_rng(number)
        boxes = np.array([50, 25, 100, 50]) + random.uniform(-14, 14, (2, 4))
        objects = [
            {"image_id": number, "category_id": label, "bbox": box, "area": box[2] * box[3]}
            for label, box in enumerate(boxes.tolist())
        ]
        pixels = random.integers(0, 255, (100, 200, 3), np.uint8)
        images.append({"pixels": pixels, "image_id": number, "annotations": objects})
    return images


def encode(processor, images, **options):
    pixels = [image["pixels"] for image in images]
    annotations = [{key: image[key] for key in ("image_id", "annotations")} for image in images]
    return dict(processor(pixels, annotations=annotations, return_tensors="pt", **options))


def padded_by_processor(processor, *, without=(), **options):
    def collate(images):
        batch = encode(processor, images, **options)
        for part in (batch, *batch["labels"]):
            for key in without:
                part.pop(key, None)
        return batch

    return collate


def padded_when_collated(processor):
    def collate(images):
        singles = [encode(processor, [image]) for image in images]
        height, width = np.max([one["pixel_values"].shape[-2:] for one in singles], axis=0)

        def padded(tensor):
            margins = 0, width - tensor.shape[-1], 0, height - tensor.shape[-2]
            return torch.nn.functional.pad(tensor, margins)

        keys = "pixel_values", "pixel_mask"
        batch = {key: torch.cat([padded(one[key]) for one in singles]) for key in keys}
        return {**batch, "labels": [one["labels"][0] for one in singles]}

    return collate


def a_trainer(
    model=None, *, images=None, collate=None, without=(), callbacks=None, batch=2, **arguments
):
    """It trains for two epochs of three steps, and evaluates after each."""
    processor = transformers.DetrImageProcessor(size=SIZE)
    arguments = {"num_train_epochs": 2, "eval_strategy": "epoch", **arguments}
    return transformers.Trainer(
        model=tiny_detr() if model is None else model,
        args=transformers.TrainingArguments(
            "checkpoints",
            per_device_train_batch_size=batch,
            per_device_eval_batch_size=batch,
            remove_unused_columns=False,
            disable_tqdm=True,
            use_cpu=True,
            **arguments,
        ),
        train_dataset=simulated_images(),
        eval_dataset=images or simulated_images(),
        data_collator=collate or padded_by_processor(processor, without=without),
        callbacks=callbacks,
    )
