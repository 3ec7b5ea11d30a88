"""MLflow on real PostgreSQL, MySQL and an S3 API, in its 2.22 release, and with workspaces."""

import importlib.util
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import pytest
import requests

import mlflow_detmetrics as dm
from tests.support.server import Server, free_port, gateway

BUCKET = "detmetrics"
PASSWORD = "not-a-secret"


def require(*packages):
    """Skips without importing, since moto hooks into boto3 when it is imported."""
    for package in packages:
        if importlib.util.find_spec(package) is None:
            pytest.skip(f"{package} is not installed: it is in the extra `backends`")


def prepare(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    if done.returncode:
        raise RuntimeError(done.stdout + done.stderr)


@contextmanager
def running(command, folder, connect, *, stop=signal.SIGKILL, **options):
    """Runs a server, and gives what `connect` returns once it no longer raises."""
    log = folder / "output.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=output, **options)
    try:
        deadline = time.monotonic() + 120
        while True:
            try:
                connection = connect()
                break
            except Exception as error:
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(log.read_text()) from error
                time.sleep(0.1)
        yield connection
    finally:
        process.send_signal(stop)
        try:
            process.wait(10)
        finally:
            process.kill()


@pytest.fixture(scope="session")
def s3_environment(tmp_path_factory):
    """The variables that lead boto3 to a moto server with `BUCKET`, and nowhere else."""
    require("boto3", "moto")
    port = free_port()
    endpoint = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "moto.server", "--host", "127.0.0.1", "--port", str(port)]
    create_bucket = partial(requests.put, f"{endpoint}/{BUCKET}", timeout=60)
    with running(command, tmp_path_factory.mktemp("s3"), create_bucket) as answer:
        answer.raise_for_status()
        yield {
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": "testing",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": endpoint,
            "MLFLOW_S3_ENDPOINT_URL": endpoint,
        }


def postgres_programs():
    if initdb := shutil.which("initdb"):
        return Path(initdb).resolve().parent
    if shutil.which("pg_config"):  # Debian keeps the server's programs off the PATH.
        answer = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True)
        if initdb := shutil.which("initdb", path=answer.stdout.strip()):
            return Path(initdb).parent
    return pytest.skip("PostgreSQL is not installed: neither PATH nor pg_config leads to initdb")


@pytest.fixture(scope="session")
def postgres():
    """The URI of a PostgreSQL server, to which `/served` or `/direct` is to be added."""
    require("psycopg2")
    import psycopg2

    programs, port = postgres_programs(), free_port()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.
    with tempfile.TemporaryDirectory() as name:  # Other users cannot enter pytest's folders.
        folder = Path(name)
        (folder / "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)
            shutil.chown(folder / "password", user)
        initdb = [programs / "initdb", "--pgdata=data", "--username=mlflow", "--pwfile=password"]
        initdb += ["--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"]
        prepare(initdb, cwd=folder, user=user)

        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(port)]
        command += ["--unix_socket_directories=", "--fsync=off"]
        address = f"mlflow:{PASSWORD}@127.0.0.1:{port}"
        connect = partial(psycopg2.connect, f"postgresql://{address}/postgres")
        # SIGQUIT is as quick as SIGKILL, but also ends its children and frees its shared memory.
        with running(command, folder, connect, stop=signal.SIGQUIT, user=user) as connection:
            connection.autocommit = True
            with closing(connection), connection.cursor() as cursor:
                cursor.execute("CREATE DATABASE served")
                cursor.execute("CREATE DATABASE direct")
            yield f"postgresql+psycopg2://{address}"


@pytest.fixture(scope="session")
def postgres_uri(postgres):
    """A database that no server uses, with a user and `PASSWORD` in its URI."""
    return f"{postgres}/direct"


@pytest.fixture(scope="session")
def postgres_s3_server(tmp_path_factory, postgres, s3_environment):
    folder = tmp_path_factory.mktemp("postgres-server")
    options = ["--no-serve-artifacts", "--default-artifact-root", f"s3://{BUCKET}/runs"]
    backend = f"{postgres}/served"
    with Server(folder, *options, backend=backend, environment=s3_environment) as server:
        yield server


@pytest.fixture
def postgres_s3_store(use_store, postgres_s3_server, s3_environment):
    """Like `remote_store`, on PostgreSQL. The client takes artifacts to S3 itself."""
    os.environ.update(s3_environment)  # `use_store` undoes this, after its last uploads.
    return use_store(postgres_s3_server.uri)


