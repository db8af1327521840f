"""A box's compiled module, however it comes to be loaded, is the box's own code."""

from __future__ import annotations

import sys
from importlib.machinery import ExtensionFileLoader

from vendorbox.runtime.sandbox import authors, places
from vendorbox.runtime.sandbox.namespace import Namespace, namespace_of, namespaces

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


def install() -> None:
    """Routes the loader of compiled modules."""
    original_create = ExtensionFileLoader.create_module
    original_exec = ExtensionFileLoader.exec_module

    def create_module(self: ExtensionFileLoader, spec: ModuleSpec) -> Any:
        namespace = _box_of(self)
        if namespace is None:
            return original_create(self, spec)
        if sys.platform == "linux":
            from vendorbox.runtime.sandbox.importlib_bootstrap import c_imports

            c_imports.redirect(spec.origin or self.path, namespace)
        return _initialize(namespace, original_create, self, spec)

    def exec_module(self: ExtensionFileLoader, module: Any) -> None:
        namespace = _box_of(self)
        if namespace is None:
            original_exec(self, module)
        else:
            _initialize(namespace, original_exec, self, module)

    ExtensionFileLoader.create_module = create_module  # type: ignore[method-assign]
    ExtensionFileLoader.exec_module = exec_module  # type: ignore[method-assign]


def _box_of(loader: ExtensionFileLoader) -> Namespace | None:
    for namespace in list(namespaces.values()):
        if loader.name.startswith(namespace.package + "."):  # what is built at import lies in the cache
            return namespace
    owner = places.owner_of_file(str(loader.path))
    return None if isinstance(owner, str) else namespace_of(owner)


def _initialize(namespace: Namespace, step: Any, loader: ExtensionFileLoader, argument: object) -> Any:
    """Cython enters a module in `sys.modules` under the name that it was built with, where the lab would find it."""
    plain = namespace.plain_name(loader.name)
    before = sys.modules.get(plain)
    try:
        return authors.call_as(namespace, step, (loader, argument), {})
    finally:
        is_entered = before is None and getattr(sys.modules.get(plain), "__name__", None) == loader.name
        if is_entered and plain != loader.name:
            _rename_members(sys.modules.pop(plain), plain)


def _rename_members(module: Any, plain: str) -> None:
    """Its classes and functions have that name too, and pickle goes by it."""
    for member in list(vars(module).values()):
        if callable(member) and getattr(member, "__module__", None) == plain:
            try:
                member.__module__ = module.__name__
            except (AttributeError, TypeError):
                pass  # a class that is written in C
