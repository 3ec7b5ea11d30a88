"""Trains the detector of train_lightning.py, and registers it as a model that serves."""

import lightning as L
import torch
from torch.utils.data import DataLoader
from torchvision.transforms.functional import to_tensor
from train_lightning import HEIGHT, WIDTH, Detector, Rectangles

import mlflow_detmetrics as dm


def load(weights_path):
    model = Detector.load_from_checkpoint(weights_path, map_location="cpu").eval()

    def detect(image):
        boxes, logits = model(to_tensor(image.resize((WIDTH, HEIGHT)))[None])
        scores, labels = logits.softmax(1).max(1)
        gain = torch.tensor([image.width / WIDTH, image.height / HEIGHT] * 2)
        return {"boxes": boxes * gain, "scores": scores, "labels": labels}

    return detect


if __name__ == "__main__":
    gate = dm.Gate("rectangles", at_least={"mAP": 0.2}, score_threshold=0.5, alias="champion")
    dm.autolog(register=gate, flavor=load, code_paths=["train_lightning.py"])

    L.seed_everything(0)
    validation = DataLoader(Rectangles(64), batch_size=16)
    training = DataLoader(Rectangles(1024), batch_size=16, shuffle=True)
    L.Trainer(max_epochs=4, accelerator="cpu").fit(Detector(), training, validation)
