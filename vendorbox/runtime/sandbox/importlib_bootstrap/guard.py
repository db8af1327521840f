"""Watches the process while a box's modules run, and afterwards takes back what they changed.

There is one guard for all threads: the first import to begin takes the measure, and the last to end restores.
"""

from __future__ import annotations

import _thread

from vendorbox.runtime.import_locks import bootstrap
from vendorbox.runtime.sandbox.side_effects import SideEffects

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from vendorbox.runtime.sandbox.namespace import Namespace

_load_module = bootstrap._load_unlocked


class SideEffectGuard:
    """Counts the boxes' modules that are running, and keeps one `SideEffects` open while any is."""

    def __init__(self) -> None:
        self.enabled = True  # False in a process that a box has to itself
        self._lock = _thread.RLock()
        self._running = 0
        self._libraries_loading = 0
        self._effects: SideEffects | None = None

    def is_active(self) -> bool:
        """Whether a box's module is being imported, in any thread."""
        return self._running > 0

    def enter(self, namespace: Namespace) -> None:
        """Notes that a box's module begins to run. The first takes the measure of the process."""
        with self._lock:
            self._running += 1
            if self._effects is not None:
                self._effects.watch(namespace.assigned)
            elif self._running == 1 and self.enabled:
                self._effects = SideEffects(namespace)
                bootstrap._load_unlocked = self._load

    def leave(self) -> None:
        """Notes that a box's module has ended. The last takes back what was changed."""
        with self._lock:
            self._running -= 1
            if self._running or self._effects is None:
                return
            effects = self._effects
            self._effects = None
            self._libraries_loading = 0
            bootstrap._load_unlocked = _load_module
            effects.finish()

    def share_path_edits(self, namespace: Namespace) -> None:
        """Gives a box the entries that were added past its view of `sys`, as by `os.sys.path.append(...)`."""
        effects = self._effects  # read once: another thread may end its import meanwhile
        if effects is not None and not self._libraries_loading:
            effects.copy_path_edits(namespace)

    def _load(self, spec: ModuleSpec) -> Any:
        """Loads a module while the guard is up.

        What a library does as it first loads is its own set-up, and is not the box's to answer for.
        """
        effects = self._effects
        if effects is None or hasattr(spec.loader, "namespace") or spec.loader is None:
            return _load_module(spec)
        with self._lock:
            self._libraries_loading += 1
            if self._libraries_loading == 1:
                effects.before_library()
        try:
            return _load_module(spec)
        finally:
            with self._lock:
                if effects is self._effects:
                    self._libraries_loading -= 1
                    if self._libraries_loading:
                        effects.inner_library_loaded(spec.name)
                    else:
                        effects.after_library(spec.name)


guard = SideEffectGuard()
