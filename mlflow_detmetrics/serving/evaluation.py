"""`evaluate_model`: runs a model over a data set's photos, scores it and times it."""

import os
import statistics
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ..analysis.operating_point import point_at_lowest_iou
from ..arguments import arguments_for, checks_arguments
from ..data import ImageInfo, Truth
from ..display.terminal import progress_bar
from ..engine.options import AreaRanges
from ..errors import InputError, counted, examples
from ..inputs.files.names import ClassMapSource
from ..inputs.files.paths import short_name
from ..inputs.files.photos import PhotoFinder, checked_folder
from ..inputs.reading import read_truth
from ..scoring.evaluator import Evaluator
from ..scoring.result import Result
from ..shapes import ShapeKind, shape_kind
from .answers import as_batch, everything_from, rows_in
from .flavors import CodePaths, FlavorSource, read_flavor
from .loading import loaded
from .photos import as_labelled
from .runtime.settings import Settings

_MOST_TIMED = 30
_WARM_UPS = 3

Photo = tuple[Path, ImageInfo]


@checks_arguments
def evaluate_model(
    model: Any,
    truth: Any,
    *,
    photos: str | os.PathLike[str] | None = None,
    class_map: ClassMapSource | None = None,
    flavor: FlavorSource | None = None,
    code_paths: CodePaths = (),
    flavor_options: Mapping[str, Any] | None = None,
    iou_type: str = "bbox",
    protocol: str = "coco",
    iou_thresholds: float | Sequence[float] | None = None,
    max_detections: int | Sequence[int] | None = None,
    area_ranges: AreaRanges | None = None,
    keypoint_sigmas: Sequence[float] | None = None,
) -> Result:
    """Run a model over the photos of a data set, in this process, and score and time it.

    Args:
        model: An MLflow model: its URI, its folder, or what `mlflow.pyfunc.load_model` returns.
            With a `flavor`, weights.
        truth: A `Truth`, or anything that `read_truth` takes.
        photos: The folder of the images. By default, the one that `read_truth` has found.
        class_map: As for `read_predictions`. Without it, classes are joined by name.
        flavor, code_paths, flavor_options: As for `register`.
        iou_type, protocol, iou_thresholds, max_detections, area_ranges, keypoint_sigmas: As for
            `evaluate`.

    Returns:
        A `Result` with `latency_ms`. `log` links it to the model.

    Raises:
        InputError: A photo is missing or unreadable, or the model cannot be found, loaded or run.
        TrackingError: MLflow cannot be reached, or refuses.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> from pathlib import Path
        >>> from PIL import Image
        >>> Image.new("RGB", (64, 48)).save("cat.png")
        >>> found = {"boxes": [[0, 0, 9, 9]], "scores": [0.9], "labels": [1]}
        >>> _ = Path("cats.py").write_text(f"def load(weights): return lambda image: {found}")
        >>> _ = Path("weights.txt").write_text("simulated weights")
        >>> box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 9, 9]}
        >>> truth = {"images": [{"id": 1, "file_name": "cat.png"}], "annotations": [box]}
        >>> dm.evaluate_model("weights.txt", truth, photos=".", flavor="cats:load").summary["mAP"]
        1.0
    """
    given, how = dict(locals()), read_flavor(flavor, code_paths, flavor_options)
    truth = _with_photos(truth, photos)
    evaluator = Evaluator(**arguments_for(Evaluator, given | {"truth": truth}), distributed=False)
    shape, found = shape_kind(iou_type), _photos_of(truth)
    shape.of(truth)
    with loaded(model, how) as (detector, origin):
        settings = Settings.of(detector.metadata.metadata)
        rows = _answers(detector, found, shape)
        evaluator.update(as_batch(rows, settings.class_names if settings else {}))
        result = evaluator.compute()
        # Weights have no threshold of their own yet, so they are timed at the one they would get.
        threshold = point_at_lowest_iou(result, None).score_threshold if how else None
        result.latency_ms, result.model = _latency_ms(detector, found, threshold), origin
    return result


def _with_photos(source: Any, photos: str | os.PathLike[str] | None) -> Truth:
    folder = None if photos is None else checked_folder(photos)
    if not isinstance(source, Truth):
        return read_truth(source, photos=folder)
    return replace(source, photos=folder or source.photos)


def _photos_of(truth: Truth) -> list[Photo]:
    """All of them, since a score on a part would pass for one on the whole."""
    if truth.photos is None:
        raise InputError(
            f"The folder of the images of {truth.origin} is not known. Name it with `photos` "
            "(--photos)."
        )
    finder = PhotoFinder(truth.photos)
    found = [(finder.find(image), image) for image in truth.images]
    if lost := [image.name or image.id for photo, image in found if photo is None]:
        raise InputError(
            f"{short_name(truth.photos)} has no photo, or more than one, for {len(lost):,} of "
            f"{counted(len(found), 'image')}: {examples(lost)}. Give the folder that has them all "
            "as `photos` (--photos)."
        )
    return [(photo, image) for photo, image in found if photo]


def _answers(detector: Any, photos: Sequence[Photo], shape: ShapeKind) -> Iterator[Any]:
    """One photo at a time, as a server gets them."""
    params = everything_from(detector)
    with progress_bar("Detecting", len(photos)) as advance:
        for photo, image in photos:
            row = _predict(detector, photo, as_labelled(photo, image), params)
            if isinstance(row, Mapping):
                if shape.key not in row and len(row.get("scores", ())):
                    raise InputError(
                        f"iou_type {shape.name!r} needs {shape.plural}, and the model has none."
                    )
                row = {shape.key: [], **row, "image_id": image.id}
            yield row
            advance(1)


def _latency_ms(detector: Any, photos: Sequence[Photo], threshold: float | None) -> float:
    """From encoded bytes to the answer. At the threshold to deploy, since low ones are slower."""
    params = None if threshold is None else {"score_threshold": threshold}
    timed, seconds = photos[:: -(-len(photos) // _MOST_TIMED)], []
    for photo, image in [timed[0]] * _WARM_UPS + [*timed]:
        content, start = as_labelled(photo, image), time.perf_counter()
        _predict(detector, photo, content, params)
        seconds.append(time.perf_counter() - start)
    return 1000 * statistics.median(seconds[_WARM_UPS:])


def _predict(detector: Any, photo: Path, content: bytes, params: Any) -> Any:
    try:
        (row,) = rows_in(detector.predict(pd.DataFrame({"image": [content]}), params=params))
    except Exception as error:
        cause = error.__cause__ or error
        text = f"{type(cause).__name__}: {cause}"[-300:].rstrip(".")
        raise InputError(f"The model fails on {short_name(photo)}. {text}.") from error
    return row
