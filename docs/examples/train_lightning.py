"""Trains a tiny detector with Lightning on simulated images, offline, in a few seconds.

`dm.autolog()` is the only line that concerns MLflow.
"""

import lightning as L
import torch
from torch.utils.data import DataLoader, Dataset

import mlflow_detmetrics as dm

HEIGHT, WIDTH = 48, 64


class Rectangles(Dataset):
    """Simulated images, each with one red or green rectangle."""

    classes = ("red", "green")

    def __init__(self, size):
        corners = torch.randint(0, 16, (size, 2))
        self.boxes = torch.hstack([corners, corners + torch.randint(16, 32, (size, 2))])
        self.labels = torch.randint(0, 2, (size,))

    def __len__(self):
        return len(self.boxes)

    def __getitem__(self, index):
        left, top, right, bottom = self.boxes[index]
        image = torch.zeros(3, HEIGHT, WIDTH)
        image[self.labels[index], top:bottom, left:right] = 1
        return image, self.boxes[index].float(), self.labels[index]


class Detector(L.LightningModule):
    """Finds one box in each image, from the brightest values of its rows and columns."""

    def __init__(self):
        super().__init__()
        self.box_head = torch.nn.Sequential(
            torch.nn.Linear(HEIGHT + WIDTH, 64), torch.nn.ReLU(), torch.nn.Linear(64, 4)
        )
        self.class_head = torch.nn.Linear(3, 2)

    def forward(self, images):
        profiles = torch.hstack([images.amax((1, 2)), images.amax((1, 3))])
        return self.box_head(profiles) * WIDTH, self.class_head(images.amax((2, 3)))

    def training_step(self, batch):
        images, boxes, labels = batch
        found, logits = self(images)
        box_loss = torch.nn.functional.mse_loss(found, boxes) / WIDTH
        return box_loss + torch.nn.functional.cross_entropy(logits, labels)

    def validation_step(self, batch):
        images, boxes, labels = batch
        found, logits = self(images)
        scores, classes = logits.softmax(1).max(1)
        rows = [slice(at, at + 1) for at in range(len(images))]
        predictions = [{"boxes": found[r], "labels": classes[r], "scores": scores[r]} for r in rows]
        targets = [{"boxes": boxes[r], "labels": labels[r]} for r in rows]
        return predictions, targets

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.005)


if __name__ == "__main__":
    dm.autolog()

    L.seed_everything(0)
    training = DataLoader(Rectangles(1024), batch_size=16, shuffle=True)
    validation = DataLoader(Rectangles(64), batch_size=16)
    L.Trainer(max_epochs=4, accelerator="cpu").fit(Detector(), training, validation)
