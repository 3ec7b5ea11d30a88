"""`mlflow-detmetrics demo`."""

import tempfile
from pathlib import Path

import click

import mlflow_detmetrics as dm

from ..tracking.options import LogOptions
from .output import show

_DETECTORS = {"simulated-small": 0.62, "simulated-large": 0.85}  # Their skill when trained.
_COLORS = "#e08a00", "#1450c8"  # Left to itself, the UI can give both runs the same.


@click.command()
@click.option("--epochs", type=click.IntRange(1, 100), default=6, show_default=True)
@click.option("--experiment", default="detmetrics-demo", show_default=True)
def demo(epochs: int, experiment: str) -> None:
    """Log, compare and gate two simulated detectors. Needs no files and no network."""
    from ..tracking.client.address import current_address
    from ..tracking.instructions import how_to_open_charts
    from ..tracking.logging import log_all

    show("The images, objects and detectors of this demo are simulated.\n")
    run_ids = []
    for seed, (name, skill) in enumerate(_DETECTORS.items()):
        results = []
        for epoch in range(epochs):  # From 0, where the UI's step slider opens.
            progress = 1 - 0.7 * 0.03 ** ((epoch + 1) / epochs)
            simulated = dm.simulate(skill * progress, seed=1000 * seed + epoch)
            results.append((epoch, dm.evaluate(*simulated)))
        curve = " ".join(f"{result.summary['mAP']:.3f}" for _, result in results)
        show(f"{name}, mAP by epoch: {curve}")
        address = current_address(experiment_name=experiment, run_name=name)
        run = log_all(address, results, LogOptions(), {"mlflow.runColor": _COLORS[seed]})
        run_ids.append(str(run.run_id))

    show(f"\n{dm.compare(*run_ids, resamples=300, log=True)}\n")
    _register(run_ids)

    show(f"\nTo see both runs in MLflow:\n{how_to_open_charts(run)}")


def _register(run_ids: list[str]) -> None:
    gate = dm.Gate("simulated-detector", at_least={"mAP": 0.40}, alias="champion")
    for name, run_id in zip(_DETECTORS, run_ids, strict=True):
        with tempfile.TemporaryDirectory() as folder:
            weights = Path(folder, "weights.txt")
            weights.write_text(f"A stand-in for the weights of {name}.\n")
            show(f"{name}: {dm.register(gate, run_id, weights, step='last')}")
