"""The import router: each import goes to whoever wrote it. docs/sandbox.md gives the rules."""

from __future__ import annotations

import _thread

from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import by_path, children, lookups, missing
from vendorbox.runtime.sandbox.finder import Finder
from vendorbox.runtime.sandbox.importlib_bootstrap import hooks
from vendorbox.runtime.sandbox.importlib_bootstrap.hooks import import_module
from vendorbox.runtime.sandbox.namespace import Namespace, boxes_with, namespace_of, namespaces
from vendorbox.runtime.state import current_lab, find_box

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

__all__ = ["enter", "find_for_pickle", "import_module", "start"]

_starting = _thread.RLock()
_finder: list[Finder] = []


def start() -> Finder:
    """Installs the router, once and for the life of the process."""
    with _starting:
        if not _finder:
            current_lab()  # with no project, fail before anything is changed
            finder = Finder()
            finder.install()
            hooks.install()
            lookups.install(finder)
            by_path.install(finder)
            children.install(finder)
            _finder.append(finder)
    return _finder[0]


def enter(name: str) -> Namespace:
    """The namespace of a box that is ready, with the router installed."""
    namespace = namespaces.get(name) or namespace_of(find_box(name))
    start()
    return namespace


def find_for_pickle(top: str) -> ModuleSpec | None:
    """The module behind a plain name in a pickle that is read outside any block. It must be clear whose it is."""
    try:
        boxes = boxes_with(top)
    except BoxError:
        return None  # there is no project
    if len(boxes) == 1 and enter(boxes[0].name).real_name(top) == top:
        return start().find_spec(top)
    if boxes:
        raise missing.not_found(top, None)
    return None
