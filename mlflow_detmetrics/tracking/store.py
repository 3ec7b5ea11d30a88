"""A connection for work that the caller waits for: reading from MLflow, and registering in it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from mlflow import MlflowClient
from mlflow.store.entities import PagedList

from ..errors import InputError, TrackingError
from .address import public_uri
from .failures import describe, is_outage, probe

_Item = TypeVar("_Item")


@contextmanager
def connected(tracking_uri: str) -> Iterator[MlflowClient]:
    """A client, with MLflow's many errors turned into ours, free of credentials."""
    try:
        probe(tracking_uri)
        yield MlflowClient(tracking_uri)
    except (InputError, TrackingError):
        raise
    except Exception as error:
        trouble = "cannot be reached" if is_outage(error) else "refused"
        cause = describe(error, tracking_uri)
        raise TrackingError(f"MLflow at {public_uri(tracking_uri)} {trouble}: {cause}.") from None


def all_pages(search: Callable[..., PagedList[_Item]]) -> Iterator[_Item]:
    yield from (page := search())
    while page.token:
        yield from (page := search(page_token=page.token))
