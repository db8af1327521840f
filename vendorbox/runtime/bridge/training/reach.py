"""Whether an index, a step of an iterator or a property may use weights. Only then is it worth comparing them."""

from __future__ import annotations

import collections
import gc
import itertools
import types
from typing import Any, Container, Iterable

from vendorbox.runtime.bridge.proxies import Proxy

_MOST_OBJECTS = 200
_MOST_ITEMS = 16  # of one list: the rest are taken to be alike
_MOST_ENTRIES = 200  # of one dictionary
_DEAD_ENDS = (
    str,
    bytes,
    int,
    float,
    type(None),
    type,
    types.ModuleType,
    types.CodeType,
    types.BuiltinFunctionType,
    Proxy,
)
_HOLDERS = (dict, list, tuple, set, collections.deque)


def may_use(weights: Container[int], operation: str, target: Any, name: str) -> bool:
    """Whether the operation runs code that can find one of the weights or modules, which are given by their ids."""
    code = _code_run_by(operation, target, name)
    if code is None:
        return False
    waiting = collections.deque((target, code))
    seen: set[int] = set()
    while waiting and len(seen) < _MOST_OBJECTS:
        found = waiting.popleft()
        if id(found) not in seen:
            seen.add(id(found))
            near = [each for each in _held_by(found) if not issubclass(type(each), _DEAD_ENDS)]
            if id(found) in weights or any(id(each) in weights for each in near):
                return True
            waiting += near
    return False


def _code_run_by(operation: str, target: Any, name: str) -> Any:
    found = _on_class(target, name)
    if operation != "special":
        if isinstance(found, property):
            found = found.fget if operation == "getattr" else found.fset
        elif operation == "getattr" and type(found).__name__ == "cached_property":
            found = found.func
        else:
            is_plain = found is not None or name in getattr(target, "__dict__", ())
            found = _on_class(target, f"__{operation}__") if operation == "setattr" or not is_plain else None
        if not isinstance(found, types.FunctionType):
            return None
    is_of_a_container = getattr(found, "__objclass__", None) in (*_HOLDERS, object, type, types.FunctionType)
    return None if is_of_a_container or str(getattr(found, "__module__", "")).startswith("torch.nn.") else found


def _on_class(target: Any, name: str) -> Any:
    return next((vars(base)[name] for base in type(target).__mro__ if name in vars(base)), None)


def _held_by(value: Any) -> Iterable[Any]:
    cls = type(value)
    if cls is types.FunctionType:
        return [*(value.__closure__ or ()), *map(value.__globals__.get, value.__code__.co_names)]
    if cls is types.GeneratorType:
        frame = value.gi_frame
        if frame is None:
            return ()
        return [value.gi_yieldfrom, *frame.f_locals.values(), *map(frame.f_globals.get, frame.f_code.co_names)]
    if issubclass(cls, dict):
        return list(itertools.islice(dict.values(value), _MOST_ENTRIES))
    holder: Any = next((each for each in _HOLDERS if issubclass(cls, each)), None)
    return gc.get_referents(value) if holder is None else list(itertools.islice(holder.__iter__(value), _MOST_ITEMS))
