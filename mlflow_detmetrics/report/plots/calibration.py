"""The reliability diagram."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analysis.calibration import Calibration
from ...arguments import checks_arguments
from . import canvas


@checks_arguments
def plot_calibration(calibration: Calibration, *, ax: Axes | None = None) -> Figure:
    """Return a matplotlib figure of how often detections of each score are right.

    Args:
        calibration: What `calibration` returned.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> result = dm.evaluate(*dm.simulate())
        >>> dm.plot_calibration(dm.calibration(result)).savefig("calibration.png")
    """
    ax = ax or canvas.new_axes(4.4, 4.0, canvas.Margins(top=0.8))
    canvas.style_chart(ax)
    error = "undefined" if calibration.error is None else f"{calibration.error:.3f}"
    subtitle = (
        f"Expected calibration error {error}; a match needs an overlap ≥ {calibration.iou:.3g}\n"
        "Below the diagonal is overconfident. Larger dots hold more detections."
    )
    canvas.add_titles(ax, "Reliability of the scores", subtitle, x="Mean score", y="Precision")
    ax.plot([0, 1], [0, 1], "--", color=canvas.FAINT, linewidth=1)
    if (filled := calibration.detections > 0).any():
        points = calibration.mean_score[filled], calibration.precision[filled]
        sizes = 15 + 110 * (calibration.detections[filled] / calibration.detections.max()) ** 0.5
        ax.plot(*points, "-", color=canvas.BLUE, linewidth=1.8)
        ax.scatter(*points, sizes, color=canvas.BLUE, edgecolors="white", zorder=3, clip_on=False)
    else:
        canvas.add_note(ax, "No detections")
    canvas.set_unit_range(ax.xaxis)
    canvas.set_unit_range(ax.yaxis)
    return canvas.figure_of(ax)
