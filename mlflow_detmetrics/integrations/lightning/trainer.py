"""What a Lightning `Trainer` knows: its run, its step, its loaders and their classes."""

from collections.abc import Iterator, Mapping
from typing import Any

from torch.utils.data import DistributedSampler

from ...inputs.joining.class_names import ClassNames
from ...tracking.client.address import Address, current_address

_NAME_ATTRIBUTES = ("class_names", "id2label", "classes")


def logger_address(trainer: Any) -> Address | None:
    """The run of an `MLFlowLogger`, which is never MLflow's active run. Rank 0 alone has it."""
    for logger in mlflow_loggers(trainer) if trainer.is_global_zero else ():
        return current_address(logger.run_id, tracking_uri=logger.experiment.tracking_uri)
    return None


def mlflow_loggers(trainer: Any) -> list[Any]:
    kinds = ((logger, kind) for logger in trainer.loggers for kind in type(logger).__mro__)
    return [logger for logger, kind in kinds if kind.__name__ == "MLFlowLogger"]


def logger_step(trainer: Any) -> int:
    """The step of the evaluation's own metrics, which a module can set by logging `step`."""
    default = trainer.fit_loop.epoch_loop._batches_that_stepped
    return int(trainer.callback_metrics.get("step", default))


def evaluation_loops(trainer: Any) -> list[Any]:
    return [trainer.fit_loop.epoch_loop.val_loop, trainer.validate_loop, trainer.test_loop]


def loaders(trainer: Any) -> list[Any]:
    """The loaders of the evaluation under way, by `dataloader_idx`."""
    combined = trainer._evaluation_loop._combined_loader
    return combined.flattened if combined is not None else []


def dataset_size(loader: Any) -> int | None:
    """How many images the ranks share, if a `DistributedSampler` deals them out."""
    owners = loader, getattr(loader, "batch_sampler", None)
    samplers = (getattr(owner, "sampler", None) for owner in owners)
    return next((len(s.dataset) for s in samplers if isinstance(s, DistributedSampler)), None)


def class_names(trainer: Any) -> ClassNames | None:
    """The first names that the module, its model, the data module or a data set has."""
    module = trainer.lightning_module
    model = getattr(module, "model", None)
    datasets = [each for loader in loaders(trainer) for each in _datasets(loader)]
    owners = (module, module.hparams, model, getattr(model, "config", None), trainer.datamodule)
    return next(filter(None, map(_names_of, (*owners, *datasets))), None)


def _datasets(owner: Any) -> Iterator[Any]:
    """A loader's data set, and those inside it, such as the one behind a `Subset`."""
    inner = getattr(owner, "dataset", None)
    if inner is not None and inner is not owner:
        yield inner
        yield from _datasets(inner)


def _names_of(owner: Any) -> ClassNames | None:
    for attribute in _NAME_ATTRIBUTES:
        names = getattr(owner, attribute, None)
        values = list(names.values()) if isinstance(names, Mapping) else names
        if isinstance(values, list | tuple) and values and all(isinstance(v, str) for v in values):
            return names
    if isinstance(ids := getattr(owner, "label_dict", None), Mapping):  # DeepForest's.
        return {key: name for name, key in ids.items()}
    categories = getattr(getattr(owner, "coco", None), "cats", {})
    return {key: category["name"] for key, category in categories.items()} or None
