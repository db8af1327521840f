"""The `nn.Module` that stands for one in the other process. It has real weights, so torch's own methods work."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import torch

from vendorbox.runtime.bridge import proxies
from vendorbox.runtime.bridge.proxies import HANDLE, Remote

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.handles import Handle

# A hook on a copy would never fire while its parent runs in the other process.
_ALWAYS_REMOTE = (
    "train",
    "register_forward_hook",
    "register_forward_pre_hook",
    "register_backward_hook",
    "register_full_backward_hook",
    "register_full_backward_pre_hook",
)
_ALWAYS_LOCAL = frozenset(
    {"forward", "training", "dump_patches", "call_super_init", "get_extra_state", "set_extra_state"}
)
_SAVING = "state_dict"
_LOADING = "_load_from_state_dict"
_SAVING_HOOKS = ("_state_dict_hooks", "_state_dict_pre_hooks")


def describe(module: Any) -> tuple[Any, ...]:
    """What the other process needs to make a proxy of a module: its name, and what it overrides."""
    cls = type(module)
    scopes = [vars(module), *(vars(base) for base in cls.__mro__ if base is not torch.nn.Module)]
    own = {name for scope in scopes for name in scope if not name.startswith("_") or name == _LOADING}
    if _overrides(cls, "get_extra_state") or any(vars(module).get(hooks) for hooks in _SAVING_HOOKS):
        own.update((_SAVING, _LOADING))
    if vars(module).get("_load_state_dict_pre_hooks"):
        own.add(_LOADING)
    torch_base = next(base.__name__ for base in cls.__mro__ if getattr(torch.nn, base.__name__, None) is base)
    return cls.__name__, proxies.abilities_of(cls), own, torch_base, cls._version


def _overrides(cls: type, name: str) -> bool:
    return getattr(cls, name, None) is not getattr(torch.nn.Module, name, None)


def make(handle: Handle, description: tuple[Any, ...]) -> Any:
    """A new proxy of a module, as yet with no weights or children."""
    name, abilities, own, torch_base, version = description
    overridden = frozenset(each for each in own if hasattr(torch.nn.Module, each)) - _ALWAYS_LOCAL
    proxy = _proxy_class(name, abilities, overridden, torch_base, version)()
    vars(proxy)[HANDLE] = handle
    return proxy


class ModuleProxy(Remote, torch.nn.Module):  # type: ignore[misc]
    """Keeps a module's parameters, buffers and children here, and asks the original for all else."""

    def forward(self, *arguments: Any, **options: Any) -> Any:
        return proxies.handle_of(self).peer.request("call", (self, options, *arguments))

    def __getattr__(self, name: str) -> Any:
        try:
            return torch.nn.Module.__getattr__(self, name)
        except AttributeError:
            if HANDLE not in vars(self):
                raise
        return Remote.__getattr__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self._is_kept_here(name) or isinstance(value, (torch.nn.Parameter, torch.nn.Module)):
            torch.nn.Module.__setattr__(self, name, value)
        else:
            Remote.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        if self._is_kept_here(name):
            torch.nn.Module.__delattr__(self, name)
        else:
            Remote.__delattr__(self, name)

    def _is_kept_here(self, name: str) -> bool:
        scope = vars(self)
        if HANDLE not in scope or name in scope:
            return True
        if hasattr(torch.nn.Module, name):
            return not isinstance(vars(type(self)).get(name), proxies.RemoteAttribute)
        return any(name in scope[table] for table in ("_parameters", "_buffers", "_modules"))

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        copy = Remote.__deepcopy__(self, memo)
        weights = torch.nn.Module.parameters
        for old, new in zip(weights(self), weights(copy)):
            memo.setdefault(id(old), new)  # for an optimizer that is copied along
        return copy

    def _save_to_state_dict(self, *arguments: Any) -> None:
        proxies.handle_of(self).peer.catch_up()
        torch.nn.Module._save_to_state_dict(self, *arguments)

    def _replicate_for_data_parallel(self) -> Any:
        raise proxies.refusal(self, "be replicated by DataParallel", "use DistributedDataParallel")


def _save_there(self: Any, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
    state = _call_there(self, _SAVING, prefix=prefix, keep_vars=keep_vars)
    if destination is None:
        return state
    destination.update(state)
    getattr(destination, "_metadata", {}).update(getattr(state, "_metadata", {}))
    return destination


def _load_there(self: Any, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, *faults: list[str]) -> None:
    own = {name: value for name, value in state.items() if name.startswith(prefix)}
    after, *found = proxies.handle_of(self).peer.request("load_weights", (self, own, prefix, metadata, strict))
    for name in own.keys() - after.keys():
        del state[name]
    state.update(after)  # it may have renamed entries for its children
    for known, more in zip(faults, found):
        known.extend(more)


def _call_there(proxy: Any, name: str, *arguments: Any, **options: Any) -> Any:
    return proxies.handle_of(proxy).peer.request("method", (proxy, name, arguments, options))


def _remote_method(name: str) -> Any:
    return lambda self, *arguments, **options: _call_there(self, name, *arguments, **options)


@functools.lru_cache(maxsize=None)
def _proxy_class(name: str, abilities: int, overridden: frozenset[str], torch_base: str, version: int) -> Any:
    members = proxies.special_methods(abilities)
    members.pop("__call__", None)
    special = {_SAVING: _save_there, _LOADING: _load_there}
    members.update({each: special.get(each) or proxies.RemoteAttribute(each) for each in overridden})
    members.update({each: _remote_method(each) for each in _ALWAYS_REMOTE})
    # `isinstance(layer, nn.Conv2d)` falls back on `__class__`, so an initialiser of the lab's finds its layers.
    looks_like = type(name, (getattr(torch.nn, torch_base, torch.nn.Module),), {})
    return type(name, (ModuleProxy,), {**members, "_version": version, "__class__": property(lambda self: looks_like)})
