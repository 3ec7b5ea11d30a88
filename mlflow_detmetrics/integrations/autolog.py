"""`autolog`: attaches to each framework as it is imported, and detaches again."""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import wrapt

from ..hooks import implementations
from .recorder import Recorder
from .settings import Settings
from .wrapping import Method, wrap

_logger = logging.getLogger(__name__)


class Attachment:
    """One call of `autolog`, as `detmetrics_attach` plugins see it. It can undo all they do."""

    current: "Attachment | None" = None

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._undo = ExitStack()

    @property
    def active(self) -> bool:
        """False once `autolog` has been disabled or called again."""
        return Attachment.current is self

    def recorder(self, framework: str) -> Recorder:
        """A recorder for one training or evaluation job."""
        return Recorder(framework, self.settings)

    def when_imported(self, module: str, attach: Callable[[ModuleType], None]) -> None:
        """Call `attach` with `module` now if it is imported, else as soon as it is."""

        def attach_if_active(imported: ModuleType) -> None:
            if self.active:
                _try(module, lambda: attach(imported))

        wrapt.register_post_import_hook(attach_if_active, module)

    def wrap(self, owner: type, method: str, wrapper: Method) -> None:
        """Have calls of `owner.method(...)` go through `wrapper(original, self, ...)`."""
        self._undo.enter_context(wrap(owner, method, wrapper))

    def on_disable(self, undo: Callable[[], object]) -> None:
        self._undo.callback(undo)

    def attach(self) -> None:
        """Take the place of the current attachment, and call the plugins."""
        detach()
        Attachment.current = self
        for plugin, attach in implementations("detmetrics_attach", attachment=self):
            _try(plugin, attach)


def autolog(*, disable: bool = False, **options: Any) -> None:
    """Log COCO metrics and pictures at every evaluation in Ultralytics, Lightning or Transformers.

    Call it before or after importing the framework. A second call replaces the first.

    Args:
        disable: Undo everything.
        options: `register`, `truth`, `class_map`, `class_names`, `dataset_size`, and those of
            `evaluate` and `log`.
            `register` is a `Gate` for the best checkpoint.
            `truth` replaces the data loader's targets: one source, or a dict of them by prefix.
            `iou_type` logs that type alone, in place of the model's boxes, masks and poses.
    """
    if disable:
        detach()
    else:
        Attachment(Settings(**options)).attach()


def detach() -> None:
    attachment, Attachment.current = Attachment.current, None
    if attachment is not None:
        attachment._undo.close()


def _try(name: str, attach: Callable[[], object]) -> None:
    try:
        attach()
    except Exception as error:
        _logger.warning("autolog could not attach through %s, which is not logged: %r", name, error)
