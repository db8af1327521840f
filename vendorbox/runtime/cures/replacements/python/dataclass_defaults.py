"""`dataclass` as before Python 3.11, when it refused only a list, a dict or a set as a default.

A `default_factory` would not do: code reads such a default from the class and from its field, and shares it.
"""

from __future__ import annotations

import dataclasses
from functools import partial
from types import FunctionType
from typing import Any


class _Hashable:
    """Stands in for a default while the class is made."""

    def __init__(self, value: object) -> None:
        self.value = value

    def __repr__(self) -> str:
        return repr(self.value)


def dataclass(cls: Any = None, **options: Any) -> Any:
    """The decorator, with or without options."""
    if cls is None:
        return partial(dataclass, **options)
    inherited = {name: getattr(cls, name, None) for name in getattr(cls, "__dataclass_fields__", ())}
    for name, value in {**inherited, **vars(cls)}.items():
        if isinstance(value, dataclasses.Field):
            value.default = _Hashable(value.default) if _is_refused_now(value.default) else value.default
        elif _is_refused_now(value) and not name.startswith("__"):
            setattr(cls, name, _Hashable(value))
    made = dataclasses.dataclass(cls, **options)
    for name, value in list(vars(made).items()):
        if isinstance(value, _Hashable):
            setattr(made, name, value.value)
    for field in made.__dataclass_fields__.values():
        field.default = _real(field.default)
    if isinstance(made.__init__, FunctionType):
        _restore_defaults(made.__init__)
    return made


def _is_refused_now(default: object) -> bool:
    return default.__class__.__hash__ is None and not isinstance(default, (list, dict, set))


def _real(value: object) -> object:
    return value.value if isinstance(value, _Hashable) else value


def _restore_defaults(constructor: FunctionType) -> None:
    if constructor.__defaults__:
        constructor.__defaults__ = tuple(map(_real, constructor.__defaults__))
    if constructor.__kwdefaults__:
        constructor.__kwdefaults__ = {name: _real(value) for name, value in constructor.__kwdefaults__.items()}
    for name, cell in zip(constructor.__code__.co_freevars, constructor.__closure__ or ()):
        if "dflt_" in name:  # that of a slot which is no parameter
            cell.cell_contents = _real(cell.cell_contents)
