"""Loads what a box's own finder has found: under its home, although the loader knows it by its plain name."""

from __future__ import annotations

import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader

from vendorbox.runtime.sandbox.authors import AuthoredLoader
from vendorbox.runtime.sandbox.importlib_bootstrap.guard import guard
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader
from vendorbox.runtime.sandbox.namespace import rename

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vendorbox.runtime.sandbox.namespace import Namespace


def under_home(found: ModuleSpec, name: str, namespace: Namespace) -> ModuleSpec:
    """A spec that loads the same module under `name`."""
    loader: Any = found.loader
    if type(loader) in (SourceFileLoader, BoxLoader):
        loader = SourceFileLoader(name, loader.path)
    elif type(loader) is ExtensionFileLoader:
        loader = ExtensionFileLoader(name, loader.path)
    elif loader is not None:
        loader = _HomeLoader(name, found, namespace)
    spec = ModuleSpec(name, loader, origin=found.origin, loader_state=found.loader_state)
    spec.has_location = found.has_location
    if found.submodule_search_locations is not None:
        spec.submodule_search_locations = list(found.submodule_search_locations)
    return spec


class _HomeLoader(AuthoredLoader):
    """Stands before a loader of the box's, and marks the module as the box's code."""

    def __init__(self, name: str, found: ModuleSpec, namespace: Namespace) -> None:
        super().__init__(name, found.origin or "", namespace)
        self._found = found
        self._loader: Any = found.loader
        self._spec_of_alias: ModuleSpec | None = None

    def get_source(self, name: str) -> str | None:
        return self._loader.get_source(self._found.name) if hasattr(self._loader, "get_source") else None

    def create_module(self, spec: ModuleSpec) -> Any:
        if hasattr(self._loader, "exec_module"):
            module = self._loader.create_module(self._found) if hasattr(self._loader, "create_module") else None
        else:
            module = self._guarded(self._loader.load_module, self._found.name)  # as before Python 3.4
        if getattr(module, "__name__", None) in (self._found.name, self.name):
            module.__spec__ = None  # type: ignore[union-attr]
            rename(module, self._found.name, self.name)  # type: ignore[arg-type]
            vars(module).update(__loader__=self, __package__=spec.parent)
        else:  # it may exist under another name, and importlib is about to overwrite this
            self._spec_of_alias = getattr(module, "__spec__", None)
        return module

    def exec_module(self, module: Any) -> None:
        if self._spec_of_alias is not None:
            module.__spec__ = self._spec_of_alias
        if hasattr(self._loader, "exec_module"):
            is_renamed = getattr(module, "__name__", None) == self.name != self._found.name
            shown = _UnderPlainName(module, self._found) if is_renamed else module
            self._guarded(self._loader.exec_module, shown)
            if sys.modules.get(self.name) is shown:
                sys.modules[self.name] = module

    def _guarded(self, function: Any, argument: object) -> Any:
        guard.enter(self.namespace)
        try:
            return function(argument)
        finally:
            guard.leave()


class _UnderPlainName:
    """A module as its loader expects it. The code that runs in its `__dict__` still sees the real name."""

    __slots__ = ("__name__", "__spec__", "_module")

    def __init__(self, module: Any, found: ModuleSpec) -> None:
        for name, value in (("__name__", found.name), ("__spec__", found), ("_module", module)):
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)

    def __setattr__(self, name: str, value: object) -> None:
        if name not in ("__name__", "__spec__", "__package__", "__loader__"):
            setattr(self._module, name, value)
