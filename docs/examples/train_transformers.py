"""Trains a tiny DETR on simulated images with the Transformers Trainer. Nothing is downloaded."""

import numpy as np
import torch
import transformers

import mlflow_detmetrics as dm

dm.autolog()

CLASSES = ["red", "green"]
processor = transformers.DetrImageProcessor(size={"height": 48, "width": 64})


def simulated_image(image_id):
    """One coloured square on black."""
    random = np.random.default_rng(image_id)
    label, side, x, y = random.integers([0, 40, 0, 0], [2, 100, 140, 80]).tolist()
    pixels = np.zeros((180, 240, 3), np.uint8)
    pixels[y : y + side, x : x + side, label] = 255
    square = {"category_id": label, "bbox": [x, y, side, side], "area": side**2}
    annotations = {"image_id": image_id, "annotations": [square]}
    encoded = processor(pixels, annotations=annotations, return_tensors="pt")
    return {"pixel_values": encoded["pixel_values"][0], "labels": encoded["labels"][0]}


def collate(images):
    return {
        "pixel_values": torch.stack([image["pixel_values"] for image in images]),
        "labels": [image["labels"] for image in images],
    }


transformers.set_seed(0)
config = transformers.DetrConfig(
    backbone_config=transformers.ResNetConfig(
        embedding_size=16, hidden_sizes=[16, 32], depths=[1, 1], out_features=["stage2"]
    ),
    d_model=32,
    encoder_layers=1,
    decoder_layers=1,
    encoder_ffn_dim=64,
    decoder_ffn_dim=64,
    num_queries=4,
    id2label=dict(enumerate(CLASSES)),
)
trainer = transformers.Trainer(
    model=transformers.DetrForObjectDetection(config),
    args=transformers.TrainingArguments(
        "checkpoints", num_train_epochs=3, learning_rate=1e-3, eval_strategy="epoch"
    ),
    train_dataset=[simulated_image(number) for number in range(128)],
    eval_dataset=[simulated_image(number) for number in range(128, 160)],
    data_collator=collate,
)
trainer.train()
