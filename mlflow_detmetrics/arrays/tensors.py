"""Copies lists, arrays and tensors into numpy, without importing any framework."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import InputError, quote
from . import Array


class RowShapeError(InputError):
    """An array's rows have the shape `found`, and must have another."""

    def __init__(self, message: str, found: tuple[int, ...] = ()) -> None:
        super().__init__(message)
        self.found = found


def to_numpy(value: Any) -> Array:
    """`value` as an array on the CPU, which may share its memory."""
    if type(value) is np.ndarray:
        return value
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        is_narrow = value.is_floating_point() and value.element_size() < 4
        return (value.float() if is_narrow else value).numpy()  # numpy has no bfloat16.
    if isinstance(value, list | tuple) and value and hasattr(value[0], "detach"):
        return np.array([to_numpy(item) for item in value])
    return np.asarray(value)


def where_it_lies(value: Any) -> Any:
    """A tensor on a GPU stays there, where work on it is faster. Anything else is an array."""
    is_on_gpu = hasattr(value, "detach") and not value.is_cpu
    return value.detach() if is_on_gpu else to_numpy(value)


def library_of(value: Any) -> Any:
    """numpy for an array, and torch for a tensor."""
    return np if isinstance(value, np.ndarray) else sys.modules["torch"]


def is_floating(value: Any) -> bool:
    """Whether an array or a tensor holds floats."""
    return value.dtype.kind == "f" if isinstance(value, np.ndarray) else value.is_floating_point()


def exact_up_to(floats: Any) -> int:
    """From where an array's or a tensor's type of float starts to skip whole numbers."""
    return round(2 / float(library_of(floats).finfo(floats.dtype).eps))


def to_python(value: Any) -> Any:
    """The one number or text in `value`."""
    return value if isinstance(value, (int, str)) else to_numpy(value).item()


def stack_rows(
    values: Sequence[Any], name: str, row_shape: tuple[int, ...] = ()
) -> tuple[Array, list[int]]:
    """A copy of the rows of all `values`, one after another, and how many each one has."""
    kinds, torch = set(map(type, values)), sys.modules.get("torch")
    if kinds == {np.ndarray} or (torch and kinds == {torch.Tensor}):
        with suppress(ValueError, RuntimeError, TypeError):  # They differ, so each is looked at.
            # One transfer per batch, because each one waits for the GPU.
            whole = np.concatenate(values) if np.ndarray in kinds else _joined(torch, values)
            if whole.shape[1:] == row_shape and whole.dtype.kind in "biuf":
                return whole, [value.shape[0] for value in values]
    arrays = [_as_rows(value, name, row_shape) for value in values]
    return np.concatenate(arrays), list(map(len, arrays))


def _joined(torch: Any, tensors: Sequence[Any]) -> Array:
    if len({each.dtype for each in tensors}) > 1:  # torch would round integers to half precision.
        raise TypeError
    return to_numpy(torch.cat(list(tensors)))


def _as_rows(value: Any, name: str, row_shape: tuple[int, ...]) -> Array:
    try:
        array = to_numpy(value)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths: {quote(value)}.") from None
    if array.size == 0:
        return np.empty((0, *row_shape), np.int8)  # The type that never widens the others'.
    if array.shape == row_shape or (not row_shape and array.shape[1:] == (1,)):
        array = array.reshape(-1, *row_shape)
    if array.shape[1:] != row_shape:
        expected = str(("N", *row_shape)).replace("'", "")
        raise RowShapeError(f"{name} has the shape {array.shape}, not {expected}.", array.shape[1:])
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} holds {array.flat[0]!r}, not numbers.")
    return array
