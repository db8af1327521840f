"""Tools that keep or patch code of their own making, which would outlive a cure or go without one."""

from __future__ import annotations

import os

from vendorbox.runtime.sandbox import authors, places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any


def adapt_autoreload(deduperreload: Any) -> None:
    """Has IPython reload a box's module whole. By itself it compiles each changed function from the plain file."""
    original = deduperreload.DeduperReloader.maybe_reload_module

    def maybe_reload_module(self: Any, module: ModuleType) -> bool:
        return isinstance(authors.author_of(vars(module)), str) and bool(original(self, module))

    deduperreload.DeduperReloader.maybe_reload_module = maybe_reload_module


def adapt_pytest(rewrite: Any) -> None:
    """Keeps pytest from caching a box's tests, since its cache knows nothing of cures."""
    read_pyc = rewrite._read_pyc
    write_pyc = rewrite._write_pyc
    caches = set()

    def read_unless_in_box(source: Any, cache: Any, *arguments: Any) -> Any:
        if isinstance(places.owner_of_file(os.fspath(source)), str):
            return read_pyc(source, cache, *arguments)
        caches.add(cache)
        return None

    def write_unless_in_box(*arguments: Any) -> Any:
        return arguments[-1] not in caches and write_pyc(*arguments)

    rewrite._read_pyc = read_unless_in_box
    rewrite._write_pyc = write_unless_in_box
