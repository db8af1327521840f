"""The import router: each import goes to whoever wrote it. docs/architecture.md gives the rules."""

from __future__ import annotations

import _thread

from vendorbox.runtime.sandbox import importlib_bootstrap, lookups
from vendorbox.runtime.sandbox.finder import Finder
from vendorbox.runtime.sandbox.importlib_bootstrap import import_module
from vendorbox.runtime.sandbox.namespace import Namespace, namespace_of
from vendorbox.runtime.state import current_lab, find_box

__all__ = ["enter", "import_module", "start"]

_starting = _thread.RLock()
_finder: list[Finder] = []


def start() -> Finder:
    """Installs the router, once and for the life of the process."""
    with _starting:
        if not _finder:
            current_lab()  # with no project, fail before anything is changed
            finder = Finder()
            finder.install()
            importlib_bootstrap.install()
            lookups.install(finder)
            _finder.append(finder)
    return _finder[0]


def enter(name: str) -> Namespace:
    namespace = namespace_of(find_box(name))
    start()
    return namespace
