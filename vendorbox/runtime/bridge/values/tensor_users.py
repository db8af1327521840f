"""Whether anything still holds a tensor or its memory. Views and graphs do so in C++, past Python's own count."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import Any

import torch

from vendorbox.runtime.bridge.values.tensors import lasting_tensors

_count_storage_users = getattr(torch._C, "_storage_Use_Count", None)


def storage_of(tensor: Any) -> Any:
    """A dense tensor's storage, on any torch."""
    if hasattr(tensor, "untyped_storage"):
        return tensor.untyped_storage()
    storage = tensor.storage()
    return getattr(storage, "_storage", storage)


def _count_at(address: int) -> int:
    """Old torch has no function that tells. The count of a `c10::intrusive_ptr_target` follows its vtable."""
    return ctypes.c_size_t.from_address(address + ctypes.sizeof(ctypes.c_void_p)).value


def storage_users(tensor: Any) -> int:
    """How many other tensors lie in the tensor's memory."""
    storage = storage_of(tensor)
    return int((_count_storage_users or _count_at)(storage._cdata)) - 2


def _holders(tensor: Any) -> int:
    return int(tensor._use_count()) if hasattr(tensor, "_use_count") else _count_at(tensor._cdata)


def _counts(tensor: Any) -> tuple[int, ...]:
    base = [tensor._base]
    own = _holders(tensor), storage_users(tensor)
    return own if base[0] is None else (*own, _holders(base[0]), *map(sys.getrefcount, base))


@functools.lru_cache(maxsize=None)
def _counts_when_alone(is_view: bool) -> tuple[int, ...]:
    """Releases of torch differ in what they count, so a tensor that nothing holds is the measure."""
    with lasting_tensors():
        return _counts(torch.zeros(2, device="cpu")[:1] if is_view else torch.zeros(2, device="cpu"))


def is_in_a_graph(tensor: Any) -> bool:
    """Whether torch holds this very tensor, as a graph does its leaves."""
    return _holders(tensor) > 1


def is_held_by_torch(tensor: Any) -> bool:
    """Whether the tensor is part of a graph, is another's gradient, or shares memory with one that is in use."""
    if tensor.is_sparse:
        return is_in_a_graph(tensor)
    if storage_users(tensor) > 1:
        return True
    counts = _counts(tensor)
    return any(now > alone for now, alone in zip(counts, _counts_when_alone(len(counts) > 2)))
