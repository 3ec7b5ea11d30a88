"""Sends a framework's method through a function of ours, where no callback shows enough."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial, wraps
from typing import Any

Method = Callable[..., Any]


def wrap(owner: object, method: str, wrapper: Method) -> ExitStack:
    """Have calls of a class's or an instance's `method` go to `wrapper(original, ...)`.

    That lasts until the stack which is returned is closed.
    """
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
    undo = ExitStack()
    undo.callback(unwrap)
    return undo


class _PicklesAsOriginal(partial[Any]):
    """Where a data loader's workers are spawned, they can get a pickle of the whole trainer."""

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (self.func.__wrapped__,)  # type: ignore[attr-defined]
