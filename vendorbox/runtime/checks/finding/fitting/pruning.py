"""Finds which of a script's hundred options a model reads, so that its check names only those."""

from __future__ import annotations

import linecache
import os
import re
import sys
from argparse import Namespace
from typing import Any, Collection

import torch

from vendorbox.runtime.checks.kinds.model.making.values import AttrDict, Maker

_EVERYTHING = "*"


class WatchingMaker(Maker):
    """Makes tables that tell which of their keys are read."""

    def __init__(self, box: str, device: Any) -> None:
        super().__init__(box, device)
        self._read: dict[int, set[Any]] = {}  # by the id of a table's description

    def table(self, kind: type, values: dict[str, Any], described: Any) -> Any:
        """A table of a subclass of its own, since copies of it must report too."""
        read = self._read.setdefault(id(described), set())
        return _watched_namespace(read)(**values) if kind is Namespace else _watched_dict(kind, read)(values)

    def pruned(self, described: Any, spared: Collection[str] = ()) -> Any:
        """A description without the keys that were not read, unless they are `spared`."""
        if isinstance(described, list):
            return [self.pruned(each, spared) for each in described]
        if not isinstance(described, dict):
            return described
        read = self._read.get(id(described), {_EVERYTHING})
        kept = [key for key in described if key in read or key in spared or _EVERYTHING in read]
        return {key: self.pruned(described[key], spared) for key in kept}


def words_in_source_of(model: Any, pattern: str = r"\w+") -> set[str]:
    """Every word in the files that define a model's classes. An argument of any other name cannot matter to it."""
    kinds = {base for each in model.modules() for base in type(each).__mro__}
    files = {getattr(sys.modules.get(each.__module__), "__file__", None) for each in kinds}
    torchs = os.path.join(os.path.dirname(torch.__file__), "")
    lines = (line for file in files if file and not file.startswith(torchs) for line in linecache.getlines(file))
    return {word for line in lines for word in re.findall(pattern, line)}


def _watched_namespace(read: set[Any]) -> type:
    class Watched(Namespace):
        def __getattribute__(self, name: str) -> Any:
            read.add(_EVERYTHING if name == "__dict__" else name)
            return super().__getattribute__(name)

        def __deepcopy__(self, memo: Any) -> Any:
            return Watched(**object.__getattribute__(self, "__dict__"))

    return Watched


def _watched_dict(kind: type, read: set[Any]) -> type:
    def reading(name: str, is_keyed: bool) -> Any:
        def method(self: Any, *args: Any) -> Any:
            read.add(args[0] if is_keyed else _EVERYTHING)
            return getattr(dict, name)(self, *args)

        return method

    methods: dict[str, Any] = {
        name: reading(name, True) for name in ("__getitem__", "__contains__", "get", "pop", "setdefault")
    }
    methods.update(
        {name: reading(name, False) for name in ("__iter__", "__len__", "items", "keys", "values", "__eq__")}
    )
    methods["copy"] = lambda self: type(self)(dict.items(self))
    return type(kind.__name__, (AttrDict if kind is AttrDict else dict,), methods)
