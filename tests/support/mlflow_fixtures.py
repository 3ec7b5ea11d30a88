"""Real MLflow stores, each with a spool and a working directory of its own."""

import os
import shutil
import uuid
from unittest import mock

import pytest

from tests.support.server import Server


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Creating the tables takes seconds, so it is done once."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    folder = tmp_path_factory.mktemp("template")
    SqlAlchemyStore(f"sqlite:///{folder / 'mlflow.db'}", (folder / "mlruns").as_uri())
    return folder / "mlflow.db"


@pytest.fixture
def use_store(tmp_path, monkeypatch):
    """Points this process and its children at a tracking URI, and returns a client for it."""
    import mlflow

    import mlflow_detmetrics as dm

    def use(uri):
        mlflow.set_tracking_uri(uri)
        os.environ["MLFLOW_TRACKING_URI"] = uri
        mlflow.set_experiment(f"test-{uuid.uuid4().hex[:8]}")
        return mlflow.MlflowClient()

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(mlflow.tracking.fluent, "_active_experiment_id", None)
    with mock.patch.dict(os.environ, MLFLOW_DETMETRICS_SPOOL=str(tmp_path / "spool")):
        yield use
        while mlflow.active_run():
            dm.finish()
            mlflow.end_run()
        dm.finish()
        mlflow.set_tracking_uri(None)


@pytest.fixture
def store(use_store, empty_database, tmp_path):
    """A client of a fresh SQLite store, which is the current one, in a fresh experiment."""
    return use_store(f"sqlite:///{shutil.copy(empty_database, tmp_path)}")


@pytest.fixture(scope="session")
def shared_server(tmp_path_factory, empty_database):
    folder = tmp_path_factory.mktemp("server")
    shutil.copy(empty_database, folder / "server.db")
    server = Server(folder).start()
    yield server
    server.stop()


@pytest.fixture
def remote_store(use_store, shared_server):
    """Like `store`, behind an `mlflow server` that the tests share."""
    return use_store(shared_server.uri)
