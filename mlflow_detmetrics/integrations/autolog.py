"""`autolog`: attaches to each framework as it is imported, and detaches again."""

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from types import ModuleType
from typing import Any

import wrapt

from ..arguments import arguments_for, checks_arguments
from ..engine.options import AreaRanges
from ..gate.definition import Gate
from ..hooks import each_call
from ..inputs.files.names import ClassMapSource, NamesSource
from ..serving.flavors import CodePaths, FlavorSource
from .options import AutologOptions
from .recorder import Recorder
from .wrapping import Method, wrap

_logger = logging.getLogger(__name__)


class Attachment:
    """One call of `autolog`, as a plugin on `detmetrics_attach` is given it.

    Hook the framework through its methods, so that `autolog(disable=True)` can undo that.

    Attributes:
        options: The user's.
    """

    current: "Attachment | None" = None

    def __init__(self, options: AutologOptions) -> None:
        self.options = options
        self._undo = ExitStack()

    @property
    def active(self) -> bool:
        """False once `autolog` has been disabled or called again."""
        return Attachment.current is self

    def recorder(self, framework: str) -> Recorder:
        """Return a `Recorder` with the user's options, for one training or evaluation job."""
        return Recorder(framework, self.options)

    def when_imported(self, module: str, attach: Callable[[ModuleType], None]) -> None:
        """Call `attach` with `module` now if it is imported, else as soon as it is."""

        def attach_if_active(imported: ModuleType) -> None:
            if self.active:
                _try(module, lambda: attach(imported))

        wrapt.register_post_import_hook(attach_if_active, module)

    def wrap(self, owner: object, method: str, wrapper: Method) -> None:
        """Have calls of `owner.method(...)` go through `wrapper(original, self, ...)`."""
        self._undo.enter_context(wrap(owner, method, wrapper))

    def on_disable(self, undo: Callable[[], object]) -> None:
        """Have `undo` called when `autolog` is disabled or called again."""
        self._undo.callback(undo)

    def attach(self) -> None:
        """Take the place of the current attachment, and call the plugins."""
        detach()
        Attachment.current = self
        for plugin, attach in each_call("detmetrics_attach", attachment=self):
            _try(plugin, attach)


@checks_arguments
def autolog(
    *,
    disable: bool = False,
    register: Gate | None = None,
    flavor: FlavorSource | None = None,
    code_paths: CodePaths = (),
    truth: Any = None,
    class_map: ClassMapSource | None = None,
    class_names: NamesSource | None = None,
    dataset_size: int | Mapping[str, int] | None = None,
    prefix: str = "val",
    run_id: str | None = None,
    synchronous: bool = False,
    score_threshold: float | None = None,
    evidence: bool = True,
    embed_photos: bool = False,
    photos: str | os.PathLike[str] | None = None,
    iou_type: str | None = None,
    protocol: str = "coco",
    iou_thresholds: float | Sequence[float] | None = None,
    max_detections: int | Sequence[int] | None = None,
    area_ranges: AreaRanges | None = None,
    keypoint_sigmas: Sequence[float] | None = None,
) -> None:
    """Log COCO metrics and pictures at every evaluation in Ultralytics, Lightning or Transformers.

    Call it before or after importing the framework. A second call replaces the first.

    Args:
        disable: Undo everything.
        register: A `Gate` for the best checkpoint, when training has ended well. That
            checkpoint's evidence is then uploaded even with `evidence=False`.
        flavor, code_paths: How that checkpoint loads, as for `register`. Ultralytics and
            Transformers need no flavor. `"raw"` registers the weights alone.
        truth: The official truth, in place of the data loader's targets: anything that
            `read_truth` takes, which is for the validation split, or a dict of such by prefix.
        class_map: The truth's id or name for each of the model's class ids.
        class_names: In place of the model's or the data set's.
        dataset_size: `len(dataset)`, if a warning asks for it: for the validation split, or a
            dict by prefix.
        prefix: In place of `val`.
        run_id: In place of the framework's run or the active one.
        synchronous, score_threshold, evidence, embed_photos, photos: As for `log`. The gate tries
            the model on those photos.
        iou_type: The only kind of shape to log, in place of all that the model has.
        protocol, iou_thresholds, max_detections, area_ranges, keypoint_sigmas: As for `evaluate`.
            Each kind of shape takes those that apply to it.

    Raises:
        InputError: An option cannot be used. Later trouble is a warning, and training goes on.

    Example:
        >>> import mlflow_detmetrics as dm
        >>> dm.autolog(register=dm.Gate("detector", at_least={"mAP": 0.4}, alias="champion"))
        >>> dm.autolog(disable=True)
    """
    if disable:
        detach()
    else:
        Attachment(AutologOptions(**arguments_for(AutologOptions, locals()))).attach()


def detach() -> None:
    attachment, Attachment.current = Attachment.current, None
    if attachment is not None:
        attachment._undo.close()


def _try(name: str, attach: Callable[[], object]) -> None:
    try:
        attach()
    except Exception as error:
        _logger.warning("autolog could not attach through %s, which is not logged: %r", name, error)
