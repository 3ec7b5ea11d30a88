"""The hooks that plugins implement, and the manager that finds them.

A plugin is a module in the entry-point group `mlflow_detmetrics` whose functions are marked with
`mlflow_detmetrics.hookimpl`. It may leave out the arguments that it does not need. Overlap and
matching have no hook: no plugin can change what mAP means.
"""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any

import pluggy

if TYPE_CHECKING:
    from .analysis.operating_point import OperatingPoint
    from .data import Annotations
    from .gate.definition import Check, Gate, Holder
    from .inputs.request import ReadRequest
    from .integrations.autolog import Attachment
    from .report.review import Review
    from .scoring.result import Result
    from .tracking.findings import Findings

GROUP = "mlflow_detmetrics"
hookimpl = pluggy.HookimplMarker(GROUP)
built_in = hookimpl(trylast=True)  # Installed plugins are asked first.
_hookspec = pluggy.HookspecMarker(GROUP)
_logger = logging.getLogger(__name__)


class Specifications:
    @_hookspec(firstresult=True)
    def detmetrics_read(self, source: Any, request: ReadRequest) -> Annotations | None:
        """Read `source`, or return None if it is not in this plugin's format.

        `source` is a `Path` or whatever object the user passed. `request` says whether truth or
        predictions are wanted, and holds the user's options.
        """

    @_hookspec
    def detmetrics_attach(self, attachment: Attachment) -> None:
        """Hook a training framework's evaluation, when the user calls `autolog`.

        Do not import the framework: ask `attachment.when_imported`. Hand its batches to an
        `attachment.recorder`, which scores and logs them.
        """

    @_hookspec
    def detmetrics_analyze(
        self, result: Result, point: OperatingPoint, final: bool, review: Review
    ) -> Findings | None:
        """Add scalars, tables, figures and pages to what is logged.

        Called for every evaluation, and once more with `final=True` for that of the run's kept
        checkpoint, or else its last: the time for costly work. `point` is the operating point.
        `review` has the analyses that plugins share, such as `review.errors`, each computed once.
        """

    @_hookspec
    def detmetrics_check(
        self, gate: Gate, result: Result, holder: Holder | None
    ) -> Iterable[Check] | None:
        """Add rules to the gate: a `Check` for each. One that fails or raises fails the gate.

        `holder` is the model version that has the gate's alias, if any has. `gate.options` holds
        what the user has set for other plugins.
        """


# Imported when their hook is first called. Readers are asked in this order.
_FORMATS = (
    "arrays", "frames", "ultralytics_results", "label_studio", "cvat", "voc", "dota", "yolo",
    "labelme", "coco", "text",
)  # fmt: skip
_FRAMEWORKS = (
    "ultralytics", "lightning", "transformers", "mmdetection", "detectron2", "coco_evaluator",
)  # fmt: skip
_BUILT_INS = {
    "detmetrics_read": [f"inputs.formats.{name}" for name in _FORMATS],
    "detmetrics_attach": [f"integrations.{name}" for name in _FRAMEWORKS],
    "detmetrics_check": ["gate.rules"],
    "detmetrics_analyze": ["tracking.analyzers"],
}
_loading = threading.RLock()
_unloaded: dict[str, BaseException] = {}


@cache
def manager() -> pluggy.PluginManager:
    """The plugin manager, with every installed plugin that loads."""
    plugins = pluggy.PluginManager(GROUP)
    plugins.add_hookspecs(Specifications)
    for entry_point in entry_points(group=GROUP):
        try:
            plugins.register(plugin := entry_point.load(), entry_point.name)
            _check_hooks(plugins, plugin)
        except (Exception, SystemExit) as error:
            if plugins.has_plugin(entry_point.name):
                plugins.unregister(name=entry_point.name)
            _unloaded[entry_point.name] = error
            _logger.warning("The plugin %r could not be loaded: %r", entry_point.name, error)
    return plugins


def _check_hooks(plugins: pluggy.PluginManager, plugin: object) -> None:
    """Refuse a plugin with a hook that would never be called, or with none."""
    plugins.check_pending()
    marked = {caller.name for caller in plugins.get_hookcallers(plugin) or ()}
    if not marked or any(hasattr(plugin, name) for name in _BUILT_INS.keys() - marked):
        raise TypeError("A plugin is a module whose hooks are each marked with hookimpl")


def unloaded_plugins() -> dict[str, BaseException]:
    """The installed plugins that could not be loaded, and why."""
    with _loading:
        manager()
    return _unloaded


def caller(hook: str) -> pluggy.HookCaller:
    """What calls `hook` in every plugin, with the built-in ones loaded."""
    with _loading:
        for name in (f"{GROUP}.{module}" for module in _BUILT_INS[hook]):
            if not manager().has_plugin(name):
                manager().register(import_module(name), name)
    return getattr(manager().hook, hook)


def each_call(hook: str, **arguments: Any) -> Iterator[tuple[str, Callable[[], Any]]]:
    """The name and the call of each implementation. pluggy's call would end at one that fails."""
    for each in reversed(caller(hook).get_hookimpls()):
        part = f".{each.function.__name__}" if each.opts["specname"] else ""
        wanted = arguments.keys() & {*each.argnames, *each.kwargnames}
        yield each.plugin_name + part, partial(each.function, **{n: arguments[n] for n in wanted})
