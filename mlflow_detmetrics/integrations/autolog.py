"""`autolog`: attaches to each framework as it is imported, and detaches again."""

import logging
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from importlib import metadata
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wrapt
from packaging.version import Version

from ..arguments import arguments_for, checks_arguments
from ..engine.options import AreaRanges
from ..gate.definition import Gate
from ..hooks import each_call
from ..inputs.files.names import ClassMapSource, NamesSource
from ..serving.flavors import CodePaths, FlavorSource
from .options import AutologOptions
from .witness import VARIABLE, Witness
from .wrapping import Method, wrap

if TYPE_CHECKING:
    from .recorder import Recorder

_logger = logging.getLogger(__name__)


class Attachment:
    """One call of `autolog`, as a plugin on `detmetrics_attach` is given it.

    Hook the framework through its methods, so that `autolog(disable=True)` can undo that.

    Attributes:
        options: The user's.
    """

    current: "Attachment | None" = None
    was_chosen = False  # Whether this process has called `autolog` itself.

    def __init__(self, options: AutologOptions) -> None:
        self.options = options
        self._undo, self._too_old = ExitStack(), set[str]()

    @property
    def active(self) -> bool:
        """False once `autolog` has been disabled or called again."""
        return Attachment.current is self

    def recorder(self, framework: str) -> "Recorder":
        """Return a `Recorder` with the user's options, for one training or evaluation job."""
        from .recorder import Recorder  # Only now, since it imports MLflow.

        return Recorder(framework, self.options)

    def when_imported(
        self, module: str, attach: Callable[[ModuleType], None], *, lowest: str | None = None
    ) -> None:
        """Call `attach` with `module` now if it is imported, else as soon as it is.

        A package that is older than the `lowest` version gets one warning instead.
        """

        def attach_if_supported(imported: ModuleType) -> None:
            if lowest is None or self._supports(module.partition(".")[0], lowest):
                attach(imported)

        # A hook cannot be taken back, and must not keep the options' truth alive.
        waiting = [attach_if_supported]
        self.on_disable(waiting.clear)
        wrapt.register_post_import_hook(partial(_attach_all, module, waiting), module)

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
        if VARIABLE not in os.environ:
            self.on_disable(Witness().dismiss)
        for plugin, attach in each_call("detmetrics_attach", attachment=self):
            _try(plugin, attach)

    def _supports(self, package: str, lowest: str) -> bool:
        version = getattr(sys.modules[package], "__version__", None) or metadata.version(package)
        is_too_old = Version(version).release < Version(lowest).release
        if is_too_old and package not in self._too_old:
            self._too_old.add(package)
            message = "mlflow-detmetrics: %s %s is not logged. Upgrade it to %s or later."
            _logger.warning(message, package, version, lowest)
        return not is_too_old


@checks_arguments
def autolog(
    *,
    disable: bool = False,
    register: Gate | None = None,
    flavor: FlavorSource | None = None,
    code_paths: CodePaths = (),
    best_checkpoint: str | os.PathLike[str] | None = None,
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
    """Log COCO metrics and pictures at every evaluation of a detector's training.

    It follows Ultralytics, Lightning, Transformers, MMDetection, detectron2 and `CocoEvaluator`.
    Call it before or after importing the framework. A second call replaces the first.

    Args:
        disable: Undo everything.
        register: A `Gate` for the best checkpoint, when training has ended well. That
            checkpoint's evidence is then uploaded even with `evidence=False`.
        flavor, code_paths: How that checkpoint loads, as for `register`. Ultralytics and
            Transformers need no flavor. `"raw"` registers the weights alone.
        best_checkpoint: In Lightning, the file of the best weights, if the module saves it itself.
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
    Attachment.was_chosen = True
    if disable:
        detach()
    else:
        Attachment(AutologOptions(**arguments_for(AutologOptions, locals()))).attach()


def detach() -> None:
    attachment, Attachment.current = Attachment.current, None
    if attachment is not None:
        attachment._undo.close()


def _attach_all(
    name: str, waiting: Sequence[Callable[[ModuleType], None]], module: ModuleType
) -> None:
    for attach in waiting:
        _try(name, partial(attach, module))


def _try(name: str, attach: Callable[[], object]) -> None:
    try:
        attach()
    except Exception as error:
        _logger.warning("autolog could not attach through %s, which is not logged: %r", name, error)
