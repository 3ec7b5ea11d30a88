"""`mlflow-detmetrics demo`."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import mlflow_detmetrics as dm

from ..inputs import simulated_detector
from ..inputs.simulation import photo_of
from ..tracking.options import LogOptions
from .output import show

_DETECTORS = {"simulated-small": 0.66, "simulated-large": 0.88}  # Their skill when trained.
_COLORS = "#e08a00", "#1450c8"  # Left to itself, the UI can give both runs the same.
_NAME = "simulated-detector"


@click.command()
@click.option("--epochs", type=click.IntRange(1, 100), default=6, show_default=True)
@click.option("--experiment", default="detmetrics-demo", show_default=True)
def demo(epochs: int, experiment: str) -> None:
    """Log, compare and gate two simulated detectors, and load the better. Needs no files."""
    show("The images, objects and detectors of this demo are simulated.\n")
    with tempfile.TemporaryDirectory() as folder:
        _tour(epochs, experiment, Path(folder))


def _tour(epochs: int, experiment: str, photos: Path) -> None:
    from ..tracking.client.address import current_address
    from ..tracking.instructions import how_to_open_charts
    from ..tracking.logging import log_all

    truth, seen, trained = dm.simulate()[0], [], {}
    for at, image in enumerate(truth.images):
        (photo := photo_of(truth, at)).save(photos / image.name, "PNG", compress_level=1)
        seen.append(simulated_detector.coloured_boxes(photo))
    options = LogOptions(embed_photos=True, photos=photos)
    for seed, (name, skill) in enumerate(_DETECTORS.items()):
        results = []
        for epoch in range(epochs):  # From 0, where the UI's step slider opens.
            progress = 1 - 0.7 * 0.03 ** ((epoch + 1) / epochs)
            weights = {"skill": skill * progress, "seed": 1000 * seed + epoch}
            results.append((epoch, _validate(truth, seen, weights)))
        curve = " ".join(f"{result.summary['mAP']:.3f}" for _, result in results)
        show(f"{name}, mAP by epoch: {curve}")
        address = current_address(experiment_name=experiment, run_name=name)
        run = log_all(address, results, options, {"mlflow.runColor": _COLORS[seed]})
        trained[name] = str(run.run_id), weights

    show(f"\n{dm.compare(*(run_id for run_id, _ in trained.values()), resamples=300, log=True)}\n")
    for name, (run_id, weights) in trained.items():
        show(f"{name}: {_register(run_id, weights, photos)}")
    show(f"\n{_ask_the_champion(truth)}")
    show(f"\nTo see both runs in MLflow:\n{how_to_open_charts(run)}")


def _validate(truth: "dm.Truth", seen: Sequence[Any], weights: dict[str, Any]) -> "dm.Result":
    evaluator, images = dm.Evaluator(truth), zip(truth.images.ids, seen, strict=True)
    detect = simulated_detector.detect
    evaluator.update([detect(boxes, **weights) | {"image_id": key} for key, boxes in images])
    return evaluator.compute()


def _register(run_id: str, weights: dict[str, Any], photos: Path) -> "dm.Decision":
    (file := photos / "weights.json").write_text(json.dumps(weights))
    gate = dm.Gate(_NAME, at_least={"mAP": 0.40}, alias="champion")
    flavor = f"{simulated_detector.__file__}:load"
    return dm.register(gate, run_id, file, step="last", flavor=flavor, photos=photos)


def _ask_the_champion(truth: "dm.Truth") -> str:
    from ..serving.loading import loaded

    with loaded(uri := f"models:/{_NAME}@champion", None) as (model, _):
        (row,) = model.predict({"image": [photo_of(truth, 0)]}).to_dict("records")
    found = zip(row["names"], row["scores"], row["boxes"], strict=True)
    lines = (f"  {name:<10} {score:.2f}  {list(map(round, box))}" for name, score, box in found)
    return "\n".join([f'mlflow.pyfunc.load_model("{uri}") finds in the first photo:', *lines])
