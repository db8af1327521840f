"""The replica of a weight: how it notices a change, and takes one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from vendorbox.runtime.bridge.handles import ByValue
from vendorbox.runtime.bridge.training.attributes import Attributes
from vendorbox.runtime.bridge.training.last_sent import UNKNOWN, LastSent, is_alike
from vendorbox.runtime.bridge.training.module_replicas import ModuleReplica
from vendorbox.runtime.bridge.training.replica import (
    COUNTERS,
    EVERYTHING,
    GRADIENTS,
    Replica,
    may_read_gradients,
)
from vendorbox.runtime.bridge.training.tensor_hooks import LeafHooks
from vendorbox.runtime.bridge.values import tensor_users, tensors

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.handles import Handle


def replica_for(peer: BasePeer, local: Any, handle: Handle | None) -> Replica:
    """A new replica of the kind that fits a tensor or a module."""
    return (TensorReplica if isinstance(local, torch.Tensor) else ModuleReplica)(peer, local, handle)


def empty_tensor(is_parameter: bool) -> Any:
    """A tensor or a parameter that awaits its original's values."""
    with tensors.lasting_tensors():
        tensor = torch.empty(0, device="cpu")
        return torch.nn.Parameter(tensor, requires_grad=False) if is_parameter else tensor


class TensorReplica(Replica):
    """Keeps a weight's values, its `requires_grad` and its gradient equal on both sides."""

    is_tensor = True

    def __init__(self, peer: BasePeer, local: Any, handle: Handle | None) -> None:
        super().__init__(peer, local, handle)
        self._data = LastSent()
        self._gradient = LastSent()
        self._requires_grad: bool | None = None
        self._hooks = LeafHooks()
        self._attributes = Attributes()
        # What the other process has records of. Holding them keeps new memory from taking their addresses.
        self._old_data: Any = None
        self._old_gradient: Any = None

    def is_unused(self) -> bool:
        """Whether nothing holds the tensor or its storage, as an entry of a `state_dict` does."""
        if not super().is_unused():
            return False
        return self.local.is_sparse or tensor_users.storage_users(self.local) <= self._holds_its_memory()

    def _holds_its_memory(self) -> bool:
        return self._old_data is not None and not _has_moved(self.local, self._old_data)

    def forget(self) -> None:
        self._attributes.forget()
        self._data.counters = self._gradient.counters = UNKNOWN
        self._requires_grad = None

    def change(self, depth: int) -> tuple[Any, ...] | None:
        tensor = self.local
        change: dict[str, Any] = {}
        if self.peer.is_forked and tensor.is_cuda:
            return None  # CUDA does not survive a fork
        if self._data.differs(tensor, depth > COUNTERS):
            before = self._data.counters
            if before is UNKNOWN and self.handle is None:
                change["memory"] = self.peer.twin_in_place_of(tensor)
            change["data"] = ByValue(self._data.note(tensor))
            change["counts"] = before is not UNKNOWN and before[0] != self._data.counters[0]
            change["has_moved"] = self._old_data is not None and _has_moved(tensor, self._old_data)
            self._old_data = tensor.data
        if tensor.__dict__ or self._attributes.sent:
            attributes = self._attributes.change(tensors.attributes_of(tensor))
            if attributes is not None:
                change["attributes"] = attributes
        is_leaf = tensor.is_leaf
        if (is_leaf and tensor.requires_grad) != self._requires_grad:
            change["requires_grad"] = self._requires_grad = is_leaf and tensor.requires_grad
        if is_leaf and self._hooks.differ(tensor):
            change["hooks"] = self._hooks.change(tensor)
        if is_leaf and self._looks_at_gradient(depth):
            gradient = tensor.grad
            if self._gradient.differs(gradient, depth > COUNTERS):
                values = self._gradient.note(gradient)
                change["grad"] = None if values is None else ByValue(values)
                change["is_new"] = (
                    gradient is None or self._old_gradient is None or _has_moved(gradient, self._old_gradient)
                )
                self._old_gradient = None if gradient is None else gradient.data
        return tuple(change.items()) or None

    def _looks_at_gradient(self, depth: int) -> bool:
        # The lab's gradients would only be ballast, unless the box has come to use them.
        if depth < GRADIENTS and self.peer.is_lab and self._gradient.counters is None:
            return False
        return depth == EVERYTHING or may_read_gradients(self.trainer)

    def apply(self, parts: tuple[Any, ...]) -> None:
        change = dict(parts)
        tensor = self.local
        with tensors.lasting_tensors(), torch.no_grad():
            twin = change.get("memory")
            if twin is not None and not self.is_filled and is_alike(twin.local, change["data"]):
                tensor.data = twin.local.data
                self.peer.dissolve(twin)
            if "data" in change:
                self._take_data(change["data"], change["counts"], change["has_moved"])
            self._attributes.apply(vars(tensor), change.get("attributes"))
            if "requires_grad" in change and tensor.is_leaf:
                tensor.requires_grad = self._requires_grad = change["requires_grad"]
            if "hooks" in change:
                self._hooks.apply(tensor, change["hooks"])
            if "grad" in change:
                self._take_gradient(change["grad"], change["is_new"])

    def _take_gradient(self, values: Any, is_new: bool) -> None:
        tensor = self.local
        values = None if values is None else values.to(tensor.device)
        if not is_new and tensor.grad is not None and is_alike(tensor.grad, values):
            tensor.grad.copy_(values)
        else:
            tensor.grad = None if values is None else values.clone()
        self._gradient.note(tensor.grad)
        self._old_gradient = None if values is None else tensor.grad.data

    def _take_data(self, values: Any, counts: bool, has_moved: bool) -> None:
        tensor = self.local
        if self.peer.is_cpu_only and self.is_filled:
            values = values.to(tensor.device)
        fits = is_alike(tensor, values) and (tensor.stride() == values.stride() or not tensors.is_dense(tensor))
        if fits and not has_moved:  # `weight.data = other` leaves the views of the old memory alone
            # If it moves the version here too, a backward that needs the old values raises as it should.
            (tensor if counts else tensor.data).copy_(values)
        else:
            tensor.data = values.clone() if values.is_sparse else tensors.same_layout(values)
            if tensor.is_leaf and tensor.grad is not None and not is_alike(tensor.grad, values):
                tensor.grad = None
                self._gradient.note(None)
        self._data.note(tensor)
        self._old_data = tensor.data


def _has_moved(tensor: Any, before: Any) -> bool:
    return bool(tensor.is_sparse or before.is_sparse or tensor.data_ptr() != before.data_ptr())
