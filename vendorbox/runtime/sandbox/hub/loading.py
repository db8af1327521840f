"""Makes `torch.hub` run a repo's hubconf.py in the repo's own namespace, where a box or a block is asking."""

from __future__ import annotations

import os
import sys
from functools import wraps
from importlib.machinery import ModuleSpec

from vendorbox.runtime.import_locks import bootstrap
from vendorbox.runtime.sandbox import authors, views
from vendorbox.runtime.sandbox.hub.repos import repo_in
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def route(hub: Any) -> None:
    """Wraps the functions that `load`, `list` and `help` share."""
    name = "_import_module" if hasattr(hub, "_import_module") else "import_module"  # before torch 1.11
    if hasattr(hub, name):
        setattr(hub, name, _in_own_namespace(getattr(hub, name)))
        hub.sys = _SysOfHub("sys")
    if hasattr(hub, "_check_dependencies"):
        hub._check_dependencies = _as_its_author(hub._check_dependencies)


class _SysOfHub(views.RealSys):
    """torch.hub puts the repo on `sys.path` for a while. A repo with a namespace has a path of its own."""

    @property
    def path(self) -> list[str]:
        return _unread if authors.nearest(sys._getframe(1)) else sys.path


_unread: list[str] = []


def _in_own_namespace(original: Any) -> Any:
    @wraps(original)
    def run_hubconf(name: str, path: str) -> Any:
        asker = authors.nearest(sys._getframe(1))
        if asker is None:
            return original(name, path)
        folder, file = os.path.split(os.path.abspath(path))
        repo = repo_in(folder, asker.namespace)
        loader = BoxLoader(repo.name_for_entry("hubconf"), os.path.join(os.path.realpath(folder), file), repo)
        spec = ModuleSpec(loader.name, loader, origin=loader.path)
        spec.has_location = True
        module = bootstrap.module_from_spec(spec)
        loader.exec_module(module)
        return module

    return run_hubconf


def _as_its_author(original: Any) -> Any:
    @wraps(original)
    def check_dependencies(hubconf: Any) -> Any:
        author = authors.author_of(vars(hubconf))
        return original(hubconf) if isinstance(author, str) else authors.call_as(author, original, (hubconf,), {})

    return check_dependencies
