"""Replicas of tensors and modules: how each notices a change, and takes one."""

from __future__ import annotations

import contextlib
import threading
from typing import TYPE_CHECKING, Any

import torch

from vendorbox.runtime.bridge.training.replica import COUNTERS, EVERYTHING, GRADIENTS, ByReplica, Replica
from vendorbox.runtime.bridge.transport.memory import same_bytes
from vendorbox.runtime.bridge.values import tensors

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.handles import Handle

_UNKNOWN: Any = object()
_TABLES = ("_parameters", "_buffers", "_modules")
_count_users = getattr(torch._C, "_storage_Use_Count", None)


def replica_for(peer: BasePeer, local: Any, handle: Handle | None) -> Replica:
    """A new replica of the kind that fits a tensor or a module."""
    return (TensorReplica if isinstance(local, torch.Tensor) else ModuleReplica)(peer, local, handle)


def empty_tensor(is_parameter: bool) -> Any:
    """A tensor or a parameter that awaits its original's values."""
    with _lasting_tensors():
        tensor = torch.empty(0, device="cpu")
        return torch.nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor


def _lasting_tensors() -> Any:
    """A context outside inference mode, in which a new tensor could never be trained."""
    return torch.inference_mode(False) if hasattr(torch, "inference_mode") else contextlib.nullcontext()


def _counters(tensor: Any) -> tuple[Any, ...] | None:
    if tensor is None:
        return None
    try:
        return tensor._version, tensor.data_ptr(), tensor.dtype
    except RuntimeError:  # a sparse tensor has no address, and one from inference mode no version
        return (tensor._version if tensor.is_sparse else 0), id(tensor), tensor.dtype


def _is_alike(first: Any, second: Any) -> bool:
    same_form = first.shape == second.shape and first.dtype == second.dtype and first.device == second.device
    return same_form and not first.is_sparse and not second.is_sparse


class _LastSent:
    """A tensor as the other process has it. A write through `.data` moves no counter, so the values are kept."""

    def __init__(self) -> None:
        self.counters: Any = _UNKNOWN
        self.values: Any = None

    def differs(self, tensor: Any, by_value: bool) -> bool:
        if _counters(tensor) != self.counters:
            return True
        if tensor is None or not by_value or tensor.is_sparse:
            return False
        if not _is_alike(tensor, self.values):
            return True
        if tensor.device.type != "cpu":
            return not torch.equal(tensor, self.values)
        first = tensors.dense(tensor.detach())  # it holds the storage while the GIL is free
        second = self.values
        return first.stride() != second.stride() or not same_bytes(
            first.data_ptr(), second.data_ptr(), tensors.byte_size(first)
        )

    def note(self, tensor: Any) -> Any:
        self.counters = _counters(tensor)
        with _lasting_tensors():
            if tensor is None or tensor.is_sparse or tensor.device.type != "cpu":
                self.values = None if tensor is None else tensor.detach().clone()
            else:
                self.values = tensors.copied(tensor, self.values)
        return self.values


