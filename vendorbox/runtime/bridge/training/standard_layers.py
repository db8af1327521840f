"""The stand-in for one of torch's own layers is of the same class, so that `type(layer) is nn.Linear` holds.

Such a class cannot pass attributes on. So the two layers mirror their attributes, and the stand-in has entries of its
own that hide the methods which must run where the original is.
"""

from __future__ import annotations

import collections.abc
import functools
import os
import sys
import types
import weakref
from typing import TYPE_CHECKING, Any, Iterator

import torch

from vendorbox.runtime.bridge import proxies
from vendorbox.runtime.bridge.proxies import HANDLE, Remote
from vendorbox.runtime.bridge.training import module_calls
from vendorbox.runtime.bridge.training.module_calls import HOOK_REGISTRATIONS, HOOK_TABLES, LOADING, SAVING

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.handles import Handle

_OWN = "_vendorbox_own"
_TORCH = os.path.dirname(torch.__file__) + os.sep
# What these keep to themselves differs between releases.
_UNFIT = ("Module", "DataParallel", "ParameterList", "ParameterDict", "Container")
_NOT_MIRRORED = frozenset(
    {*vars(torch.nn.Module()), HANDLE, _OWN, "_compiled_call_impl", "_flat_weights", "_flat_weights_names"}
    | {"_flat_weight_refs", "_data_ptrs", "_param_buf_size"}
)
_CALLS_BY_INSTANCE = hasattr(torch.nn.Module, "_wrapped_call_impl")
_CONTAINERS = (torch.nn.Sequential, torch.nn.ModuleList, torch.nn.ModuleDict)


def is_standard(cls: type) -> bool:
    """Whether the class is one of `torch.nn`, and can be its own stand-in."""
    name = cls.__name__
    return getattr(torch.nn, name, None) is cls and name not in _UNFIT and not name.startswith("Lazy")


def is_stand_in(module: Any) -> bool:
    """Whether `make` has made the module."""
    return _OWN in vars(module)


def _has_own_forward(cls: Any) -> bool:
    code = getattr(cls.forward, "__code__", None)
    return code is not None and code.co_filename.startswith(_TORCH) and is_standard(cls)


def runs_torch_alone(module: Any) -> bool:
    """Whether a call of an original runs no code but torch's, apart from its children's."""
    scope = vars(module)
    return _has_own_forward(type(module)) and "forward" not in scope and not any(map(scope.get, HOOK_TABLES))


class _Link:
    """Leads from a stand-in's entries to its original, and must not keep the stand-in alive."""

    def __init__(self, layer: Any, handle: Handle) -> None:
        self.layer = weakref.ref(layer)
        self._handle = handle

    @property
    def _vendorbox_handle(self) -> Handle:
        return self._handle

    def target(self) -> Any:
        layer = self.layer()
        return self._handle if layer is None else layer

    def method(self, name: str, *arguments: Any, **options: Any) -> Any:
        """Runs a method of the original's class, whatever has been put in its place on the instance."""
        return self._handle.peer.request("class_method", (self.target(), name, arguments, tuple(options.items())))

    def forward(self, *arguments: Any, **options: Any) -> Any:
        layer = self.layer()
        if not _CALLS_BY_INSTANCE and sys._getframe(1).f_globals is vars(torch.nn.modules.module):
            return module_calls.call(layer, *arguments, **options)  # old torch has no other way into `__call__`
        if layer is not None and not _has_own_forward(type(layer)):
            return type(layer).forward(layer, *arguments, **options)
        return self.method("forward", *arguments, **options)

    def bound(self, function: Any) -> Any:
        return lambda *arguments, **options: function(self.layer(), *arguments, **options)


