"""Pictures of chosen images, of the worst ones, and of the same few at every step."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...analysis.comparison.changes import Changes
from ...analysis.images import by_mistakes, find_images
from ...analysis.operating_point import ScoreThreshold
from ...arguments import checks_arguments
from ...errors import InputError, counted
from ...inputs.files.photos import checked_folder
from ...scoring.result import Result
from ..album import image_name
from ..review import WORST_IMAGES, Review
from . import canvas
from .tiles import Tile, draw_tiles

MOST_IMAGES = 100


@checks_arguments
def plot_images(
    result: Result,
    images: Iterable[Any] | int | str,
    *,
    photos: str | os.PathLike[str] | None = None,
    baseline: Result | None = None,
    score_threshold: ScoreThreshold = None,
    ax: Axes | None = None,
) -> Figure:
    """Return a matplotlib figure of some images of a `result`, with their truth and detections.

    Args:
        images: Up to 100 ids or file names, such as a column of `matches`. Each is drawn once.
        photos: Their folder. By default, the one that `read_truth` was given or has found.
        baseline: Another result on the same truth, to draw to the left of each image.
        score_threshold: By default, each result's best F1.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> dm.plot_images(dm.evaluate(*dm.simulate()), [3, 4]).savefig("two.png")
    """
    chosen = list(dict.fromkeys(find_images(result.truth.images, images, "images").tolist()))
    if len(chosen) > MOST_IMAGES:
        raise InputError(f"That is {len(chosen):,} images; the limit is {MOST_IMAGES}. Give fewer.")
    folder = result.truth.photos if photos is None else checked_folder(photos)
    review = Review(result, score_threshold, folder)
    if baseline is None:
        return _draw(review, chosen, "Truth and detections", ax)
    changes, tiles = Changes(baseline, result, score_threshold), _tiles(review, chosen)
    before, pairs = changes.baseline_point.outcomes, list[Tile]()
    for image, tile in zip(chosen, tiles, strict=True):
        outcomes = before.where(changes.counterparts.images[before.image] == image)
        pairs += [
            tile._replace(name=f"Baseline: {tile.name}", result=baseline, outcomes=outcomes),
            tile._replace(name=f"Candidate: {tile.name}"),
        ]
    remarks = [
        f"Baseline: {canvas.conditions(changes.baseline_point)}",
        f"Candidate: {canvas.conditions(review.point)}",
    ]
    return draw_tiles(pairs, "Baseline and candidate", remarks + _missing(review, tiles), ax)


@checks_arguments
def plot_worst_images(
    result: Result,
    *,
    photos: str | os.PathLike[str] | None = None,
    score_threshold: ScoreThreshold = None,
    ax: Axes | None = None,
) -> Figure:
    """Return a matplotlib figure of the images of a `result` that have the most mistakes.

    Args:
        photos: The folder of the images. Without it, shapes are drawn on a blank canvas.
        score_threshold: By default, the one with the best F1.
        ax: Axes to draw on, in place of a new figure.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> dm.plot_worst_images(dm.evaluate(*dm.simulate())).savefig("worst.png")
    """
    folder = None if photos is None else checked_folder(photos)
    return draw_worst_images(Review(result, score_threshold, folder), ax=ax)


def draw_worst_images(review: Review, *, ax: Axes | None = None) -> Figure:
    worst = by_mistakes(review.result, review.point)[:WORST_IMAGES].tolist()
    return _draw(review, worst, "The images with the most mistakes", ax)


def draw_regulars(review: Review) -> Figure:
    return _draw(review, review.album.regulars(), "The same photos at every step", None)


def _draw(review: Review, images: Sequence[int], title: str, ax: Axes | None) -> Figure:
    tiles = _tiles(review, images)
    return draw_tiles(tiles, title, [canvas.conditions(review.point), *_missing(review, tiles)], ax)


def _tiles(review: Review, images: Sequence[int]) -> list[Tile]:
    result, outcomes, tiles = review.result, review.point.outcomes, []
    outcomes = outcomes.where(np.isin(outcomes.image, images))
    for image in images:
        name, photo = image_name(result.truth.images.entries[image]), review.album.photo(image)
        frame = review.album.frame(image, photo)
        tiles.append(Tile(name, result, outcomes.where(outcomes.image == image), frame, photo))
    return tiles


def _missing(review: Review, tiles: Sequence[Tile]) -> list[str]:
    count = sum(tile.photo is None for tile in tiles) * review.album.is_wanted
    return [f"{counted(count, 'photo')} missing or unreadable"] if count else []
