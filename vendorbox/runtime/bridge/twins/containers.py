"""Twins of lists, dictionaries, sets and their like. Each looks at its own items alone, by their identity."""

from __future__ import annotations

import collections
import itertools
import operator
from typing import Any

from vendorbox.runtime.bridge.twins.twin import Twin

_OWN_COST = 8000
_ITEM_COST = 100


class SequenceTwin(Twin):
    """The twin of a list or a deque."""

    _items: list[Any]

    def read(self) -> Any:
        """The items as they are now, in an order that both processes agree on."""
        return self.holder[0]

    def write(self, items: list[Any]) -> None:
        """Makes these the items."""
        if type(self.local) is list:
            self.local[:] = items
        else:
            self.local.clear()
            self.local.extend(items)

    def items(self) -> list[Any]:
        return self._items

    def cost(self) -> int:
        return _OWN_COST + _ITEM_COST * len(self._items)

    def note(self) -> None:
        self._items = list(self.read())

    def differs(self) -> bool:
        now = self.holder[0]
        return len(now) != len(self._items) or any(map(operator.is_not, now, self._items))

    def edit(self) -> Any:
        """How many items have stayed at the start, the old place of each one after them, and those that are new."""
        before = [] if self.is_lost else self._items
        self.note()
        changed = itertools.compress(itertools.count(), map(operator.is_not, before, self._items))
        start = next(changed, min(len(before), len(self._items)))
        places = dict(zip(map(id, before[start:]), itertools.count(start)))
        rest = self._items[start:]
        return start, tuple(map(places.get, map(id, rest))), tuple(each for each in rest if id(each) not in places)

    def apply(self, edit: Any) -> None:
        start, places, added = edit
        new = iter(added)
        self.write(self._items[:start] + [next(new) if place is None else self._items[place] for place in places])
        self.note()


class MappingTwin(SequenceTwin):
    """The twin of a dictionary of any kind, or of a namespace. Its items are its keys and values in turn."""

    def _table(self) -> Any:
        value = self.holder[0]
        return value if isinstance(value, dict) else vars(value)

    def read(self) -> Any:
        return list(itertools.chain.from_iterable(self._table().items()))

    def differs(self) -> bool:
        table = self._table()
        now = itertools.chain.from_iterable(table.items())
        return 2 * len(table) != len(self._items) or any(map(operator.is_not, now, self._items))

    def write(self, items: list[Any]) -> None:
        table = self._table()
        keys = items[::2]
        if any(map(operator.is_not, table, keys)) or len(table) > len(keys):
            table.clear()  # only then, since a loop over it may be under way
        for key, value in zip(keys, items[1::2]):
            table[key] = value


class SetTwin(SequenceTwin):
    """The twin of a set, whose order differs between processes."""

    def edit(self) -> Any:
        before = set(self._items)
        self.note()
        if self.is_lost:
            return None, tuple(self._items)
        return tuple(before - self.local), tuple(self.local - before)

    def apply(self, edit: Any) -> None:
        removed, added = edit
        self.local.difference_update(self._items if removed is None else removed)
        self.local.update(added)
        self.note()


class BytesTwin(Twin):
    """The twin of a bytearray."""

    def cost(self) -> int:
        return _OWN_COST + len(self._bytes)

    def note(self) -> None:
        self._bytes = bytes(self.local)

    def differs(self) -> bool:
        return bool(self.local != self._bytes)

    def edit(self) -> Any:
        self.note()
        return self._bytes

    def apply(self, edit: Any) -> None:
        self.local[:] = self._bytes = edit


_BY_CLASS: dict[type, type[Twin]] = {
    **dict.fromkeys((list, collections.deque), SequenceTwin),
    **dict.fromkeys((dict, collections.OrderedDict, collections.defaultdict, collections.Counter), MappingTwin),
    set: SetTwin,
    bytearray: BytesTwin,
}
_NAMESPACES = (("argparse", "Namespace"), ("types", "SimpleNamespace"))


def twin_class(cls: type) -> type[Twin] | None:
    """The kind of twin for a class of containers that cross as copies, or None if it is no such class."""
    return _BY_CLASS.get(cls) or (MappingTwin if (cls.__module__, cls.__name__) in _NAMESPACES else None)
