"""What every stand-in for a module asks of its original: a call, a method, saving, loading and copying."""

from __future__ import annotations

import sys
from typing import Any

import torch

from vendorbox.runtime.bridge import proxies
from vendorbox.runtime.bridge.values import tensors

SAVING = "state_dict"
LOADING = "_load_from_state_dict"
# A hook on a stand-in would never fire while its parent runs in the other process.
HOOK_REGISTRATIONS = (
    "register_forward_hook",
    "register_forward_pre_hook",
    "register_backward_hook",
    "register_full_backward_hook",
    "register_full_backward_pre_hook",
)
HOOK_TABLES = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")
_GLOBAL_TABLES = tuple(f"_global{table}" for table in HOOK_TABLES)


def call(*arguments: Any, **options: Any) -> Any:
    """Calls the original of the first argument, with its hooks."""
    # `torch.compile` must not trace the bridge. Importing it only to say so would take seconds.
    return (_call_uncompiled if "torch._dynamo" in sys.modules else _call)(arguments, options)


def _call(arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    module = arguments[0]
    tensors.require_untraced()
    if any(map(vars(torch.nn.modules.module).get, _GLOBAL_TABLES)):
        hint = "register the hook on each layer, in a loop over `modules()`"
        raise proxies.refusal(module, "be called while a hook on all modules is registered here", hint)
    return proxies.handle_of(module).peer.request("call", (module, tuple(options.items()), *arguments[1:]))


_call_uncompiled = torch._disable_dynamo(_call) if hasattr(torch, "_disable_dynamo") else _call


def method(module: Any, name: str, *arguments: Any, **options: Any) -> Any:
    """Calls a method of the original."""
    return proxies.handle_of(module).peer.request("method", (module, name, arguments, tuple(options.items())))


def deep_copy(module: Any, memo: dict[int, Any]) -> Any:
    """A stand-in for a deep copy of the original."""
    copy = proxies.Remote.__deepcopy__(module, memo)
    weights = torch.nn.Module.parameters
    for old, new in zip(weights(module), weights(copy)):
        memo.setdefault(id(old), new)  # for an optimizer that is copied along
    return copy


def save_here(module: Any, *arguments: Any) -> None:
    """Puts the stand-in's own weights into a `state_dict`."""
    proxies.handle_of(module).peer.catch_up()
    torch.nn.Module._save_to_state_dict(module, *arguments)


def save_there(module: Any, destination: Any = None, prefix: str = "", keep_vars: bool = False) -> Any:
    """`state_dict`, for an original that has its own way of saving."""
    state = method(module, SAVING, prefix=prefix, keep_vars=keep_vars)
    if destination is None:
        return state
    destination.update(state)
    getattr(destination, "_metadata", {}).update(getattr(state, "_metadata", {}))
    return destination


def load_there(
    module: Any, state: dict[str, Any], prefix: str, metadata: Any, strict: bool, *faults: list[str]
) -> None:
    """`_load_from_state_dict`, for an original that has its own way of loading."""
    own = {name: value for name, value in state.items() if name.startswith(prefix)}
    after, *found = proxies.handle_of(module).peer.request("load_weights", (module, own, prefix, metadata, strict))
    for name in own.keys() - after.keys():
        del state[name]
    state.update(after)  # it may have renamed entries for its children
    for known, more in zip(faults, found):
        known.extend(more)
