"""One registered model, in MLflow's own registry or in Unity Catalog, which has stricter rules."""

import re
from functools import partial

from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.tracking._model_registry.utils import _resolve_registry_uri
from mlflow.utils.uri import is_databricks_unity_catalog_uri, is_oss_unity_catalog_uri

from ..errors import InputError, quote
from ..tracking import keys
from ..tracking.client.address import absolute_uri
from ..tracking.client.failures import is_absence
from ..tracking.client.store import all_pages

# Unity Catalog's searches leave out the tags, so each version costs a request.
_MOST_VERSIONS_FETCHED = 30
_GITLAB = re.compile(r"/api/v4/projects/[^/]+/ml/mlflow")


def registry_uri_for(tracking_uri: str) -> str:
    return absolute_uri(_resolve_registry_uri(None, tracking_uri) or tracking_uri)


def check_registry(tracking_uri: str, name: str) -> None:
    """Refuse a registry that cannot hold what the gate stores, or a name that it would refuse."""
    uri, cure = registry_uri_for(tracking_uri), "Set MLFLOW_REGISTRY_URI to another registry."
    if is_oss_unity_catalog_uri(uri):
        raise InputError(f"The open-source Unity Catalog (uc:) has no aliases or tags. {cure}")
    if _GITLAB.search(uri):
        raise InputError(f"GitLab's model registry has no aliases or folders. {cure}")
    if is_databricks_unity_catalog_uri(uri) and not re.fullmatch(r"([^.\s]+\.){2}[^.\s]+", name):
        raise InputError(
            f"The model's name is {quote(name)}. Unity Catalog takes catalog.schema.model, "
            "without spaces."
        )


class RegisteredModel:
    """The model of one name, which need not exist yet."""

    def __init__(self, client: MlflowClient, name: str) -> None:
        self.client, self.name = client, name
        self.registry_uri = registry_uri_for(client.tracking_uri)
        self.is_in_unity_catalog = is_databricks_unity_catalog_uri(self.registry_uri)
        self._is_known = False

    def tag_key(self, name: str) -> str:
        """`detmetrics.step`, or in Unity Catalog, where keys have no dots, `detmetrics_step`."""
        if not self.is_in_unity_catalog:
            return f"detmetrics.{name}"
        key = re.sub(r"\W", "_", f"detmetrics_{name}")
        return f"{key}_{keys.digest(name, 4)}" if "-" in name else key

    def tag(self, version: ModelVersion, name: str) -> str | None:
        """In either spelling: a version keeps its tags when it is copied to another registry."""
        return version.tags.get(f"detmetrics.{name}") or version.tags.get(f"detmetrics_{name}")

    def create(self) -> None:
        try:
            if not self._exists():
                self.client.create_registered_model(self.name)
        except MlflowException as error:
            if error.error_code not in ("RESOURCE_ALREADY_EXISTS", "ALREADY_EXISTS"):
                raise

    def versions(self) -> list[ModelVersion]:
        """Those that are ready, oldest first. In Unity Catalog, only the newest of them."""
        if not self._exists():
            return []
        found = all_pages(partial(self.client.search_model_versions, self._query()))
        ready = [each for each in found if each.name == self.name and each.status == "READY"]
        ready.sort(key=lambda each: int(each.version))
        if not self.is_in_unity_catalog:
            return ready
        newest = ready[-_MOST_VERSIONS_FETCHED:]
        return [self.client.get_model_version(self.name, each.version) for each in newest]

    def aliased(self, alias: str) -> ModelVersion | None:
        try:
            return self.client.get_model_version_by_alias(self.name, alias)
        except MlflowException as error:
            if is_absence(error):
                return None
            raise

    def _exists(self) -> bool:
        """Also learns the name as it is stored: MySQL and Unity Catalog ignore its case."""
        if not self._is_known:
            try:
                self.name, self._is_known = self.client.get_registered_model(self.name).name, True
            except MlflowException as error:
                if not is_absence(error):
                    raise
        return self._is_known

    def _query(self) -> str:
        """The search language cannot quote every name, but a pattern can stand in for it."""
        if re.search(r"['\\]", self.name) and not self.is_in_unity_catalog:
            return "name LIKE '{}'".format(re.sub(r"\W", "_", self.name))
        return f'name = "{self.name}"' if "'" in self.name else f"name = '{self.name}'"
