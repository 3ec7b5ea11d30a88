"""The smallest RF-DETR, from random weights, with its own MLflow logger and its closing test."""

import torch
from rfdetr import RFDETRNano

torch.manual_seed(0)
model = RFDETRNano(
    pretrain_weights=None, resolution=64, num_queries=20, num_select=20, device="cpu"
)
model.train(
    dataset_dir="data",
    output_dir="output",
    epochs=4,
    lr=5e-4,
    lr_encoder=1e-4,
    batch_size=2,
    grad_accum_steps=1,
    num_workers=0,
    multi_scale=False,
    augmentation_backend="torchvision",
    tensorboard=False,
    mlflow=True,
    run_test=True,
)
