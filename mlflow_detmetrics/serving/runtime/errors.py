"""Errors as a client of MLflow's server sees them."""

from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import INVALID_PARAMETER_VALUE


class ShortError(MlflowException):
    """Status 500. The server would put the whole request before its message, images and all."""

    @property
    def message(self) -> str:
        return str(self)

    @message.setter
    def message(self, _longer: str) -> None:
        pass


class BadRequestError(ShortError, ValueError):
    """Status 400."""

    def __init__(self, message: str) -> None:
        super().__init__(message, INVALID_PARAMETER_VALUE)


class UnusableModelError(ValueError):
    """The weights or the user's function are not as they must be. The message has the cure."""
