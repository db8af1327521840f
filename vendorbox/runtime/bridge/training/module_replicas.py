"""The replica of a module: how it notices a change, and takes one."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch

from vendorbox.runtime.bridge.training import module_proxies, standard_layers
from vendorbox.runtime.bridge.training.attributes import Attributes, Change
from vendorbox.runtime.bridge.training.last_sent import UNKNOWN
from vendorbox.runtime.bridge.training.module_calls import HOOK_TABLES
from vendorbox.runtime.bridge.training.replica import (
    GRADIENTS,
    ByReplica,
    Replica,
)

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.base_peer import BasePeer
    from vendorbox.runtime.bridge.handles import Handle

_TABLES = ("_parameters", "_buffers", "_modules")
_KEPT = True  # in the place of an entry that the other process has already


class ModuleReplica(Replica):
    """Keeps a module's mode equal on both sides, and which parameters, buffers and children it has.

    A standard layer's other attributes too.
    """

    _layout: Any = UNKNOWN
    _seen: list[Any] | None = None
    _runs_torch_alone = False

    def __init__(self, peer: BasePeer, local: Any, handle: Handle | None) -> None:
        super().__init__(peer, local, handle)
        self._is_standard = standard_layers.is_standard(type(local))
        self._attributes = Attributes()

    def forget(self) -> None:
        self._layout = UNKNOWN
        if self.handle is None:
            self._attributes.forget()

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
        entries = [(name, id(each), _is_computed(each)) for table in _TABLES for name, each in scope[table].items()]
        return [self.local.training, self._is_standard and self.handle is None and self.runs_torch_alone(), entries]

    def _changed_attributes(self) -> Change | None:
        if not self._is_standard:
            strays = module_proxies.take_strays(self.local) if self.handle is not None else ()
            return (strays, ()) if strays else None
        change = self._attributes.change(standard_layers.attributes_of(self.local))
        if change is not None:
            self._tidy_attributes()
        return change

    def _tidy_attributes(self) -> None:
        standard_layers.restore_own(self.local)
        for table in HOOK_TABLES:
            self._attributes.sent.pop(table, None)

    def _glance(self) -> list[Any]:
        """The ids and names of all that the module holds, taken without a step of Python for each."""
        module = self.local
        scope, cls = vars(module), type(module)
        found = [id(cls), id(cls.forward) if self._is_standard else 0, *scope, *map(id, scope.values())]
        for table in _TABLES:
            entries = scope[table]
            found += (*entries.keys(), *map(id, entries.values()))
        found += [each is None or each.is_leaf for each in scope["_buffers"].values()]
        if self.handle is None and self._is_standard:
            found += map(bool, map(scope.get, HOOK_TABLES))
        return found

    def change(self, depth: int) -> tuple[Any, ...] | None:
        if self._layout is not UNKNOWN and self._glance() == self._seen:
            return None
        change = self._change()
        self._seen = self._glance()
        return change

    def _change(self) -> tuple[Any, ...] | None:
        layout = self._current_layout()
        attributes = self._changed_attributes()
        if layout == self._layout and attributes is None:
            return None
        known = set() if self._layout is UNKNOWN else set(self._layout[2])
        self._layout = layout

        def crossing(name: str, entry: Any) -> Any:
            if _is_computed(entry):  # it keeps its graph, as a result does
                return _KEPT if (name, id(entry), True) in known else entry
            return None if entry is None else ByReplica(entry)

        scope = vars(self.local)
        tables = tuple(tuple((name, crossing(name, each)) for name, each in scope[table].items()) for table in _TABLES)
        return (*layout[:2], tables, frozenset(scope.get("_non_persistent_buffers_set", ())), attributes)

    def apply(self, change: tuple[Any, ...]) -> None:
        module = self.local
        training, self._runs_torch_alone, tables, not_saved, attributes = change
        if module.training != training:
            torch.nn.Module.__setattr__(module, "training", training)
        if self._is_standard:
            self._attributes.apply(vars(module), attributes)
            self._tidy_attributes()
        elif attributes is not None and self.handle is None:
            vars(module).update(attributes[0])
        for table, entries in zip(_TABLES, tables):
            self._take_entries(table, dict(entries))
        if hasattr(torch.nn.Module, "get_buffer") or "_non_persistent_buffers_set" in vars(module):
            vars(module)["_non_persistent_buffers_set"] = set(not_saved)
        self._layout, self._seen = self._current_layout(), None

    def _take_entries(self, table: str, entries: dict[str, Any]) -> None:
        present = vars(self.local)[table]
        before = dict(present.items())
        if list(before) != list(entries):
            present.clear()
        for name, sent in entries.items():
            old = before.get(name)
            entry = old if sent is _KEPT else sent
            if self.peer.is_cpu_only and table != "_modules" and old is not None and entry is not None:
                if _is_computed(entry):
                    entry = entry.to(old.device)
                elif entry.device != old.device:
                    entry.data = entry.data.to(old.device)
            if name not in present or old is not entry:
                vars(self.local).pop(name, None)
                present[name] = entry
                names = vars(self.local).get("_flat_weights_names", ())
                if name in names:  # a recurrent layer keeps a list of its own
                    self.local._flat_weights[names.index(name)] = entry


def _is_computed(entry: Any) -> bool:
    return issubclass(type(entry), torch.Tensor) and entry.grad_fn is not None
