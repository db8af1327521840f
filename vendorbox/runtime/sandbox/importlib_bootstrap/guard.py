"""Watches the process while a box's modules run, and afterwards takes back what they changed.

There is one guard for all threads: the first import to begin takes the measure, and the last to end restores.
"""

from __future__ import annotations

import _thread

from vendorbox.runtime.import_locks import bootstrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from vendorbox.runtime.sandbox.namespace import Namespace
    from vendorbox.runtime.sandbox.side_effects.watch import Watch

_load_module = bootstrap._load_unlocked


class SideEffectGuard:
    """Counts the boxes' modules that are running, and keeps one `Watch` open while any is."""

    def __init__(self) -> None:
        self.enabled = True  # False in a process that a box has to itself
        self._lock = _thread.RLock()
        self._running = 0
        self._watch: Watch | None = None
        self._new_watch: type[Watch] | None = None

    def is_active(self) -> bool:
        """Whether a box's module is being imported, in any thread."""
        return self._running > 0

    def enter(self, namespace: Namespace) -> None:
        """Notes that a box's module begins to run. The first takes the measure of the process."""
        if self.enabled and self._new_watch is None:
            from vendorbox.runtime.sandbox.side_effects.watch import Watch

            self._new_watch = Watch
        with self._lock:
            if not self._running and self._new_watch is not None and self.enabled:
                self._watch = self._new_watch(namespace)
                bootstrap._load_unlocked = self._load
            if self._watch is not None:
                self._watch.module_begins(namespace)
            self._running += 1

    def leave(self) -> None:
        """Notes that a box's module has ended. The last takes back what was changed."""
        with self._lock:
            self._running -= 1
            watch = self._watch
            if watch is None:
                return
            if not self._running:
                self._watch = None
                bootstrap._load_unlocked = _load_module
            reports = watch.module_ends()
        for report in reports:
            report.give()

    def share_path_edits(self, namespace: Namespace) -> None:
        """Gives a box the entries that were added past its view of `sys`, as by `os.sys.path.append(...)`."""
        watch = self._watch  # read once: another thread may end its import meanwhile
        if watch is not None:
            watch.share_path_edits(namespace)

    def _load(self, spec: ModuleSpec) -> Any:
        """Loads a module while the guard is up."""
        watch = self._watch
        if watch is None or hasattr(spec.loader, "namespace") or spec.loader is None:
            return _load_module(spec)
        with self._lock:
            if watch is self._watch:
                watch.library_begins()
        try:
            return _load_module(spec)
        finally:
            with self._lock:
                if watch is self._watch:
                    watch.library_ends(spec.name)


guard = SideEffectGuard()
