"""Which thread is importing which box."""

from __future__ import annotations

import _thread
import sys

from vendorbox.runtime.sandbox import authors, settings
from vendorbox.runtime.sandbox.side_effects.report import RESTORED, Report

TYPE_CHECKING = False
if TYPE_CHECKING:
    from vendorbox.runtime.sandbox.namespace import Namespace


class Importer:
    """One thread, from the start to the end of its outermost import of a box's module."""

    def __init__(self, namespace: Namespace) -> None:
        self.running = [namespace]  # the box of each module that is running, the outermost first
        self.report = Report(namespace)
        self._own_settings = settings.read_for_thread()

    def keeps_changes(self) -> bool:
        """Whether what the running module changes is to stay, for the whole process."""
        return self.running[0].box.keeps_side_effects or self.running[-1].box.keeps_side_effects

    def restore_own_settings(self) -> None:
        """Takes back the changes to those settings that each thread has for itself."""
        for setting, before, after in settings.changes_in_thread_since(self._own_settings):
            if self.keeps_changes():
                self.report.add(setting.label, "kept")
            else:
                setting.revert(before, after)
                self.report.add(setting.label, "restored", RESTORED)


by_thread: dict[int, Importer] = {}


def current() -> Importer | None:
    """The import that the running code is part of: this thread's, or that of the box which it works for."""
    importer = by_thread.get(_thread.get_ident())
    if importer is not None or not by_thread:
        return importer
    asker = authors.nearest(sys._getframe(1))
    if asker is None or asker.sees_lab:
        return None
    return next((each for each in list(by_thread.values()) if asker.namespace in each.running), None)
