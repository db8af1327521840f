"""An array of one element where a number is wanted, as before NumPy 2.4. Anything else passes unchanged."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy


def number(value: Any) -> Any:
    """What is converted to a number: for an array of one element, the same with no dimensions."""
    is_one = isinstance(value, numpy.ndarray) and value.ndim > 0 and value.size == 1
    return _without_dimensions(value) if is_one else value


def _without_dimensions(array: Any) -> Any:
    return (numpy.asarray(array) if isinstance(array, numpy.matrix) else array).reshape(())


def taking_one(owner: Any) -> Any:
    """The owner of `[index] = value`: for an array, something whose cell takes an array of one element."""
    return _Cells(owner) if isinstance(owner, numpy.ndarray) else owner


class _Cells:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __getitem__(self, index: Any) -> Any:
        return self._array[index]

    def __setitem__(self, index: Any, value: Any) -> None:
        try:
            self._array[index] = value
        except (TypeError, ValueError):
            self._array[index] = number(value)


# TorchScript has no arrays, and must keep a value's type. To it, both functions are its identity for any type.
with suppress(ImportError):
    from torch.jit._builtins import _register_builtin as _register

    _register(number, "aten::_unwrap_optional")
    _register(taking_one, "aten::_unwrap_optional")