@pytest.fixture(scope="session")
def mysql():
    """The URI of an empty MySQL database, with the default collation."""
    require("pymysql")
    import pymysql

    if not (program := shutil.which("mysqld")):
        pytest.skip("MySQL is not installed: mysqld is not on PATH")
    port = free_port()
    with tempfile.TemporaryDirectory() as name:  # Its data is too large for pytest to keep.
        # It looks for its other files beside the path that it was started by.
        command = [Path(program).resolve(), "--no-defaults", f"--datadir={name}/data"]
        command += ["--user=root"] if os.geteuid() == 0 else []
        command += ["--skip-log-bin", "--innodb-flush-log-at-trx-commit=0"]
        prepare([*command, "--initialize-insecure"])

        command += ["--bind-address=127.0.0.1", f"--port={port}", "--socket=socket", "--mysqlx=OFF"]
        connect = partial(pymysql.connect, host="127.0.0.1", port=port, user="root")
        with running(command, Path(name), connect) as connection:
            with connection, connection.cursor() as cursor:
                cursor.execute("CREATE DATABASE mlflow")
            yield f"mysql+pymysql://root@127.0.0.1:{port}/mlflow"


@pytest.fixture(scope="session")
def mysql_server(tmp_path_factory, mysql):
    with Server(tmp_path_factory.mktemp("mysql-server"), backend=mysql) as server:
        yield server


@pytest.fixture
def mysql_store(use_store, mysql_server):
    """Like `remote_store`, on MySQL."""
    return use_store(mysql_server.uri)


@pytest.fixture(scope="session")
def mlflow2_server(tmp_path_factory):
    if not (python := shutil.which(os.environ.get("MLFLOW_2_PYTHON", ""))):
        pytest.skip("MLFLOW_2_PYTHON does not name a Python that has MLflow 2.22")
    with Server(tmp_path_factory.mktemp("mlflow2-server"), python=python) as server:
        yield server


@pytest.fixture
def mlflow2_store(use_store, mlflow2_server):
    """Like `remote_store`, with our client in front of an MLflow 2.22 server."""
    return use_store(mlflow2_server.uri)


@pytest.fixture(scope="session")
def workspace_server(tmp_path_factory, empty_database):
    """A `Server` with the workspaces `team-a` and `team-b`."""
    folder = tmp_path_factory.mktemp("workspace-server")
    shutil.copy(empty_database, folder / "server.db")
    with Server(folder, "--enable-workspaces") as server:
        for name in ("team-a", "team-b"):
            workspace = {"name": name, "default_artifact_root": f"mlflow-artifacts:/{name}"}
            url = f"{server.uri}/api/3.0/mlflow/workspaces"
            requests.post(url, json=workspace, timeout=60).raise_for_status()
        yield server


@pytest.fixture
def file_store(use_store, tmp_path):
    os.environ["MLFLOW_ALLOW_FILE_STORE"] = "true"  # `use_store` undoes this.
    return use_store((tmp_path / "runs").as_uri())


@pytest.fixture
def workspace_store(use_store, workspace_server):
    os.environ["MLFLOW_WORKSPACE"] = "team-a"  # `use_store` undoes this.
    return use_store(workspace_server.uri)


class AzureLimits:
    """A verdict for `gateway`: no overwriting, deleting or logged models, and few, short names."""

    def __init__(self):
        self.paths, self.keys = [], {}

    def __call__(self, request):
        body = json.loads(request.body) if request.command == "POST" else {}
        keys = self.keys.get(body.get("run_id"), set()) | {
            m["key"] for m in body.get("metrics", [])
        }
        values = [tag.get("value", "") for tag in [body, *body.get("tags", [])]]
        if "logged-models" in request.path:
            return 404
        if request.command == "DELETE":
            return 200, {}
        if request.command == "PUT" and request.path in self.paths:
            return 400, {"error": {"code": "UserError", "message": "Resource Conflict"}}
        if len(keys) > 50 or max(map(len, values)) > 1000:
            return 400, {"error": {"code": "UserError", "message": "Over a limit"}}
        self.paths += [request.path] * (request.command == "PUT")
        self.keys[body.get("run_id")] = keys
        return None


@pytest.fixture
def azure_limits():
    return AzureLimits()


@pytest.fixture
def write_once_store(use_store, shared_server, azure_limits):
    with gateway(shared_server, verdict=azure_limits) as uri:
        yield use_store(uri)
        dm.finish()
