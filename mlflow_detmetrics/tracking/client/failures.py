"""Says what went wrong with a request to MLflow."""

import errno
import re
import time

import requests
from mlflow.exceptions import MlflowException, RestException
from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from .address import is_server, public_uri, without_credentials

NO_ANSWER = "it does not answer"
# A gateway may route the API alone, and so not `/health`.
_PROBE = "/api/2.0/mlflow/experiments/get?experiment_id=0"
_PROBE_TIMEOUTS = 3, 10
_PROBE_PAUSES = 0, 0.1, 0.3
_GATEWAY_DOWN = 502, 503, 504
_PASSING_CODES = "INTERNAL_ERROR", "TEMPORARILY_UNAVAILABLE", "REQUEST_LIMIT_EXCEEDED"
# By name, because they come from libraries that only some artifact and tracking stores install.
_PASSING = re.compile(r"Connection|Timeout|Retry|Operational|Unavailable|TooManyRequests")


def probe(tracking_uri: str, path: str = _PROBE) -> requests.Response | None:
    """Raise at once if a tracking server is down. MLflow's own calls would retry for minutes."""
    if not is_server(tracking_uri):
        return None
    options = {"max_retries": 0, "timeout": _PROBE_TIMEOUTS, "raise_on_status": False}
    for pause in _PROBE_PAUSES:
        time.sleep(pause)
        answer = http_request(get_default_host_creds(tracking_uri), path, "GET", **options)
        if answer.status_code not in _GATEWAY_DOWN:
            return answer
    raise ConnectionError(f"the server answers with status {answer.status_code}")


def complaint(error: BaseException, tracking_uri: str) -> str:
    """A sentence about `error` that is safe to print."""
    store, cause = public_uri(tracking_uri), describe(error, tracking_uri)
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT):
        return f"A file for MLflow at {store} cannot be written ({error.strerror})."
    if is_outage(error):
        return f"MLflow at {store} cannot be reached ({cause})."
    return f"MLflow at {store} refused: {cause}."


def is_unreachable(error: BaseException) -> bool:
    """Whether the request got no answer, or has been repeated in vain."""
    return any(_PASSING.search(type(cause).__name__) for cause in _causes(error))


def is_outage(error: BaseException) -> bool:
    """Whether `error` looks like one that waiting cures."""
    if is_unreachable(error):
        return True
    for cause in _causes(error):
        if isinstance(cause, RestException):  # Its status is 500 for any code that MLflow lacks.
            return cause.json.get("error_code") in _PASSING_CODES
        if isinstance(cause, requests.HTTPError) and cause.response is not None:
            return cause.response.status_code == 429 or cause.response.status_code >= 500
    return False


def is_absence(error: MlflowException) -> bool:
    """Whether what was asked for is not there. A malformed id names nothing either."""
    return error.error_code in ("RESOURCE_DOES_NOT_EXIST", "NOT_FOUND", "INVALID_PARAMETER_VALUE")


def describe(error: BaseException, tracking_uri: str) -> str:
    """One line about `error` that is safe to print."""
    causes = _causes(error)
    if any(isinstance(each, requests.Timeout | TimeoutError) for each in causes):
        return NO_ANSWER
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
