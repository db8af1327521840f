"""Replicas of tensors and modules: how each notices a change, and takes one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from vendorbox.runtime.bridge.handles import ByValue
from vendorbox.runtime.bridge.training import standard_layers
from vendorbox.runtime.bridge.training.last_sent import UNKNOWN, LastSent, is_alike
from vendorbox.runtime.bridge.training.module_calls import HOOK_TABLES
from vendorbox.runtime.bridge.training.replica import (
    COUNTERS,
    EVERYTHING,
    GRADIENTS,
    ByReplica,
    Replica,
    may_read_gradients,
)
from vendorbox.runtime.bridge.training.tensor_hooks import LeafHooks
from vendorbox.runtime.bridge.values import tensor_users, tensors

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.handles import Handle

_TABLES = ("_parameters", "_buffers", "_modules")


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

    def is_unused(self) -> bool:
        """Whether nothing holds the tensor or its storage, as an entry of a `state_dict` does."""
        if not super().is_unused():
            return False
        return self.local.is_sparse or not tensor_users.storage_users(self.local)

    def forget(self) -> None:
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
                self._take_data(change["data"], change["counts"])
            if "requires_grad" in change and tensor.is_leaf:
                tensor.requires_grad = self._requires_grad = change["requires_grad"]
            if "hooks" in change:
                self._hooks.apply(tensor, change["hooks"])
            if "grad" in change:
                self._take_gradient(change["grad"])

    def _take_gradient(self, values: Any) -> None:
        tensor = self.local
        values = None if values is None else values.to(tensor.device)
        if values is not None and tensor.grad is not None and is_alike(tensor.grad, values):
            tensor.grad.copy_(values)
        else:
            tensor.grad = None if values is None else values.clone()
        self._gradient.note(tensor.grad)

    def _take_data(self, values: Any, counts: bool) -> None:
        tensor = self.local
        if self.peer.is_cpu_only and self.is_filled:
            values = values.to(tensor.device)
        if is_alike(tensor, values) and (tensor.stride() == values.stride() or not tensors.is_dense(tensor)):
            # If it moves the version here too, a backward that needs the old values raises as it should.
            (tensor if counts else tensor.data).copy_(values)
        else:
            tensor.data = values.clone() if values.is_sparse else tensors.same_layout(values)
            if tensor.is_leaf and tensor.grad is not None and not is_alike(tensor.grad, values):
                tensor.grad = None
                self._gradient.note(None)
        self._data.note(tensor)


class ModuleReplica(Replica):
    """Keeps a module's mode equal on both sides, and which parameters, buffers and children it has.

    A standard layer's other attributes too.
    """

    _layout: Any = UNKNOWN
    _runs_torch_alone = False

    def __init__(self, peer: BasePeer, local: Any, handle: Handle | None) -> None:
        super().__init__(peer, local, handle)
        self._is_standard = standard_layers.is_standard(type(local))
        self._attributes: dict[str, Any] = {}

    def forget(self) -> None:
        self._layout = UNKNOWN
        if self.handle is None:
            self._attributes = dict.fromkeys(self._attributes, UNKNOWN)

    def weights(self, replicas: dict[int, Replica], depth: int) -> set[int] | None:
        """The ids of its parameters and buffers, unless a call may run other code than torch's."""
        close: set[int] = set()
        waiting = [self.local]
        while waiting:
            module = waiting.pop()
            replica = replicas.get(id(module))
            if depth >= GRADIENTS and not (isinstance(replica, ModuleReplica) and replica.runs_torch_alone()):
                return None
            scope = vars(module)
            close.update([id(each) for table in _TABLES[:2] for _, each in scope[table].items()])
            waiting += [each for _, each in scope["_modules"].items() if each is not None]
        return close

    def runs_torch_alone(self) -> bool:
        """Whether it is a standard layer with no hook, and no method that has been replaced."""
        if self.handle is None:
            return standard_layers.runs_torch_alone(self.local)
        return self._runs_torch_alone and "forward" not in standard_layers.attributes_of(self.local)

    def _current_layout(self) -> list[Any]:
        scope = vars(self.local)
        entries = [(name, id(each)) for table in _TABLES for name, each in scope[table].items()]
        return [self.local.training, self._is_standard and self.handle is None and self.runs_torch_alone(), entries]

    def _changed_attributes(self) -> tuple[tuple[Any, ...], tuple[str, ...]]:
        if not self._is_standard:
            return (), ()
        before, now = self._attributes, standard_layers.attributes_of(self.local)
        changed = tuple((name, value) for name, value in now.items() if before.get(name, UNKNOWN) is not value)
        deleted = tuple(before.keys() - now.keys())
        if changed or deleted:
            standard_layers.restore_own(self.local)
            self._attributes = standard_layers.attributes_of(self.local)
        return changed, deleted

    def change(self, depth: int) -> tuple[Any, ...] | None:
        layout = self._current_layout()
        changed, deleted = self._changed_attributes()
        if layout == self._layout and not changed and not deleted:
            return None
        self._layout = layout
        scope = vars(self.local)
        tables = tuple(
            tuple((name, None if each is None else ByReplica(each)) for name, each in scope[table].items())
            for table in _TABLES
        )
        return (*layout[:2], tables, frozenset(scope.get("_non_persistent_buffers_set", ())), changed, deleted)

    def apply(self, change: tuple[Any, ...]) -> None:
        module = self.local
        training, runs_torch_alone, tables, not_saved, changed, deleted = change
        if module.training != training:
            torch.nn.Module.__setattr__(module, "training", training)
        if self._is_standard:
            self._runs_torch_alone = runs_torch_alone
            for name in deleted:
                vars(module).pop(name, None)
            vars(module).update(changed)
        for table, entries in zip(_TABLES, tables):
            self._take_entries(table, dict(entries))
        if hasattr(torch.nn.Module, "get_buffer") or "_non_persistent_buffers_set" in vars(module):
            vars(module)["_non_persistent_buffers_set"] = set(not_saved)
        if self._is_standard:
            standard_layers.restore_own(module)
            self._attributes = {name: value for name, value in self._attributes.items() if name not in deleted}
            self._attributes.update(each for each in changed if each[0] not in HOOK_TABLES)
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
                if table == "_parameters" and name in vars(self.local).get("_flat_weights_names", ()):
                    setattr(self.local, name, entry)  # a recurrent layer keeps a list of its own
