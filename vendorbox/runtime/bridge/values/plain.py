"""Plain data that is more than pickle's own opcodes. Each is spelt out, since classes move between Pythons."""

from __future__ import annotations

import builtins
import importlib
import sys
from typing import Any, Callable

from vendorbox.runtime.bridge.errors import CannotCross

# By package and class: the arguments that make it again.
_ARGUMENTS: dict[tuple[str, str], Callable[[Any], tuple[Any, ...]]] = {
    ("builtins", "bytearray"): lambda value: (bytes(value),),
    ("builtins", "complex"): lambda value: (value.real, value.imag),
    ("builtins", "range"): lambda value: (value.start, value.stop, value.step),
    ("builtins", "slice"): lambda value: (value.start, value.stop, value.step),
    ("collections", "Counter"): lambda value: (dict(value),),
    ("collections", "OrderedDict"): lambda value: (list(value.items()),),
    ("collections", "defaultdict"): lambda value: (value.default_factory, dict(value)),
    ("collections", "deque"): lambda value: (list(value), value.maxlen),
    ("argparse", "Namespace"): lambda value: (),
    ("types", "SimpleNamespace"): lambda value: (),
    ("decimal", "Decimal"): lambda value: (str(value),),
    ("fractions", "Fraction"): lambda value: (value.numerator, value.denominator),
    ("torch", "Size"): lambda value: (list(value),),
    **{("pathlib", name): lambda value: (str(value),) for name in ("PosixPath", "PurePosixPath")},
    **{
        ("datetime", name): lambda value: value.__reduce_ex__(4)[1]
        for name in ("date", "time", "datetime", "timedelta", "timezone")
    },
}
_TORCH_CONSTANTS = ("dtype", "layout", "memory_format")


def describer_for(cls: type) -> Callable[[Any], tuple[Any, ...]] | None:
    """The function that describes instances of the class, or None if they are not plain data."""
    package = str(cls.__module__).partition(".")[0]
    name = cls.__name__
    arguments = _ARGUMENTS.get((package, name))
    if arguments is not None and getattr(sys.modules.get(package), name, None) is cls:
        return lambda value: ("made", package, name, [arguments(value), dict(getattr(value, "__dict__", ()))])
    if cls in (type(...), type(NotImplemented)):
        return lambda value: ("named", "builtins", repr(value))
    if package == "torch" and name in _TORCH_CONSTANTS:
        return lambda value: ("named", "torch", str(value).rpartition(".")[2])
    return None


def is_builtin_class(cls: type) -> bool:
    """Whether `builtins` has this very class under its name."""
    return getattr(builtins, cls.__name__, None) is cls


def make(package: str, name: str, contents: list[Any]) -> Any:
    """Makes a value again from its class's name, its constructor's arguments and its attributes."""
    if not contents:  # pickle fills a list last, so the value has been met inside itself
        raise CannotCross(f"a {name} that holds itself cannot cross", hint="use a plain dict or list for the cycle")
    arguments, attributes = contents
    value = named(package, name)(*arguments)
    if attributes:
        vars(value).update(attributes)
    return value


def named(package: str, name: str) -> Any:
    """What a package has under a name. The package is imported if need be."""
    return getattr(sys.modules.get(package) or importlib.import_module(package), name)
