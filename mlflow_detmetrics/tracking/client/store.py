"""Clients of a tracking store."""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

from mlflow import MlflowClient
from mlflow.store.entities import PagedList

from ...errors import InputError, TrackingError
from ..background import without_forks
from .address import Address, in_workspace
from .failures import complaint, probe

_Item = TypeVar("_Item")
# By process. Two threads that create one SQLite store break it.
_opening: dict[int, threading.Lock] = defaultdict(threading.Lock)


def open_client(tracking_uri: str) -> MlflowClient:
    """A client, or at once an error if its server is down."""
    probe(tracking_uri)
    return unprobed_client(tracking_uri)


def unprobed_client(tracking_uri: str) -> MlflowClient:
    _open_store(tracking_uri, os.getpid())
    return MlflowClient(tracking_uri)


@contextmanager
def connected(address: Address) -> Iterator[MlflowClient]:
    """A client for work that the caller waits for, with MLflow's many errors turned into ours."""
    try:
        with in_workspace(address.workspace):
            yield open_client(address.tracking_uri)
    except (InputError, TrackingError):
        raise
    except Exception as error:
        raise TrackingError(complaint(error, address.tracking_uri)) from None


@cache
def _open_store(tracking_uri: str, process: int) -> None:
    with without_forks(), _opening[process]:
        store = MlflowClient(tracking_uri)._tracking_client.store
    if hasattr(store, "engine") and not tracking_uri.startswith("sqlite"):
        store.engine.dispose(close=False)  # A forked child must not use its parent's connections.


def all_pages(search: Callable[..., PagedList[_Item]]) -> Iterator[_Item]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))
