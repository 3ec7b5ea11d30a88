"""Checks and passes on the arguments of public functions."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import wraps
from math import inf
from numbers import Integral
from types import NoneType, UnionType
from typing import Any, TypeVar, cast, get_args, get_origin

import numpy as np

from .errors import InputError, hint, quote

Public = TypeVar("Public", bound=Callable[..., Any])

# What to give, by the name of a type. Arguments of other types are checked where they are used.
_BY_TYPE = {
    "bool": "True or False",
    "str": "a string",
    "PathLike": "a path",
    "Axes": "one matplotlib Axes",
    "Result": "what evaluate returns",
    "OperatingPoint": "what operating_point returns",
    "Calibration": "what calibration returns",
    "Froc": "what froc returns",
    "Comparison": "what compare returns",
    "Gate": "a Gate",
    "Weights": "a Weights, such as Weights(epoch)",
    "AutologOptions": "an AutologOptions",
}
_BY_NAME = {
    "run_id": "a run's id, such as run.info.run_id",
    "embed_photos": "True or False, and name the folder with `photos`",
}


class UnknownOptionError(InputError, TypeError):
    """A TypeError too, as Python's own would be."""


def checks_arguments(public: Public) -> Public:
    """Have a function or a class name an option that is misspelt, or not of its annotated type."""
    is_class, parameters = isinstance(public, type), inspect.signature(public).parameters
    function = vars(public)["__init__"] if is_class else public
    types = {name: _checked_types(each.annotation) for name, each in parameters.items()}

    @wraps(function)
    def checked(*arguments: Any, **options: Any) -> Any:
        check_option_names(public.__name__, options, parameters)
        for name, value in (*zip(parameters, arguments[is_class:], strict=False), *options.items()):
            is_flag = bool in types[name] and isinstance(value, int | np.bool_ | None)
            if types[name] and not (is_flag or isinstance(value, types[name])):
                raise InputError(f"{name} is {quote(value)}. Give {_cure(name, types[name])}.")
        return function(*arguments, **options)

    if is_class:
        public.__init__ = checked  # type: ignore[method-assign]
    return cast(Public, public if is_class else checked)


def check_option_names(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise UnknownOptionError(f"{owner} has no option {quote(name)}. {hint(name, known)}")


def arguments_for(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `values` that `function` takes. It passes options on without listing them again."""
    return {name: values[name] for name in inspect.signature(function).parameters if name in values}


def check_number(
    name: str, value: Any, low: int, high: float = inf, *, kind: type = Integral
) -> None:
    """Refuse a value that is not of that `kind`, or not from `low` to `high`."""
    if not (isinstance(value, kind) and low <= cast(float, value) <= high):
        number = "a whole number" if kind is Integral else "a number"
        span = f"from {low}" if high == inf else f"from {low} to {high:,}"
        raise InputError(f"{name} is {quote(value)}. Give {number} {span}.")


def _cure(name: str, types: tuple[type, ...]) -> str:
    wanted = [_BY_TYPE[each.__name__] for each in types if each is not NoneType]
    if name in ("baseline", "candidate"):
        return f"{wanted[0]}, or " + ("a run's id" if str in types else "load(run_id)")
    return _BY_NAME.get(name) or " or ".join(wanted)


def _checked_types(annotation: Any) -> tuple[type, ...]:
    members = get_args(annotation) if isinstance(annotation, UnionType) else (annotation,)
    types = tuple(get_origin(each) or each for each in members)
    return types if all(t is NoneType or t.__name__ in _BY_TYPE for t in types) else ()