class _RemoteTable(collections.abc.MutableMapping):  # type: ignore[type-arg]
    """The original's table of hooks, which some programs read or clear."""

    def __init__(self, handle: Handle, name: str) -> None:
        self._read = functools.partial(handle.peer.request, "getattr", (handle, name))

    def __getitem__(self, key: int) -> Any:
        return self._read()[key]

    def __setitem__(self, key: int, hook: Any) -> None:
        self._read()[key] = hook

    def __delitem__(self, key: int) -> None:
        del self._read()[key]

    def __iter__(self) -> Iterator[int]:
        return iter(list(self._read()))

    def __len__(self) -> int:
        return len(self._read())


def make(handle: Handle, name: str, overridden: frozenset[str], version: int) -> Any:
    """A new stand-in, as yet with no weights or attributes. None if this torch has no such class."""
    cls: Any = getattr(torch.nn, name, None)
    if not isinstance(cls, type) or not is_standard(cls):
        return None
    layer: Any = object.__new__(cls)
    torch.nn.Module.__init__(layer)
    link = _Link(layer, handle)
    methods = set() if cls in _CONTAINERS else {each for each in overridden if _is_method(cls, each)}
    own: dict[str, Any] = {each: functools.partial(link.method, each) for each in (*methods, *HOOK_REGISTRATIONS)}
    own.update({each: link.bound(function) for each, function in _RUN_HERE.items()})
    own.update({each: link.bound(function) for each, function in _IF_OVERRIDDEN.items() if each in overridden})
    own.update(forward=link.forward, _version=version)
    if _CALLS_BY_INSTANCE:
        own.update({table: _RemoteTable(handle, table) for table in HOOK_TABLES if table in vars(layer)})
        own["_call_impl"] = link.bound(module_calls.call)
    vars(layer).update(own, **{HANDLE: handle, _OWN: own})
    return layer


def _is_method(cls: type, name: str) -> bool:
    return isinstance(getattr(cls, name, None), types.FunctionType)


def _shallow_copy_or_pickle(layer: Any, protocol: int) -> Any:
    if sys._getframe(2).f_globals.get("__name__") == "copy":
        return Remote.__copy__, (layer,)
    return Remote.__reduce_ex__(layer, protocol)


def _refuse_replication(layer: Any) -> None:
    raise proxies.refusal(layer, "be replicated by DataParallel", "use DistributedDataParallel")


_RUN_HERE: dict[str, Any] = {
    "_apply": torch.nn.Module._apply,  # a recurrent layer's own needs what it has not been told
    "_save_to_state_dict": module_calls.save_here,
    "_replicate_for_data_parallel": _refuse_replication,
    "__deepcopy__": module_calls.deep_copy,
    "__reduce_ex__": _shallow_copy_or_pickle,
}
_IF_OVERRIDDEN: dict[str, Any] = {SAVING: module_calls.save_there, LOADING: module_calls.load_there}


def attributes_of(module: Any) -> dict[str, Any]:
    """The attributes that a standard layer and its stand-in share."""
    scope = vars(module)
    own = scope.get(_OWN)
    if own is None:
        return {name: value for name, value in scope.items() if name not in _NOT_MIRRORED}
    found = {
        name: value
        for name, value in scope.items()
        if (value is not own[name] if name in own else name not in _NOT_MIRRORED)
    }
    if "forward" not in found and not _has_own_forward(type(module)):
        # Its class has been patched or exchanged here, so the original must call it here.
        if not isinstance(own.get("patched"), types.MethodType):
            own["patched"] = types.MethodType(_forward_of_class, module)
        found["forward"] = own["patched"]
    else:
        own.pop("patched", None)
    return found


def _forward_of_class(layer: Any, *arguments: Any, **options: Any) -> Any:
    return type(layer).forward(layer, *arguments, **options)


def restore_own(module: Any) -> None:
    """Gives a stand-in back those of its own entries that have been deleted, or that now lead to the original's."""
    scope = vars(module)
    for name, value in scope.get(_OWN, {}).items():
        if name != "patched" and (name not in scope or name in HOOK_TABLES):
            scope[name] = value
