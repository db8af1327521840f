"""Finds the tensors, arrays and numbers in whatever a model or a script returns."""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Mapping, Set, ValuesView
from types import FunctionType, ModuleType
from typing import Any, Iterator

_DEEPEST = 8


def leaves(
    value: Any, path: str = "output", _above: tuple[int, ...] = (), *, everywhere: bool = False
) -> Iterator[tuple[str, Any]]:
    """Yields each tensor, array and number in a value, with the expression that reaches it.

    With `everywhere` it also looks into sets, queues and tables, which fingerprints leave out.
    """
    if isinstance(value, (int, float)) or (hasattr(value, "dtype") and hasattr(value, "tolist")):
        yield path, value
    elif id(value) not in _above and len(_above) < _DEEPEST:
        for step, part in _parts(_as_list(value) if everywhere else value):
            yield from leaves(part, path + step, (*_above, id(value)), everywhere=everywhere)


def _as_list(value: Any) -> Any:
    if isinstance(value, (Set, ValuesView, deque)):
        return list(value)
    return list(value.to_numpy()) if hasattr(type(value), "to_numpy") else value


def _parts(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, Mapping):
        return [(f"[{key!r}]", part) for key, part in value.items()]
    if isinstance(value, (list, tuple)):
        return [(f"[{index}]", part) for index, part in enumerate(value)]
    if isinstance(value, (type, ModuleType, FunctionType, getattr(sys.modules.get("torch.nn"), "Module", type))):
        return []
    names = [*getattr(value, "__dict__", ()), *getattr(value, "__dataclass_fields__", ())]
    return [(f".{name}", getattr(value, name, None)) for name in dict.fromkeys(names)]
