"""Tells an outage, which waiting cures, from a refusal, which it does not."""

import re

import requests
from mlflow.exceptions import MlflowException, RestException

from .address import without_credentials

NO_ANSWER = "it does not answer"
_PROBE_TIMEOUTS = 3, 10
_GATEWAY_DOWN = 502, 503, 504
# By name, because they come from libraries that only some artifact and tracking stores install.
_PASSING = re.compile(r"Connection|Timeout|Retry|Operational|Unavailable|TooManyRequests")


def probe(tracking_uri: str) -> None:
    """Raise at once if a tracking server is down. MLflow's own calls would retry for minutes."""
    if not tracking_uri.startswith(("http://", "https://")):
        return
    try:
        answer = requests.get(f"{tracking_uri.rstrip('/')}/health", timeout=_PROBE_TIMEOUTS)
    except requests.exceptions.SSLError:
        return  # It is up. Whether to trust it is for MLflow's settings to say.
    if answer.status_code in _GATEWAY_DOWN:
        raise ConnectionError(f"the server answers with status {answer.status_code}")


def is_outage(error: BaseException) -> bool:
    for cause in _causes(error):
        if _PASSING.search(type(cause).__name__):
            return True
        if isinstance(cause, RestException):
            return cause.get_http_status_code() == 429 or cause.get_http_status_code() >= 500
        if isinstance(cause, requests.HTTPError) and cause.response is not None:
            return cause.response.status_code == 429 or cause.response.status_code >= 500
    return False


def is_absence(error: MlflowException) -> bool:
    """Whether what was asked for is not there. A malformed id names nothing either."""
    return error.error_code in ("RESOURCE_DOES_NOT_EXIST", "INVALID_PARAMETER_VALUE")


def describe(error: BaseException, tracking_uri: str) -> str:
    """One line about `error` that is safe to print."""
    if isinstance(error, requests.Timeout):
        return NO_ANSWER
    causes = _causes(error)
    system = [
        each.strerror for each in causes if isinstance(each, ConnectionError) and each.strerror
    ]
    text = error.message if isinstance(error, MlflowException) else str(error)
    line = " ".join(without_credentials(system[0] if system else text, tracking_uri).split())
    return line[:300].rstrip(".") or type(error).__name__


def _causes(error: BaseException) -> list[BaseException]:
    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    return causes
