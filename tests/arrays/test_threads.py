import multiprocessing
import os
import threading
import time

import pytest

from mlflow_detmetrics.arrays import threads
from mlflow_detmetrics.arrays.threads import side_by_side, thread_map

MANY_ROWS = 10**6


@pytest.fixture(autouse=True)
def several_cores(monkeypatch):
    monkeypatch.setattr(threads, "_MOST_THREADS", max(threads._MOST_THREADS, 2))


def meeting():
    """Two jobs that can only end if they run at the same time."""
    barrier = threading.Barrier(2, timeout=20)
    return sorted(side_by_side(barrier.wait, barrier.wait, MANY_ROWS))


def test_outcomes_keep_their_order_when_jobs_start_more():
    def squares():
        return thread_map(lambda number: number**2, range(50), MANY_ROWS)

    assert side_by_side(squares, squares, MANY_ROWS) == ([n**2 for n in range(50)],) * 2


def test_the_first_items_error_is_raised_though_it_comes_last():
    def fail(item):
        time.sleep(0.05 if item == 1 else 0)
        if item:
            raise ValueError(item)

    with pytest.raises(ValueError, match=r"^1$"):
        thread_map(fail, range(6), MANY_ROWS)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
def test_a_forked_process_has_threads_of_its_own():
    assert meeting() == [0, 1]
    child = multiprocessing.get_context("fork").Process(target=meeting)
    child.start()
    child.join(60)
    assert child.exitcode == 0
