"""The record of a tensor as the other process has it, by which an edit is noticed."""

from __future__ import annotations

from typing import Any

import torch

from vendorbox.runtime.bridge.transport.memory import same_bytes
from vendorbox.runtime.bridge.values import tensors

UNKNOWN: Any = object()


def counters_of(tensor: Any) -> Any:
    """A tensor's version, address and dtype, or None for no tensor."""
    if tensor is None:
        return None
    try:
        return tensor._version, tensor.data_ptr(), tensor.dtype
    except RuntimeError:  # a sparse tensor has no address, and one from inference mode no version
        is_inference = hasattr(tensor, "is_inference") and tensor.is_inference()
        address = id(tensor) if tensor.is_sparse else tensor.data_ptr()
        return 0 if is_inference else tensor._version, address, tensor.dtype


def is_alike(first: Any, second: Any) -> bool:
    """Whether one dense tensor's values can be copied into the other."""
    same_form = first.shape == second.shape and first.dtype == second.dtype and first.device == second.device
    return same_form and not first.is_sparse and not second.is_sparse


def _differ(tensor: Any, record: Any) -> bool:
    if tensor.is_sparse and record.is_sparse:
        return _differ(tensor._indices(), record._indices()) or _differ(tensor._values(), record._values())
    if not is_alike(tensor, record):
        return True
    if tensor.device.type != "cpu":
        if torch.equal(tensor, record):
            return False
        return not ((tensor == record) | ((tensor != tensor) & (record != record))).all()  # NaN equals nothing
    first = tensors.dense(tensor.detach())  # it holds the storage while the GIL is free
    if first.stride() != record.stride():
        return bool(first.numel())
    return not same_bytes(first.data_ptr(), record.data_ptr(), tensors.byte_size(first))


class LastSent:
    """A tensor as the other process has it. A write through `.data` moves no counter, so the values are kept."""

    def __init__(self) -> None:
        self.counters: Any = UNKNOWN
        self.values: Any = None
        self._size: int | None = None  # of a tensor whose memory is just like the record's

    def differs(self, tensor: Any, by_value: bool) -> bool:
        """Whether the tensor, which may be None, has changed since the last `note`."""
        if counters_of(tensor) != self.counters:
            return True
        return tensor is not None and by_value and self.has_other_values(tensor)

    def has_other_values(self, tensor: Any) -> bool:
        """Whether the tensor's values have changed since the last `note`."""
        return _differ(tensor.detach() if tensor.is_sparse else tensor, self.values)

    def has_other_bytes(self, tensor: Any) -> bool:
        """`has_other_values`, for a tensor that is known to have its old form."""
        if self._size is None:
            return self.has_other_values(tensor)
        alias = tensor.data  # it holds the storage while the GIL is free
        return not same_bytes(alias.data_ptr(), self.values.data_ptr(), self._size)

    def note(self, tensor: Any) -> Any:
        """Records the tensor, and gives the record of its values."""
        self.counters = counters_of(tensor)
        self._size = None
        with tensors.lasting_tensors():
            if tensor is None or tensor.is_sparse or tensor.device.type != "cpu":
                self.values = None if tensor is None else tensor.detach().clone()
            else:
                self.values = tensors.copied(tensor, self.values)
                self._size = tensors.byte_size(tensor) if tensors.is_dense(tensor) else None
        return self.values
