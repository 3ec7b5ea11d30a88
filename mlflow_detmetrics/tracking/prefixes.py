"""Which prefix an evaluation gets in a run, so that no key, tag or file has two meanings."""

import json
import re
from typing import Any

from mlflow.entities import Run

from ..engine.options import options_of
from ..engine.protocols import Protocol
from . import keys
from .metric_root import known_root

# Names that follow a prefix in its own keys, tags and folders.
_SECTIONS = "ap|ap_50|best|comparisons|errors|evidence|gate|pr_curve"
_LONGEST_LIST = 20


class Prefixes:
    """The prefixes that are taken in a run, with the settings of each."""

    def __init__(self, run: Run) -> None:
        self.taken: dict[str, str] = {}
        for key in run.data.metrics:
            prefix, _, name = key.rpartition("/")
            if known_root(run, own := prefix.removeprefix(f"{keys.ASIDE}/")) == prefix:
                prefix = own
            settings = run.data.tags.get(keys.tag_key(prefix, "settings"))
            if settings and name in keys.EVALUATION_KEYS:
                self.taken[prefix] = settings_digest(settings)

    def assign(self, prefix: str, settings: str) -> str:
        """`prefix` itself for whichever evaluation came first, and else one with a hash added."""
        if not settings or self.taken.get(prefix) == settings:
            return prefix
        other = _with_hash(prefix, settings)
        if other in self.taken or any(_collide(prefix, each) for each in self.taken):
            prefix = other
        self.taken[prefix] = settings
        return prefix

    def renamed_from(self, prefix: str) -> list[str]:
        """The prefixes of evaluations that asked for this one."""
        return [p for p, settings in self.taken.items() if p == _with_hash(prefix, settings)]

    def is_shadowed(self, prefix: str) -> bool:
        """Whether the tags that `prefix` would have are another's."""
        tags = {keys.tag_key(each, "") for each in self.taken}
        return prefix not in self.taken and keys.tag_key(prefix, "") in tags


def settings_tag(protocol: Protocol) -> str:
    """The options of `evaluate` as JSON, with long lists as a hash where no tag could hold them."""
    text = json.dumps(options_of(protocol))
    return text if len(text) <= keys.LONGEST_TAG else _condensed(text)


def settings_digest(tag: str) -> str:
    """Equal for settings that differ by no more than rounding."""
    try:
        return keys.digest(_condensed(tag), 16)
    except (ValueError, AttributeError):
        return keys.digest(tag, 16)


def _with_hash(prefix: str, settings: str) -> str:
    return f"{prefix}_{keys.digest(prefix + settings, 4)}"


def _condensed(text: str) -> str:
    def short(value: Any) -> Any:
        is_long = isinstance(value, list | dict) and len(value) > _LONGEST_LIST
        return f"{len(value)} values, hash {keys.digest(repr(value))}" if is_long else value

    options = json.loads(text, parse_float=lambda number: round(float(number), 6))
    return json.dumps({name: short(value) for name, value in options.items()})


def _collide(first: str, second: str) -> bool:
    """File names spell `/` as `_`, and tags as `.`. Some stores ignore case and accents."""
    shorter, longer = sorted((keys.folded(first), keys.folded(second)), key=len)
    pattern = "[/._]".join(map(re.escape, re.split("[/._]", shorter)))
    return bool(re.fullmatch(f"{pattern}([/.]({_SECTIONS})([/.].*)?)?", longer))
