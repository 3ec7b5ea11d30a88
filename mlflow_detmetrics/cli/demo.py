"""`mlflow-detmetrics demo`."""

import click

import mlflow_detmetrics as dm

from .output import show

_DETECTORS = {"simulated-small": 0.62, "simulated-large": 0.85}  # Their skill when trained.


@click.command()
@click.option("--epochs", type=click.IntRange(1, 100), default=6, show_default=True)
@click.option("--experiment", default="detmetrics-demo", show_default=True)
def demo(epochs: int, experiment: str) -> None:
    """Log two simulated detectors as they improve. Needs no files and no network."""
    from ..api.simulation import simulate_detections, simulate_truth
    from ..tracking.address import current_address, how_to_open
    from ..tracking.logbook import LogOptions, log_all

    show("The images, objects and detectors of this demo are simulated.\n")
    truth = simulate_truth()
    for seed, (name, skill) in enumerate(_DETECTORS.items()):
        results = []
        for epoch in range(epochs):  # From 0, where the UI's step slider opens.
            progress = 1 - 0.7 * 0.03 ** ((epoch + 1) / epochs)
            rows = simulate_detections(truth, skill * progress, seed=1000 * seed + epoch)
            results.append((epoch, dm.evaluate(truth, rows)))
        curve = " ".join(f"{result.summary['mAP']:.3f}" for _, result in results)
        show(f"{name}, mAP by epoch: {curve}")
        address = current_address(experiment_name=experiment, run_name=name)
        run = log_all(address, results, "val", LogOptions())

    charts = "runs?workflowType=machine_learning&compareRunsMode=CHART"
    page = f"experiments/{run.experiment_id}/{charts}"
    show(f"\nTo see both runs in MLflow:\n{how_to_open(run.tracking_uri, page)}")
