"""A user's script that trains in two processes: `python -m ... STRATEGY CASE`."""

import sys

import mlflow
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
from torch.utils.data import Subset

import mlflow_detmetrics as dm
from tests.integrations.lightning_masks import MaskedScenes
from tests.integrations.lightning_models import (
    Drifting,
    Replay,
    Scenes,
    loader,
    trainer,
    updates_metric,
)


class OneRankHasAll(Replay):
    def val_dataloader(self):
        return loader(Subset(Scenes(), range(7 * self.global_rank)))


def fit_and_test(strategy):
    job, model = (
        trainer(strategy=strategy, devices=2),
        Replay(updates_metric, iou_type=("bbox", "segm")),
    )
    job.fit(model, loader(), loader(MaskedScenes()))
    job.test(model, loader(MaskedScenes(5, seed=1)))


def empty_rank_in_active_run(strategy):
    model = OneRankHasAll()
    model.allow_zero_length_dataloader_with_multiple_devices = True
    with mlflow.start_run(run_name="mine"):
        trainer(strategy=strategy, devices=2, use_distributed_sampler=False).fit(model, loader())


def background_at_both_ends(strategy):
    scenes = Scenes()
    for at in (0, -1):
        scenes.images[at] = scenes[at][0], {key: each[:0] for key, each in scenes[at][1].items()}
    trainer(strategy=strategy, devices=2).validate(
        Replay(), [loader(scenes), loader(Subset(scenes, range(-1, 1)))]
    )


def gated(strategy):
    callbacks = [
        dm.LightningCallback(register=dm.Gate("pets")),
        ModelCheckpoint(monitor="val_loss"),
    ]
    job = trainer(strategy=strategy, devices=2, max_epochs=3, callbacks=callbacks)
    job.fit(Drifting(), loader(), loader())


def stopped_early(strategy):
    """A rank that lacked the metric would raise."""
    stop = EarlyStopping("val/mAP", mode="max", min_delta=1, patience=1)
    trainer(strategy=strategy, devices=2, max_epochs=4, callbacks=[stop]).fit(
        Drifting(), loader(), loader()
    )


def first_rank_tests_alone(strategy):
    job = trainer(strategy=strategy, devices=2, max_epochs=1, limit_val_batches=0)
    job.fit(Replay(), loader())
    if job.is_global_zero:
        trainer(devices=1).test(Replay(), loader())


def failure(strategy):
    trainer(strategy=strategy, devices=2).fit(Replay(fails_in_epoch=1), loader(), loader())


if __name__ == "__main__":
    dm.autolog()
    globals()[sys.argv[2]](sys.argv[1])
