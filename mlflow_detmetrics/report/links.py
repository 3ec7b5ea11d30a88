"""Words on the page that lead to their images. Users' text in them stays text."""

import json
from collections.abc import Iterable
from typing import Any

from markupsafe import Markup

from ..analysis.error_breakdown import ERROR_NAMES
from .review import Review


def text(value: object) -> Markup:
    """A right-to-left name would otherwise reorder the numbers beside it."""
    return Markup("<bdi>{}</bdi>").format("missing" if value is None else value)


def listed(items: Iterable[Markup]) -> Markup:
    *others, last = items
    return Markup("{} and {}").format(Markup(", ").join(others), last) if others else last


class Links:
    """Makes buttons, since a link would navigate the frame that MLflow shows the page in."""

    def __init__(self, review: Review) -> None:
        self._review = review
        self._classes = {name: at for at, name in enumerate(review.result.truth.classes.labels)}

    def __call__(self, words: object, **choice: Any) -> Markup:
        """`choice` has the explorer's filters. Classes, errors, sizes and slices go by name."""
        if not self._review.shows_images:
            return text(words)
        filters = {key: self._position(key, value) for key, value in choice.items()}
        button = Markup('<button class="link" data-choose="{}">{}</button>')
        return button.format(json.dumps(filters), text(words))

    def to_errors(self, words: object, kind: str, **choice: Any) -> Markup:
        """Errors are priced over all detections, so the threshold gives way for them."""
        return self(words, error=kind, view="crops", anyScore=kind != "missed", **choice)

    def _position(self, key: str, value: Any) -> Any:
        if key in ("label", "truth", "predicted"):
            return self._classes[value]
        if key == "error":
            return ERROR_NAMES.index(value)
        if key == "size":
            return [band.name for band in self._review.result.protocol.bands[1:]].index(value)
        if key == "field":
            fields, (name, chosen) = self._review.fields, value
            return f"{list(fields).index(name)}:{list(fields[name]).index(chosen)}"
        return value
