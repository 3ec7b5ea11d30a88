"""A stand-in for Databricks on loopback, for MLflow's real client.

Tracking goes on to a real `mlflow server`. The registry follows Unity Catalog's documented rules.
"""

import json
import os
import re
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
import requests

from tests.support.backends import BUCKET

REGISTRY = "/api/2.0/mlflow/unity-catalog/"
SDK_PROBE = "registered-models:is-databricks-sdk-models-artifact-repository-enabled"


class Refusal(Exception):
    def __init__(self, message, code="INVALID_PARAMETER_VALUE", status=400):
        self.status, self.body = status, {"error_code": code, "message": message}


def find(things, key, kind):
    if key not in things:
        raise Refusal(f"{kind} '{key}' does not exist.", "RESOURCE_DOES_NOT_EXIST", 404)
    return things[key]


def full_name(name):
    if not re.fullmatch(r"[^.\s/]+\.[^.\s/]+\.[^.\s/]+", name):
        raise Refusal(f"Bad model name '{name}': specify all three levels, catalog.schema.model.")
    return name.lower()


def with_tags(old, new):
    tags = {tag["key"]: tag.get("value", "") for tag in [*old, *new]}
    for key, value in tags.items():
        if re.search(r"[.,\-=/:]", key):
            raise Refusal(f"Tag name '{key}' contains a reserved character (. , - = / :).")
        if len(value) > 1000:
            raise Refusal(f"The value of tag '{key}' is longer than 1000 characters.")
    if len(tags) > 20:
        raise Refusal("A securable can have at most 20 tags.")
    return [{"key": key, "value": value} for key, value in tags.items()]


def new_record(fields, name):
    now = int(time.time() * 1000)
    times = {"creation_timestamp": now, "last_updated_timestamp": now}
    return fields | times | {"name": name, "tags": with_tags([], fields.get("tags", []))}


def edit(record, action, fields):
    """What models and their versions have in common."""
    match action:
        case "update":
            record["description"] = fields.get("description", "")
        case "set-tag":
            record["tags"] = with_tags(record["tags"], [fields])
        case "delete-tag":
            record["tags"] = [tag for tag in record["tags"] if tag["key"] != fields["key"]]


class Model:
    def __init__(self, record):
        self.record, self.versions, self.aliases, self.last_number = record, {}, {}, 0

    def version(self, number):
        return find(self.versions, number, "Model version")

    def ready_version(self, number):
        if (version := self.version(number))["status"] != "READY":
            raise Refusal(f"Model version '{number}' is not finalized.", "INVALID_STATE")
        return version

    def show(self, version=None):
        aliases = [{"alias": alias, "version": number} for alias, number in self.aliases.items()]
        if version is None:
            return {"registered_model": self.record | {"aliases": aliases}}
        aliases = [alias for alias in aliases if alias["version"] == version["version"]]
        return {"model_version": version | {"aliases": aliases}}

    def answer(self, method, path, fields):
        number, alias = fields.get("version"), fields.get("alias", "").lower()
        match method, *path.split("/"):
            case _, "registered-models", "get" | "update" | "set-tag" | "delete-tag" as action:
                edit(self.record, action, fields)
                return self.show()
            case _, "model-versions", "get" | "update" | "set-tag" | "delete-tag" as action:
                edit(self.version(number), action, fields)
                return self.show(self.version(number))
            case "POST", "registered-models", "alias":
                self.aliases[alias] = self.ready_version(number)["version"]
            case "GET", "registered-models", "alias":
                return self.show(self.version(find(self.aliases, alias, "Alias")))
            case "DELETE", "registered-models", "alias":
                self.aliases.pop(alias, None)
            case "POST", "model-versions", "create":
                version = new_record(fields, self.record["name"])
                self.last_number += 1  # A deleted version's number is not used again.
                version["version"] = str(self.last_number)
                version["status"] = "PENDING_REGISTRATION"
                version["storage_location"] = f"s3://{BUCKET}/unity-catalog/{uuid.uuid4()}"
                self.versions[version["version"]] = version
                return self.show(version)
            case "POST", "model-versions", "generate-temporary-credentials":
                self.version(number)
                keys = dict.fromkeys(["access_key_id", "secret_access_key", "session_token"], "uc")
                return {"credentials": {"aws_temp_credentials": keys}}
            case "POST", "model-versions", "finalize":
                self.version(number)["status"] = "READY"
                return self.show(self.version(number))
            case "GET", "model-versions", "get-download-uri":
                return {"artifact_uri": self.ready_version(number)["storage_location"]}
            case "DELETE", "model-versions", "delete":
                del self.versions[self.version(number)["version"]]
                self.aliases = {key: to for key, to in self.aliases.items() if to != number}
            case _:
                raise Refusal(f"The stand-in has no {method} {path}.", "ENDPOINT_NOT_FOUND", 404)
        return {}


