"""Times contestants side by side, and reports a row of the table."""

import contextlib
import gc
import io
import statistics
import time
import tracemalloc
import warnings
from typing import NamedTuple


class Row(NamedTuple):
    """Our figure beside another's. `others` are seconds by name; the fastest sets the ratio."""

    work: str
    seconds: float
    others: dict
    peak_bytes: int | None = None

    def __str__(self):
        others = sorted(self.others.items(), key=lambda other: other[1])[:1]
        beside = ", ".join(f"{name} {duration(seconds)}" for name, seconds in others)
        ratio = f"{float(f'{others[0][1] / self.seconds:.2g}'):g}×" if others else ""
        peak = "" if self.peak_bytes is None else f", {self.peak_bytes / 1e6:,.0f} MB"
        return f"| {self.work} | {duration(self.seconds)}{peak} | {beside} | {ratio} |"


class Figure(NamedTuple):
    """A cost that is no race."""

    work: str
    cost: str
    beside: str = ""
    share: str = ""

    def __str__(self):
        return f"| {' | '.join(self)} |"


HEADER = "| Work | Ours | Beside | Our speed |\n| --- | --- | --- | --- |"


def duration(seconds):
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


@contextlib.contextmanager
def quiet():
    with contextlib.redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def medians(jobs, rounds=5, warm_up=True, arguments=tuple):
    """Median seconds and the last outcome of each job. They take turns, so noise is shared."""
    seconds, outcomes = {name: [] for name in jobs}, {}
    with quiet():
        for _ in range(rounds + warm_up):
            for name, job in jobs.items():
                outcomes[name], given = None, arguments()
                gc.collect()
                start = time.perf_counter()
                outcomes[name] = job(*given)
                seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(each[warm_up:]) for name, each in seconds.items()}, outcomes


def peak_bytes(job):
    """The most that one run of `job` allocates at a time, numpy's arrays included."""
    tracemalloc.start()
    try:
        job()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def versus(work, ours, others, rounds=5, warm_up=True):
    seconds, _ = medians({"ours": ours, **others}, rounds, warm_up)
    return Row(work, seconds.pop("ours"), seconds)
