"""What a model's `MLmodel` file says about it. docs/serving.md describes the format."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

METADATA_KEY = "detmetrics"
USER_CODE = "code/user-code"  # MLflow puts `code` on the path, and this name cannot be imported.


@dataclass(kw_only=True)
class Settings:
    """How to load the weights, and what to answer.

    Attributes:
        flavor: `ultralytics`, `transformers` or `module:function`.
        weights: Their file in the model's folder, or `.` if they are that folder.
        options: For the flavor's loader.
        outputs: The columns of every answer. Empty until the detector has been tried.
    """

    format: int = 1
    flavor: str
    weights: str
    weights_digest: str
    options: dict[str, Any] = field(default_factory=dict)
    class_names: dict[int, str] = field(default_factory=dict)
    input_size: Any = None
    score_threshold: float = 0.0
    outputs: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, metadata: Mapping[str, Any] | None) -> "Settings | None":
        """None for the metadata of a model that something else has packaged."""
        if not isinstance(stored := (metadata or {}).get(METADATA_KEY), Mapping):
            return None
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})
