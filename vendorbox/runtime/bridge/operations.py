"""What one process can ask of the other."""

from __future__ import annotations

import copy
from typing import Any, Callable

from vendorbox.runtime.bridge.training.replica import COUNTERS, EVERYTHING, GRADIENTS, VALUES


def _special(target: object, name: str, *arguments: Any) -> Any:
    method = next(vars(base)[name] for base in type(target).__mro__ if name in vars(base))
    if method is None:
        raise TypeError(f"{type(target).__name__!r} object does not support {name}")
    if name == "__exit__" and arguments[1] is not None:
        arguments = (*arguments[:2], arguments[1].__traceback__)
    return (method.__get__(target, type(target)) if hasattr(method, "__get__") else method)(*arguments)


def _class_method(target: object, name: str, arguments: tuple[Any, ...], options: tuple[Any, ...]) -> Any:
    return getattr(type(target), name)(target, *arguments, **dict(options))


def _as_array(target: object, dtype: Any) -> Any:
    import numpy

    return numpy.asarray(target, dtype)


def _load_weights(module: Any, state: dict[str, Any], prefix: str, metadata: Any, strict: bool) -> tuple[Any, ...]:
    faults: tuple[list[str], ...] = ([], [], [])
    module._load_from_state_dict(state, prefix, metadata, strict, *faults)
    return (state, *faults)


def _accumulate(tensor: Any, gradient: Any) -> None:
    from vendorbox.runtime.bridge.training.arguments import accumulate

    accumulate(tensor, gradient)


COMMON: dict[str, Callable[..., Any]] = {
    "call": lambda function, options, *arguments: function(*arguments, **dict(options or ())),
    "method": lambda target, name, arguments, options: getattr(target, name)(*arguments, **dict(options)),
    "class_method": _class_method,
    "special": _special,
    "getattr": getattr,
    "setattr": setattr,
    "delattr": delattr,
    "dir": dir,
    "repr": repr,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "asarray": _as_array,
    "load_weights": _load_weights,
    "backward": lambda graph, *arguments: graph.backward(*arguments),
    "backward_in_place": lambda graph, *arguments: graph.backward(*arguments),
    "accumulate_own": lambda graph: graph.accumulate_own(),
    "accumulate": _accumulate,
    "nothing": lambda: None,
}

# How closely the replicas are looked at around each. Those that move replicas and twins themselves look at none.
_DEPTHS = {
    **dict.fromkeys(("call", "method", "class_method", "nothing"), GRADIENTS),
    **dict.fromkeys(("backward_in_place", "accumulate", "accumulate_own"), EVERYTHING),
    **dict.fromkeys(("backward", "deepcopy", "pickle", "load_weights"), VALUES),
    **dict.fromkeys(("fetch", "update", "edit", "tidy", "start_over"), None),
}
ON_ONE_MODULE = ("call", "method", "class_method", "load_weights")  # if their first argument is one
# These do what the program has asked for. The modes that they leave behind hold for the caller.
COMPUTING = frozenset({"call", "method", "class_method", "special"})
# What these carry is the program's own, so that which can be edited gets a twin.
LINKING = COMPUTING | {"getattr", "setattr", "asarray", "edit", "fetch", "update"}
# Their tensors keep their graphs, as the results of a call do.
SENDING_CHANGES = frozenset({"edit", "update"})
# These run the program's code only for some targets. The second argument is the name of what they ask for.
LIGHT = frozenset({"special", "getattr", "setattr"})


def depth_of(operation: str) -> int | None:
    """How closely to look for changes to the replicas around an operation, or None for not at all."""
    return _DEPTHS.get(operation, COUNTERS)
