"""What a name holds when the statement that would have bound it has failed."""

from __future__ import annotations

import re
from types import FunctionType
from typing import Any, Iterator

import torch

from vendorbox.runtime.checks.finding.descriptions import PLACEHOLDER


class Unknown(int):
    """Takes any use. It is a small number, since the sizes of missing data are what a model is most often given."""

    _label = ""

    @classmethod
    def named(cls, label: str) -> Unknown:
        """An unknown value that the code knows by this name."""
        unknown = cls(PLACEHOLDER)
        unknown._label = label
        return unknown

    def __getattr__(self, name: str) -> Unknown:
        if name.startswith("__"):
            raise AttributeError(name)
        return Unknown.named(name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_decorating = len(args) == 1 and not kwargs and isinstance(args[0], (FunctionType, type))
        return args[0] if is_decorating or (args and self._label == "tqdm") else Unknown.named(self._label)

    def __getitem__(self, key: object) -> Unknown:
        return Unknown.named(self._label)

    def __setitem__(self, key: object, value: object) -> None:
        pass

    def __len__(self) -> int:
        return PLACEHOLDER

    def __iter__(self) -> Iterator[Unknown]:
        return iter([self, self])

    def __bool__(self) -> bool:
        return False

    def __enter__(self) -> Unknown:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __instancecheck__(self, value: object) -> bool:
        return False

    def __deepcopy__(self, memo: object) -> Unknown:
        return self

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        """As a base class from a library that is missing, it is a module if its name sounds like one."""
        is_module = re.search(r"Module$|Model|MessagePassing", self._label)
        body = {"__init__": _initialise_module} if is_module else {}
        return (type(self._label, (torch.nn.Module,) if is_module else (), body),)

    def keys(self) -> list[str]:
        """No keys, so that `**unknown` passes nothing."""
        return []


def _initialise_module(module: Any, *_: object, **__: object) -> None:
    torch.nn.Module.__init__(module)
