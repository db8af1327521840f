"""The `nn.Module` that stands for one in the other process. It has real weights, so torch's own methods work."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import torch

from vendorbox.runtime.bridge import proxies
from vendorbox.runtime.bridge.proxies import HANDLE, Remote
from vendorbox.runtime.bridge.training import module_calls, standard_layers
from vendorbox.runtime.bridge.training.module_calls import HOOK_REGISTRATIONS, HOOK_TABLES, LOADING, SAVING

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.handles import Handle

_ALWAYS_REMOTE = ("train", *HOOK_REGISTRATIONS)
_ALWAYS_LOCAL = frozenset({"training", "dump_patches", "call_super_init", "get_extra_state", "set_extra_state"})
_OF_EVERY_PROXY = frozenset({*vars(torch.nn.Module()), HANDLE}) - frozenset(HOOK_TABLES)
_SAVING_HOOKS = ("_state_dict_hooks", "_state_dict_pre_hooks")


def describe(module: Any) -> tuple[Any, ...]:
    """What the other process needs to make a proxy of a module: its name, and what it overrides."""
    cls = type(module)
    scopes = [vars(module), *(vars(base) for base in cls.__mro__ if base is not torch.nn.Module)]
    own = {name for scope in scopes for name in scope if not name.startswith("_") or name == LOADING}
    if _overrides(cls, "get_extra_state") or any(vars(module).get(hooks) for hooks in _SAVING_HOOKS):
        own.update((SAVING, LOADING))
    if vars(module).get("_load_state_dict_pre_hooks"):
        own.add(LOADING)
    torch_base = next(base.__name__ for base in cls.__mro__ if getattr(torch.nn, base.__name__, None) is base)
    return (
        cls.__name__,
        proxies.abilities_of(cls),
        frozenset(own),
        torch_base,
        cls._version,
        standard_layers.is_standard(cls),
    )


def _overrides(cls: type, name: str) -> bool:
    return getattr(cls, name, None) is not getattr(torch.nn.Module, name, None)


def make(handle: Handle, description: tuple[Any, ...]) -> Any:
    """A new stand-in for a module, as yet with no weights or children."""
    name, abilities, own, torch_base, version, is_standard = description
    layer = standard_layers.make(handle, name, own - _ALWAYS_LOCAL, version) if is_standard else None
    if layer is not None:
        return layer
    overridden = frozenset(each for each in own if hasattr(torch.nn.Module, each)) - _ALWAYS_LOCAL
    proxy = _proxy_class(name, abilities, overridden, torch_base, version)()
    for table in HOOK_TABLES:
        vars(proxy).pop(table, None)
    vars(proxy)[HANDLE] = handle
    return proxy


def take_strays(proxy: Any) -> tuple[tuple[str, Any], ...]:
    """Takes out what has been written straight into a proxy's `__dict__`, which belongs in the original's."""
    scope = vars(proxy)
    names = [name for name in scope.keys() - _OF_EVERY_PROXY if name == "forward" or not hasattr(torch.nn.Module, name)]
    return tuple((name, scope.pop(name)) for name in names)


class ModuleProxy(Remote, torch.nn.Module):  # type: ignore[misc]
    """Keeps a module's parameters, buffers and children here, and asks the original for all else."""

    __call__ = module_calls.call
    forward = proxies.RemoteAttribute("forward")

    def __getattr__(self, name: str) -> Any:
        try:
            return torch.nn.Module.__getattr__(self, name)
        except AttributeError:
            if HANDLE not in vars(self):
                raise
        return Remote.__getattr__(self, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "__class__":
            raise proxies.refusal(self, "be given another class", "replace its methods on the instance")
        if self._is_kept_here(name) or isinstance(value, (torch.nn.Parameter, torch.nn.Module)):
            torch.nn.Module.__setattr__(self, name, value)
            if self._is_method(name):
                Remote.__setattr__(self, name, value)
        else:
            Remote.__setattr__(self, name, value)

    def __delattr__(self, name: str) -> None:
        if self._is_kept_here(name):
            torch.nn.Module.__delattr__(self, name)
            if self._is_method(name):
                Remote.__delattr__(self, name)
        else:
            Remote.__delattr__(self, name)

    def _is_method(self, name: str) -> bool:
        """Whether the name is that of a method which each process runs for itself, so that both must replace it."""
        return HANDLE in vars(self) and name not in _ALWAYS_LOCAL and callable(getattr(torch.nn.Module, name, None))

    def _is_kept_here(self, name: str) -> bool:
        scope = vars(self)
        if HANDLE not in scope or name in scope:
            return True
        if name == "forward":
            return False
        if hasattr(torch.nn.Module, name):
            return not isinstance(vars(type(self)).get(name), proxies.RemoteAttribute)
        return any(name in scope[table] for table in ("_parameters", "_buffers", "_modules"))

    __deepcopy__ = module_calls.deep_copy
    _save_to_state_dict = module_calls.save_here

    def _replicate_for_data_parallel(self) -> Any:
        raise proxies.refusal(self, "be replicated by DataParallel", "use DistributedDataParallel")


@functools.lru_cache(maxsize=None)
def _proxy_class(name: str, abilities: int, overridden: frozenset[str], torch_base: str, version: int) -> Any:
    members = proxies.special_methods(abilities)
    members.pop("__call__", None)
    special = {SAVING: module_calls.save_there, LOADING: module_calls.load_there}
    members.update({each: special.get(each) or proxies.RemoteAttribute(each) for each in overridden})
    members.update({each: proxies.RemoteAttribute(each) for each in _ALWAYS_REMOTE})
    # `isinstance(layer, nn.Conv2d)` falls back on `__class__`, so an initialiser of the lab's finds its layers.
    looks_like = proxies.StandInClass(name, (getattr(torch.nn, torch_base, torch.nn.Module),), {})
    members.update(_version=version, __class__=property(lambda self: looks_like))
    return proxies.StandInClass(name, (ModuleProxy,), members)