class TensorReplica(Replica):
    """Keeps a weight's values, its `requires_grad` and its gradient equal on both sides."""

    def __init__(self, peer: BasePeer, local: Any, handle: Handle | None) -> None:
        super().__init__(peer, local, handle)
        self._data = _LastSent()
        self._gradient = _LastSent()
        self._requires_grad: bool | None = None

    def is_unused(self) -> bool:
        """Whether nothing holds the tensor or its storage, as an entry of a `state_dict` does."""
        if not super().is_unused():
            return False
        if self.local.is_sparse or not hasattr(self.local, "untyped_storage") or _count_users is None:
            return True
        storage = self.local.untyped_storage()
        return bool(_count_users(storage._cdata) <= 2)

    def forget(self) -> None:
        self._data.counters = self._gradient.counters = _UNKNOWN
        self._requires_grad = None

    def change(self, depth: int) -> dict[str, Any] | None:
        tensor = self.local
        change = {}
        if self.peer.is_forked and tensor.is_cuda:
            return None  # CUDA does not survive a fork
        if self._data.differs(tensor, depth > COUNTERS):
            before = self._data.counters
            change["data"] = self._data.note(tensor)
            change["counts"] = before is not _UNKNOWN and before[0] != self._data.counters[0]
        is_leaf = tensor.is_leaf
        if (is_leaf and tensor.requires_grad) != self._requires_grad:
            change["requires_grad"] = self._requires_grad = is_leaf and tensor.requires_grad
        if is_leaf and self._looks_at_gradient(depth):
            gradient = tensor.grad
            if self._gradient.differs(gradient, depth > COUNTERS):
                change["grad"] = self._gradient.note(gradient)
        return change or None

    def _looks_at_gradient(self, depth: int) -> bool:
        # The lab's gradients would only be ballast for a forward pass, unless the box has come to use them.
        if depth < GRADIENTS and self.peer.is_lab and self._gradient.counters is None:
            return False
        return depth == EVERYTHING or self.trainer is threading.current_thread() or not self.trainer.is_alive()

    def apply(self, change: dict[str, Any]) -> None:
        tensor = self.local
        with _lasting_tensors(), torch.no_grad():
            if "data" in change:
                self._take_data(change["data"], change["counts"])
            if "requires_grad" in change and tensor.is_leaf:
                tensor.requires_grad = self._requires_grad = change["requires_grad"]
            if "grad" in change:
                self._take_gradient(change["grad"])

    def _take_gradient(self, values: Any) -> None:
        tensor = self.local
        values = None if values is None else values.to(tensor.device)
        if values is not None and tensor.grad is not None and _is_alike(tensor.grad, values):
            tensor.grad.copy_(values)
        else:
            tensor.grad = None if values is None else values.clone()
        self._gradient.note(tensor.grad)

    def _take_data(self, values: Any, counts: bool) -> None:
        tensor = self.local
        if self.peer.is_cpu_only and self.is_filled:
            values = values.to(tensor.device)
        if _is_alike(tensor, values):
            # If it moves the version here too, a backward that needs the old values raises as it should.
            (tensor if counts else tensor.data).copy_(values)
        else:
            tensor.data = values.clone()
            if tensor.is_leaf and tensor.grad is not None and not _is_alike(tensor.grad, values):
                tensor.grad = None
                self._gradient.note(None)
        self._data.note(tensor)


class ModuleReplica(Replica):
    """Keeps a module's mode equal on both sides, and which parameters, buffers and children it has."""

    _layout: Any = _UNKNOWN

    def forget(self) -> None:
        self._layout = _UNKNOWN

    def weights(self, replicas: list[Replica]) -> set[int]:
        """The ids of its parameters and of all buffers, since batch norm changes those and no counter shows it."""
        close = {id(replica.local) for replica in replicas if type(replica.local) is torch.Tensor}
        waiting = [self.local]
        while waiting:
            scope = vars(waiting.pop())
            close.update([id(each) for _, each in scope["_parameters"].items()])
            waiting += [each for _, each in scope["_modules"].items() if each is not None]
        return close

    def _current_layout(self) -> list[Any]:
        scope = vars(self.local)
        return [self.local.training, *[(name, id(each)) for table in _TABLES for name, each in scope[table].items()]]

    def change(self, depth: int) -> tuple[Any, ...] | None:
        layout = self._current_layout()
        if layout == self._layout:
            return None
        self._layout = layout
        scope = vars(self.local)
        tables = [{name: None if each is None else ByReplica(each) for name, each in scope[t].items()} for t in _TABLES]
        return self.local.training, tables, set(scope.get("_non_persistent_buffers_set", ()))

    def apply(self, change: tuple[Any, ...]) -> None:
        module = self.local
        training, tables, not_saved = change
        if module.training != training:
            torch.nn.Module.__setattr__(module, "training", training)
        for table, entries in zip(_TABLES, tables):
            self._take_entries(table, entries)
        if hasattr(torch.nn.Module, "get_buffer") or "_non_persistent_buffers_set" in vars(module):
            vars(module)["_non_persistent_buffers_set"] = not_saved
        self._layout = self._current_layout()

    def _take_entries(self, table: str, entries: dict[str, Any]) -> None:
        present = vars(self.local)[table]
        before = dict(present.items())
        if list(before) != list(entries):
            present.clear()
        for name, entry in entries.items():
            old = before.get(name)
            if self.peer.is_cpu_only and table != "_modules" and old is not None and entry is not None:
                entry.data = entry.data.to(old.device)
            if name not in present or old is not entry:
                vars(self.local).pop(name, None)
                present[name] = entry
