"""`/` and `1 - mask` as they were. Whatever is not a tensor of integers or of bools gets today's result.

TorchScript needs one signature for each pair of types. It compiles the plain function for each, and leaves out a
branch only if `isinstance` alone decides it.
"""

# ruff: noqa: F811, D103, SIM102
# mypy: disable-error-code="no-redef, untyped-decorator, empty-body, no-untyped-def, arg-type"

from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch._jit_internal import _overload

from vendorbox.runtime.cures.replacements.scripting import is_scripting, with_methods


def _has_integers(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


@_overload
def divide(left: Tensor, right: Tensor) -> Tensor: ...
@_overload
def divide(left: Tensor, right: int) -> Tensor: ...
@_overload
def divide(left: Tensor, right: float) -> Tensor: ...
@_overload
def divide(left: int, right: Tensor) -> Tensor: ...
@_overload
def divide(left: float, right: Tensor) -> Tensor: ...
@_overload
def divide(left: int, right: int) -> float: ...
@_overload
def divide(left: int, right: float) -> float: ...
@_overload
def divide(left: float, right: int) -> float: ...
@_overload
def divide(left: float, right: float) -> float: ...
def divide(left, right):
    """`left / right`, which rounds towards zero for a tensor of integers and an integer."""
    if is_scripting():
        if isinstance(left, Tensor):
            if isinstance(right, Tensor):
                if _has_integers(left) and _has_integers(right):
                    return torch.div(left, right, rounding_mode="trunc")
            elif isinstance(right, int):
                if _has_integers(left):
                    return torch.div(left, right, rounding_mode="trunc")
        return left / right
    else:
        return torch.div(left, right, rounding_mode="trunc") if _rounded(left, right) else left / right


def _rounded(left: Any, right: Any) -> bool:
    if not (isinstance(left, Tensor) and _has_integers(left)):
        return False
    return _has_integers(right) if isinstance(right, Tensor) else isinstance(right, Integral)


def dividend(value: Tensor) -> Tensor:
    """The receiver of `.div`. TorchScript cannot give a tensor another method, so there integers are refused."""
    if is_scripting():
        assert not _has_integers(value), "the cure integer-division cannot round `.div` in TorchScript; patch it to `/`"
        return value
    else:
        return _dividend(value)


def _dividend(value: Any) -> Any:
    is_changed = isinstance(value, Tensor) and _has_integers(value)
    return with_methods(div=lambda other: divide(value, other)) if is_changed else value


@_overload
def subtract(left: int, right: Tensor) -> Tensor: ...
@_overload
def subtract(left: int, right: int) -> int: ...
@_overload
def subtract(left: int, right: float) -> float: ...
def subtract(left, right):
    """`1 - right`, which is the negation for a tensor of bools."""
    if isinstance(right, Tensor):
        if right.dtype == torch.bool:
            return ~right
    return left - right
