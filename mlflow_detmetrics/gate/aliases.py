"""Moves an alias so that racing jobs leave it with the best of them.

MLflow has no compare-and-swap. So a job publishes its *claim* in a tag on its version, writes the
alias, and then reads its rivals' claims; if one of them is better, it publishes that and writes
again. Whoever writes last has seen every earlier claim. Rivals are only the jobs that ran at the
same time, so a version that a person has rolled back from does not return.
"""

import random
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from mlflow.exceptions import MlflowException
from msgspec.structs import replace

from .registry import RegisteredModel

_CLAIM_SECONDS = 600  # After which an open claim is that of a job that died.
_WRITE_ATTEMPTS = 5
_MOST_RIVALS_KEPT = 30


class Ranked(msgspec.Struct, frozen=True):
    """A version and the value that it is ranked by."""

    version: int
    value: float

    def rank(self) -> tuple[float, int]:
        return self.value, -self.version


class Claim(msgspec.Struct, omit_defaults=True):
    """A version's attempt to take an alias.

    Attributes:
        basis: Claims are ranked only against those with the same truth, settings and key.
        favourite: The best version that the job knows of. None if it did not beat the holder.
        open_until: 0 once the job is done.
        is_reported: False from the moment it may win until its job has said that it did.
        newest, rivals: The newest version when the job began, and those that had yet to decide.
    """

    basis: str
    favourite: Ranked | None
    open_until: float = 0
    is_reported: bool = True
    newest: int = 0
    rivals: list[int] = []


class AliasRace:
    """One version's part in the race for an alias. Begin it before reading who holds that.

    Attributes:
        claim: The one that an earlier try has left, if any has.
    """

    def __init__(self, model: RegisteredModel, alias: str, version: int) -> None:
        self._model, self._alias, self._version = model, alias, version
        claims = self._claims()
        self.claim = claims.get(version)
        if self.claim and self.claim.open_until and self.claim.newest:
            self._newest, self._rivals = self.claim.newest, self.claim.rivals
        else:
            undecided = [v for v, c in claims.items() if c is None or c.open_until > time.time()]
            self._newest, self._rivals = max(claims, default=0), undecided

    def concede(self) -> None:
        _publish(self._model, self._alias, self._version, Claim("", None))

    def enter(self, value: float, basis: str) -> int:
        """Move the alias to this version or to a better rival, and return which it went to."""
        favourite, best = None, Ranked(self._version, value)
        rivals = self._rivals[-_MOST_RIVALS_KEPT:]
        while best != favourite:
            favourite = best
            claim = Claim(basis, best, time.time() + _CLAIM_SECONDS, False, self._newest, rivals)
            _publish(self._model, self._alias, self._version, claim)
            self._write_alias(favourite.version)
            named = [
                claim.favourite
                for version, claim in self._claims().items()
                if version > self._newest or version in self._rivals
                if claim and claim.favourite and claim.basis == basis
            ]
            best = max([favourite, *named], key=Ranked.rank)
        done = Claim(basis, best, is_reported=best.version != self._version)
        _publish(self._model, self._alias, self._version, done)
        return best.version

    def _claims(self) -> dict[int, Claim | None]:
        key = _tag_key(self._model, self._alias)
        tags = {int(version.version): version.tags.get(key) for version in self._model.versions()}
        return {v: msgspec.json.decode(tag, type=Claim) if tag else None for v, tag in tags.items()}

    def _write_alias(self, version: int) -> None:
        set_alias = self._model.client.set_registered_model_alias
        _write(set_alias, self._model.name, self._alias, str(version))


def mark_reported(model: RegisteredModel, alias: str, version: int) -> None:
    """The very last step. It cannot fail: if it is lost, a rerun only reports the move again."""
    with suppress(Exception):
        tags = model.client.get_model_version(model.name, str(version)).tags
        claim = msgspec.json.decode(tags[_tag_key(model, alias)], type=Claim)
        _publish(model, alias, version, replace(claim, is_reported=True))


def _publish(model: RegisteredModel, alias: str, version: int, claim: Claim) -> None:
    text = msgspec.json.encode(claim).decode()
    set_tag = model.client.set_model_version_tag
    _write(set_tag, model.name, str(version), _tag_key(model, alias), text)


def _write(request: Callable[..., None], *arguments: str) -> None:
    """Two jobs that create one alias or one tag at the same moment collide in the database."""
    for _ in range(_WRITE_ATTEMPTS - 1):
        try:
            return request(*arguments)
        except MlflowException as error:
            if error.error_code != "BAD_REQUEST":
                raise
            time.sleep(random.SystemRandom().uniform(0, 0.2))  # Not the user's seeded stream.
    return request(*arguments)


def _tag_key(model: RegisteredModel, alias: str) -> str:
    """Unity Catalog ignores the case of an alias."""
    return model.tag_key(f"claim.{alias.lower() if model.is_in_unity_catalog else alias}")
