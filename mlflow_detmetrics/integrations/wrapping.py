"""Sends a framework's method through a function of ours, where no callback shows enough."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial, wraps
from typing import Any

import wrapt

Method = Callable[..., Any]


_on_classes: dict[object, tuple[type, str, Callable[[], None]]] = {}


def wrap(owner: object, method: str, wrapper: Method) -> ExitStack:
    """Have calls of a class's or an instance's `method` go to `wrapper(original, ...)`.

    That lasts until the stack which is returned is closed.
    """
    undo, installed = ExitStack(), ExitStack()

    def install() -> None:
        installed.close()
        installed.callback(_install(owner, method, wrapper))

    install()
    undo.callback(installed.close)
    if isinstance(owner, type):
        _on_classes[installed] = owner, method, install
        undo.callback(_on_classes.pop, installed)
        _outlast_mlflows_autolog()
    return undo


def _install(owner: object, method: str, wrapper: Method) -> Callable[[], None]:
    original, is_inherited = getattr(owner, method), method not in vars(owner)
    current = partial(wrapper, original)

    @wraps(original)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return current(*args, **kwargs)

    stand_in = wrapped if isinstance(owner, type) else _PicklesAsOriginal(wrapped)

    def unwrap() -> None:
        nonlocal current
        current = original
        if vars(owner).get(method) is stand_in:  # Else somebody has wrapped ours in turn.
            delattr(owner, method) if is_inherited else setattr(owner, method, original)

    setattr(owner, method, stand_in)
    return unwrap


@cache
def _outlast_mlflows_autolog() -> None:
    """Each `mlflow.autolog()` first puts back the method that it found, which can drop ours."""

    def revert(original: Method, patch: Any) -> None:
        original(patch)
        for owner, method, install in list(_on_classes.values()):
            if owner is patch.destination and method == patch.name:
                install()

    wrapt.register_post_import_hook(
        lambda gorilla: _install(gorilla, "revert", revert), "mlflow.utils.gorilla"
    )


class _PicklesAsOriginal(partial[Any]):
    """Where a data loader's workers are spawned, they can get a pickle of the whole trainer."""

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (self.func.__wrapped__,)  # type: ignore[attr-defined]
