"""Named tuples cross by value. One that comes home is of its own class again."""

from __future__ import annotations

import collections
import functools
import sys
from typing import TYPE_CHECKING, Any

from vendorbox.runtime.bridge.handles import ByHandle, Handle

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.interfaces import OutgoingMessage


def is_record(cls: type) -> bool:
    """Whether the class is a named tuple, or its like in C, as `torch.max` returns."""
    return issubclass(cls, tuple) and (hasattr(cls, "_fields") or hasattr(cls, "n_sequence_fields"))


def describe(writer: OutgoingMessage, record: tuple[Any, ...]) -> tuple[Any, ...]:
    """A named tuple's class, fields and items."""
    cls = type(record)
    origin = vars(cls).get("_vendorbox_class")
    fields = tuple(getattr(cls, "_fields", None) or getattr(cls, "__match_args__", None) or _fields_in_repr(record))
    kind = origin if origin is not None and origin.peer is writer.peer else ByHandle(cls)
    return "record", kind, cls.__module__, cls.__name__, fields, tuple(record)


def _fields_in_repr(record: tuple[Any, ...]) -> list[str]:
    """The names of a record's fields, read from its `repr`.

    Before Python 3.10, what `torch.max` returns tells the order of its fields in no other way.
    """
    words = repr(record).replace("(", " ").split()
    names = dict.fromkeys(word.partition("=")[0] for word in words if "=" in word)
    return [name for name in names if name in vars(type(record))]


def build(kind: Any, module: str, name: str, fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    """Makes a named tuple again: of its own class if this process has that, or else of one like it."""
    if not isinstance(kind, Handle):
        return tuple.__new__(kind, items) if hasattr(kind, "_fields") else kind(items)
    if len(fields) != len(items):
        return items
    torchs_own = getattr(sys.modules.get(module), name, None) if module.startswith("torch.") else None
    if isinstance(torchs_own, type) and getattr(torchs_own, "_fields", None) == fields:
        return tuple.__new__(torchs_own, items)  # a PackedSequence
    classes = kind.peer.classes
    if kind.key not in classes:
        classes.setdefault(kind.key, type(name, (_plain_class(name, fields),), {"_vendorbox_class": kind}))
    return tuple.__new__(classes[kind.key], items)


def unpickle(name: str, fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    """Makes a pickled named tuple again, with no need of its box.

    Pickles name this function, so it stays where it is.
    """
    return tuple.__new__(_plain_class(name, fields), items)


@functools.lru_cache(maxsize=None)
def _plain_class(name: str, fields: tuple[str, ...]) -> Any:
    def reduce(record: tuple[Any, ...]) -> tuple[Any, ...]:
        return unpickle, (name, fields, tuple(record))

    return type(name, (collections.namedtuple(name, fields, rename=True),), {"__reduce__": reduce})
