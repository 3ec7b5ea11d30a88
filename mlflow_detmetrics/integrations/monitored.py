"""The value of one of our metrics, for a framework that ranks its checkpoints by it."""

import re

from .recorder import Recorder

_METRIC = re.compile(r"(.*/)?(mA[PR]\w*|precision|recall|f1|AP(_50)?/.+)")


def monitored_value(recorder: Recorder, key: str, split: str) -> float | None:
    """That of the latest evaluation, or None if `key` is not one of ours.

    If the evaluation of `split` gave it no value, it is 0, which cannot pass for the best.
    """
    if key in recorder.metrics:
        return recorder.metrics[key]
    name = key.removeprefix(f"{recorder.options.prefix_of(split)}/")
    if not (recorder.has_evaluated and name != key and _METRIC.fullmatch(name)):
        return None
    recorder.warn(f"{key} is monitored, but an evaluation gave it no value, so it counts as 0.")
    return 0.0
