"""Which imports in an isolated box's block go to its worker."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Sequence

from vendorbox.runtime.bridge import worker_lifecycle
from vendorbox.runtime.bridge.base_peer import BasePeer
from vendorbox.runtime.bridge.interfaces import HasWorker
from vendorbox.runtime.sandbox.namespace import Namespace, find_outside_boxes, plain_names, top_level_names
from vendorbox.runtime.sandbox.views import is_shared

if TYPE_CHECKING:
    from vendorbox.runtime.boxes import Box


class RemoteNamespace(Namespace, HasWorker):
    """The namespace of an isolated box, which hands its imports to the worker.

    None of the box's code is ever found in this process.
    """

    def __init__(self, box: Box) -> None:
        worker_lifecycle.require_environment(box)
        super().__init__(box)

    def worker(self) -> BasePeer:
        return worker_lifecycle.peer_for(self.box.name)

    def real_name(self, name: str) -> None:
        return None

    def find_top_level(self, top: str, home: str | None = None) -> None:
        return None

    def import_from_worker(self, name: str, fromlist: Sequence[str] | None, *, whole: bool, sees_lab: bool) -> object:
        if sees_lab and not self._is_the_workers(name.partition(".")[0]):
            return None
        return self.worker().request("import", (name, fromlist and tuple(fromlist), whole))

    def _is_the_workers(self, top: str) -> bool:
        """Whether a top-level name is the box's own, or one that the lab does not have."""
        is_loaded = top in sys.modules and top not in plain_names
        spec = None if is_loaded else find_outside_boxes(top)
        if not is_loaded and (spec is None or spec.loader is None):
            return spec is None or bool(self._ask("can_import", top))  # a bare folder of the lab's hides nothing
        may_be_own = top in self.box.stubs or any(top in top_level_names(box) for box in (self.box, *self.needed))
        if is_loaded and is_shared(top) and not may_be_own:
            return False
        return bool(self._ask("owns", top))

    def _ask(self, question: str, top: str) -> object:
        return self.worker().request(question, (top,))
