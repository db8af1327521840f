"""Watches the process for as long as any thread is importing a box."""

from __future__ import annotations

import _thread

from vendorbox.runtime.sandbox.side_effects import importers, seeds, variables
from vendorbox.runtime.sandbox.side_effects.importers import Importer
from vendorbox.runtime.sandbox.side_effects.process import ProcessChanges
from vendorbox.runtime.sandbox.side_effects.report import Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vendorbox.runtime.sandbox.namespace import Namespace


class Watch:
    """Begins with the first box's module that runs. The caller holds one lock around each call.

    Seeds and variables are followed write by write, so each is put down to a thread. The other settings are only
    compared, when the last thread is done.
    """

    def __init__(self, namespace: Namespace) -> None:
        seeds.watch()
        variables.watch()
        self._first = namespace
        self._libraries_loading = 0
        self._process = ProcessChanges(namespace)

    def module_begins(self, namespace: Namespace) -> None:
        """Notes that a box's module begins to run in this thread."""
        self._process.watch(namespace.assigned)
        thread = _thread.get_ident()
        importer = importers.by_thread.get(thread)
        if importer is None:
            importers.by_thread[thread] = Importer(namespace)
        else:
            importer.running.append(namespace)
        if importer is None or importer.running[-2] is not namespace:
            variables.export()

    def module_ends(self) -> list[Report]:
        """Notes that it has ended. If it was the outermost, takes back its changes and gives what is to be said."""
        thread = _thread.get_ident()
        importer = importers.by_thread[thread]
        if len(importer.running) > 1:
            if importer.running.pop() is not importer.running[-1]:
                variables.export()
            return []
        del importers.by_thread[thread]
        variables.export()
        seeds.take_back(importer)
        importer.restore_own_settings()
        if importers.by_thread:
            return [importer.report]
        report = importer.report if importer.running[0] is self._first else Report(self._first)
        try:
            self._process.finish(report)
        finally:
            seeds.stop_watching()
            variables.stop_watching()
        return [report] if report is importer.report else [importer.report, report]

    def share_path_edits(self, namespace: Namespace) -> None:
        """Gives a box the entries that were added past its view of `sys`, as by `os.sys.path.append(...)`."""
        if not self._libraries_loading:
            self._process.copy_path_edits(namespace)

    def library_begins(self) -> None:
        """What a library does as it first loads is its own set-up, and is not the box's to answer for."""
        self._libraries_loading += 1
        if self._libraries_loading == 1:
            self._process.before_library()

    def library_ends(self, module: str) -> None:
        """Takes a library's set-up as the new baseline, and starts to watch what it has brought."""
        self._libraries_loading -= 1
        if module in seeds.LIBRARIES:
            seeds.watch()
        if self._libraries_loading:
            self._process.inner_library_loaded(module)
        else:
            self._process.after_library(module)