class Databricks(ThreadingHTTPServer):
    """`requests` holds each request's method and path. Lower `page_size` to make searches page."""

    def __init__(self, tracking_uri):
        super().__init__(("127.0.0.1", 0), Handler)
        self.uri, self.tracking_uri = f"http://127.0.0.1:{self.server_port}", tracking_uri
        self.lock = threading.Lock()
        self.reset()

    def reset(self):
        self.models, self.requests, self.page_size = {}, [], 1000

    def page(self, kind, records, fields):
        """Oldest first: no order is promised, so this is not the one that callers hope for."""
        start = int(fields.get("page_token") or 0)
        end = start + min(int(fields.get("max_results", self.page_size)), self.page_size)
        token = {"next_page_token": str(end)} if end < len(records) else {}
        return {kind: [record | {"tags": []} for record in records[start:end]], **token}

    def model(self, name):
        return find(self.models, full_name(name), "Routine or Model")

    def registry(self, method, path, fields):
        if path == SDK_PROBE:
            return {"is_databricks_sdk_models_artifact_repository_enabled": False}
        match method, path:
            case "POST", "registered-models/create":
                if (name := full_name(fields["name"])) in self.models:
                    raise Refusal(f"Routine or Model '{name}' already exists.", "ALREADY_EXISTS")
                self.models[name] = Model(new_record(fields, name))
                return self.models[name].show()
            case "DELETE", "registered-models/delete":
                del self.models[self.model(fields["name"]).record["name"]]
                return {}
            case "GET", "registered-models/search":
                records = [model.record for model in self.models.values()]
                return self.page("registered_models", records, fields)
            case "GET", "model-versions/search":
                name = re.fullmatch(r"name *= *'([^']*)'", fields.get("filter", "").strip())
                if not name:
                    raise Refusal("The filter must have the form name = 'catalog.schema.model'.")
                versions = list(self.model(name[1]).versions.values())
                return self.page("model_versions", versions, fields)
        return self.model(fields.get("name", "")).answer(method, path, fields)

    def tracking(self, method, target, body):
        if "/artifacts/" in target:  # The shared server knows nothing of moto, and would try AWS.
            return 404, b'{"error_code": "ENDPOINT_NOT_FOUND"}'
        if target.endswith("/experiments/create"):
            # The default, `mlflow-artifacts:`, needs an HTTP tracking URI.
            root = f"s3://{BUCKET}/databricks/{uuid.uuid4()}"
            body = json.dumps({"artifact_location": root} | json.loads(body))
        url, headers = self.tracking_uri + target, {"Content-Type": "application/json"}
        answer = requests.request(method, url, data=body, headers=headers, timeout=60)
        return answer.status_code, answer.content


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((self.command, url.path))
        if url.path.startswith(REGISTRY):
            fields = dict(parse_qsl(url.query)) | (json.loads(body or "{}") or {})
            with self.server.lock:
                try:
                    path = url.path.removeprefix(REGISTRY)
                    status, answer = 200, self.server.registry(self.command, path, fields)
                except Refusal as refusal:
                    status, answer = refusal.status, refusal.body
                content = json.dumps(answer).encode()
        else:
            status, content = self.server.tracking(self.command, self.path, body)
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("X-Databricks-Org-Id", "1")  # Without it, the client warns.
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def databricks(s3_environment, shared_server):
    """The stand-in behind `unity_catalog`."""
    with Databricks(shared_server.uri) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def unity_catalog(use_store, databricks, s3_environment):
    """Like `remote_store`, with the URIs `databricks` and `databricks-uc`, and no models yet."""
    databricks.reset()
    os.environ.update(  # `use_store` undoes this, after its last uploads.
        s3_environment,
        DATABRICKS_HOST=databricks.uri,
        DATABRICKS_TOKEN="not-a-secret",
        MLFLOW_ENABLE_DB_SDK="false",
        MLFLOW_REGISTRY_URI="databricks-uc",
    )
    return use_store("databricks")
