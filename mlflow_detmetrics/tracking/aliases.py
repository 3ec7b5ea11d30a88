"""Moves an alias so that racing jobs leave it with the best of them.

MLflow has no compare-and-swap. So a job publishes its *claim* in a tag on its version, writes the
alias, and then reads its rivals' claims; if one of them is better, it publishes that and writes
again. Whoever writes last has seen every earlier claim. Rivals are only the jobs that ran at the
same time, so a version that a person has rolled back from does not return.
"""

import random
import time

import msgspec
from mlflow import MlflowClient
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from .failures import is_absence
from .versions import our_versions

_CLAIM_SECONDS = 600  # After which an open claim is that of a job that died.
_WRITE_ATTEMPTS = 5


class Favourite(msgspec.Struct, frozen=True):
    """A version and the value that it is ranked by."""

    version: int
    value: float

    def rank(self) -> tuple[float, int]:
        return self.value, -self.version


class Claim(msgspec.Struct):
    """A version's bid for an alias.

    Attributes:
        basis: Claims are ranked only against those with the same truth, settings and key.
        favourite: The best version that the job knows of. None if it did not beat the holder.
        open_until: 0 once the job is done.
    """

    basis: str
    favourite: Favourite | None
    open_until: float = 0


def aliased_version(client: MlflowClient, name: str, alias: str) -> ModelVersion | None:
    try:
        return client.get_model_version_by_alias(name, alias)
    except MlflowException as error:
        if is_absence(error):
            return None
        raise


class Contest:
    """One job's part in the contest for an alias. Begin it before reading who holds the alias."""

    def __init__(self, client: MlflowClient, name: str, alias: str) -> None:
        self._client, self._name, self._alias = client, name, alias
        self._tag = f"detmetrics.claim.{alias}"
        claims = self._claims().items()
        self._earlier = {version for version, claim in claims if claim.open_until < time.time()}

    def has_decided(self, version: int) -> bool:
        """Whether this version has won or lost the alias before."""
        claim = self._claims().get(version)
        return claim is not None and claim.open_until == 0

    def concede(self, version: int) -> None:
        self._publish(version, Claim("", None))

    def enter(self, version: int, value: float, basis: str) -> int:
        """Move the alias to `version` or to a better rival, and return which it went to."""
        favourite, best = None, Favourite(version, value)
        while best != favourite:
            favourite = best
            self._publish(version, Claim(basis, favourite, time.time() + _CLAIM_SECONDS))
            self._write_alias(favourite.version)
            rivals = [c for v, c in self._claims().items() if v not in self._earlier]
            named = [c.favourite for c in rivals if c.favourite and c.basis == basis]
            best = max([favourite, *named], key=Favourite.rank)
        self._publish(version, Claim(basis, best))
        return best.version

    def _claims(self) -> dict[int, Claim]:
        return {
            int(version.version): msgspec.json.decode(version.tags[self._tag], type=Claim)
            for version in our_versions(self._client, self._name)
            if self._tag in version.tags
        }

    def _publish(self, version: int, claim: Claim) -> None:
        text = msgspec.json.encode(claim).decode()
        self._client.set_model_version_tag(self._name, str(version), self._tag, text)

    def _write_alias(self, version: int) -> None:
        for attempts_left in reversed(range(_WRITE_ATTEMPTS)):
            try:
                self._client.set_registered_model_alias(self._name, self._alias, str(version))
            except MlflowException as error:
                # Two jobs that create an alias at the same moment collide.
                if error.error_code != "BAD_REQUEST" or not attempts_left:
                    raise
                time.sleep(random.SystemRandom().uniform(0, 0.2))  # Not the user's seeded stream.
            else:
                break
