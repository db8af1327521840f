"""A copy that is handed out in place of a view. It raises where a view would have behaved otherwise."""

from __future__ import annotations

from typing import Any, Callable

import torch

from vendorbox.runtime.errors import BoxError

_WRITING = ("__setitem__", "__iadd__", "__isub__", "__imul__", "__itruediv__", "__ifloordiv__", "__ipow__", "__imod__")


class ReadOnlyCopy(torch.Tensor):  # type: ignore[misc]
    """Every operation runs on the plain copy, and gives plain tensors, except for further views of the copy."""

    plain: torch.Tensor
    original: torch.Tensor
    version: int

    @classmethod
    def __torch_function__(
        cls, function: Callable[..., Any], types: object, arguments: Any = (), options: Any = None
    ) -> Any:
        options = options or {}
        copies: list[ReadOnlyCopy] = []
        plain_arguments = _unwrapped(arguments, copies)
        plain_options = {key: _unwrapped(value, copies) for key, value in options.items()}
        target = options.get("out")
        if _writes(function) or options.get("inplace"):
            target = [*arguments, *options.values()][0]
        if isinstance(target, cls) or any(each.version != _version_of(each.original) for each in copies):
            raise BoxError(
                "a tensor or its `.view` is changed in place, and the other would not show it: the tensor's layout "
                "allows no such view, so the cure `view-reshape` has made a copy",
                hint="make the tensor contiguous before the box takes its view",
            )
        result = function(*plain_arguments, **plain_options)
        return _guarded(result, copies[0]) if copies else result


def read_only(copy: torch.Tensor, original: torch.Tensor, version: int | None = None) -> ReadOnlyCopy:
    """Guards a copy that was made of `original`."""
    guarded: ReadOnlyCopy = copy.as_subclass(ReadOnlyCopy)
    guarded.plain = copy
    guarded.original = original
    guarded.version = _version_of(original) if version is None else version
    return guarded


def _version_of(tensor: torch.Tensor) -> int:
    return 0 if getattr(tensor, "is_inference", bool)() else int(tensor._version)


def _writes(function: Callable[..., Any]) -> bool:
    name = getattr(function, "__name__", "")
    return name in _WRITING or (name.endswith("_") and not name.endswith("__") and name != "requires_grad_")


def _unwrapped(value: Any, copies: list[ReadOnlyCopy]) -> Any:
    if isinstance(value, ReadOnlyCopy):
        copies.append(value)
        return value.plain
    return type(value)(_unwrapped(each, copies) for each in value) if type(value) in (list, tuple) else value


def _guarded(result: Any, copy: ReadOnlyCopy) -> Any:
    if type(result) in (list, tuple) and result and isinstance(result[0], torch.Tensor):
        return type(result)(_guarded(each, copy) for each in result)
    start = copy.plain.data_ptr()
    if type(result) is torch.Tensor and result.layout == torch.strided:
        if _storage_of(result) == _storage_of(copy.plain):
            return read_only(result, copy.original, copy.version)
    elif getattr(result, "__array_interface__", {}).get("data", (None,))[0] == start:
        result.flags.writeable = False
    return result


def _storage_of(tensor: torch.Tensor) -> int:
    return int(tensor.data_ptr() - tensor.storage_offset() * tensor.element_size())
