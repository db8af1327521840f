"""Takes back the seeds that a box sets as it is imported. Draws are never taken back, whoever made them.

A generator goes back to where it stood at the moment of the box's first seed, and not at the start of the import.
"""

from __future__ import annotations

import sys

from vendorbox.runtime.import_locks import is_loading
from vendorbox.runtime.sandbox.side_effects import importers
from vendorbox.runtime.sandbox.side_effects.generators import KINDS, Generator
from vendorbox.runtime.sandbox.side_effects.interception import intercept
from vendorbox.runtime.sandbox.side_effects.report import SEED_TAKEN_BACK

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from vendorbox.runtime.sandbox.side_effects.importers import Importer

LIBRARIES = frozenset(kind.module for kind in KINDS)


class _WatchedGenerator:
    """Follows who seeds one generator. A box that does so borrows it until its import ends."""

    def __init__(self, generator: Generator) -> None:
        self._generator = generator
        self._endings: list[Callable[[], None]] = []
        self._borrowers: set[Importer] = set()
        self._labs_state: Any = None  # while the generator is borrowed
        self._handed_out: set[int] = set()  # hashes of the lab's states that somebody has asked for
        self._checkpoint: Any = None

    def start(self) -> None:
        generator = self._generator
        self._checkpoint = generator.checkpoint()
        watchers = ((generator.seeders, self._seed), (generator.setters, self._set), (generator.getters, self._get))
        for names, watcher in watchers:
            self._endings += [
                intercept(generator.owner, name, watcher) for name in names if hasattr(generator.owner, name)
            ]

    def stop(self) -> None:
        while self._endings:
            self._endings.pop()()
        self._handed_out.clear()

    def _is_watched(self, arguments: tuple[Any, ...]) -> bool:
        return bool(self._endings) and self._generator.is_meant(arguments)

    def _get(self, real: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        state = real(*arguments, **options)
        if self._is_watched(arguments) and self._labs_state is None:
            self._handed_out.add(hash(self._generator.read()))
        return state

    def _seed(self, real: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not self._is_watched(arguments):
            return real(*arguments, **options)
        before = self._generator.read()
        result = real(*arguments, **options)
        self._note_seed(importers.current(), before)
        return result

    def _set(self, real: Any, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not self._is_watched(arguments):
            return real(*arguments, **options)
        importer = importers.current()
        before = self._generator.read()
        result = real(*arguments, **options)
        if importer is not None and hash(self._generator.read()) in self._handed_out:
            # It puts back what it had saved, as `fork_rng` does.
            self._borrowers.discard(importer)
            self._belongs_to_lab()
        else:
            self._note_seed(importer, before)
        return result

    def _note_seed(self, importer: Importer | None, before: Any) -> None:
        if importer is None:
            self._belongs_to_lab()
        elif importer.keeps_changes():
            importer.report.add(self._generator.label, "kept")
            self._belongs_to_lab()
        else:
            self._borrowers.add(importer)
            if self._labs_state is None:
                self._labs_state = before

    def _belongs_to_lab(self) -> None:
        self._labs_state = None
        self._checkpoint = self._generator.checkpoint()

    def take_back(self, importer: Importer) -> None:
        generator = self._generator
        if self._labs_state is None and generator.was_seeded(self._checkpoint):
            self._note_seed(importer, self._checkpoint)
        if importer not in self._borrowers:
            return
        self._borrowers.remove(importer)
        state = self._labs_state
        if state is None or state != generator.read():  # with the lab's own seed and no draws, the box loses nothing
            importer.report.add(generator.label, "restored", SEED_TAKEN_BACK)
        if state is not None and not self._borrowers:
            generator.write(state)
            self._belongs_to_lab()


_known: dict[type[Generator], _WatchedGenerator] = {}
_watched: list[_WatchedGenerator] = []


def watch() -> None:
    """Starts to watch each generator whose library has loaded."""
    for kind in KINDS:
        module = sys.modules.get(kind.module)
        if module is not None and not is_loading(module):
            try:
                generator = _known.get(kind) or _known.setdefault(kind, _WatchedGenerator(kind(module)))
            except AttributeError:
                continue  # the module only has the name
            if generator not in _watched:
                generator.start()
                _watched.append(generator)


def take_back(importer: Importer) -> None:
    """Gives the lab the generators that an import has seeded, and notes them in its report."""
    for generator in _watched:
        generator.take_back(importer)


def stop_watching() -> None:
    """Leaves the libraries' functions as they were."""
    while _watched:
        _watched.pop().stop()
