"""Hands our metrics to Lightning's callbacks and schedulers, and leaves the module's own alone."""

from typing import Any

import torch

from ...tracking.keys import ASIDE
from ..monitored import monitored_value
from ..recorder import Recorder
from .trainer import mlflow_loggers


class Monitoring:
    """Each is there as `val/mAP`, unless the module logs that key, and as `detmetrics/val/mAP`."""

    def __init__(self) -> None:
        self._handed: dict[str, Any] = {}

    def keys_in_run(self, trainer: Any) -> set[str]:
        """Those that the framework logs to MLflow, or is going to."""
        keys: set[str] = set()
        if any(not getattr(each, "_prefix", "") for each in mlflow_loggers(trainer)):
            keys |= trainer.logged_metrics.keys()
            if type(trainer.lightning_module).__module__.startswith("rfdetr."):
                keys.add("val/recall")  # With an `eval_interval`, it comes only later.
        if _logs_callback_metrics(trainer):
            keys |= trainer.callback_metrics.keys() | _monitored(trainer)
        return keys

    def hand_back(self, trainer: Any, recorder: Recorder) -> None:
        """What could not be scored this time is 0, and so cannot pass for the best."""
        known, metrics = trainer.callback_metrics, recorder.metrics
        monitored = _monitored(trainer)
        values = {**metrics, **{f"{ASIDE}/{key}": value for key, value in metrics.items()}}
        offered = () if _logs_callback_metrics(trainer) else (k for k in values if "/AP" not in k)
        for key in {*monitored, *offered, *self._handed}:
            if key in known and known[key] is not self._handed.get(key):
                continue
            if key in monitored and not trainer.testing:
                value = monitored_value(recorder, key.removeprefix(f"{ASIDE}/"), "val")
            else:
                value = values.get(key, None if metrics else 0.0)
            if value is not None:
                device = trainer.lightning_module.device
                tensor = torch.tensor(value, dtype=torch.float32, device=device)
                known[key] = self._handed[key] = tensor


def _monitored(trainer: Any) -> set[str]:
    watchers = [*trainer.callbacks, *trainer.lr_scheduler_configs]
    return {key for each in watchers if isinstance(key := getattr(each, "monitor", None), str)}


def _logs_callback_metrics(trainer: Any) -> bool:
    """As `mlflow.autolog` does."""
    return any(type(each).__name__.endswith("MlflowPLCallback") for each in trainer.callbacks)
