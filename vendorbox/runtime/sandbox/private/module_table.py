"""`sys.modules` for compiled code that reads it directly, in a package of which the environment has a copy too."""

from __future__ import annotations

import sys

from vendorbox.runtime.sandbox.namespace import PACKAGE, Namespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ModuleTable:
    """C takes nothing but a dictionary, so this is a copy with the box's modules under their plain names."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self._copy: dict[str, Any] = {}
        self._given: dict[str, Any] = {}

    def refreshed(self) -> dict[str, Any]:
        """The copy, brought up to date. It is always the same object, since C code only borrows it."""
        self.hand_back()
        namespace = self._namespace
        moved = {top for top, home in list(namespace.homes.items()) if home != top}
        starts = tuple(f"{top}." for top in moved)
        real = sys.modules.copy()
        given = {name: each for name, each in real.items() if name not in moved and not name.startswith(starts)}
        given.update({namespace.plain_name(name): each for name, each in real.items() if name.startswith(PACKAGE)})
        self._given = given
        self._copy.clear()
        self._copy.update(given)
        return self._copy

    def hand_back(self) -> None:
        """Enters in the real table what C code has added to the copy."""
        if len(self._copy) != len(self._given):
            for name in self._copy.keys() - self._given.keys():
                module = self._given[name] = self._copy[name]
                sys.modules.setdefault(self._namespace.real_name(name) or name, module)
