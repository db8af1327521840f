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

            plain = namespace.plain_name(spec.name)
            has_twin = plain != spec.name and namespace.find_shadowed(plain.partition(".")[0]) is not None
            c_imports.redirect(spec.origin or self.path, namespace, has_installed_twin=has_twin)
        return _initialize(namespace, original_create, self, spec)

    def exec_module(self: ExtensionFileLoader, module: Any) -> None:
        namespace = _box_of(self)
        if namespace is None:
            original_exec(self, module)
        else:
            _initialize(namespace, original_exec, self, module)
            _rename_members(namespace, self.name, module)

    ExtensionFileLoader.create_module = create_module  # type: ignore[method-assign]
    ExtensionFileLoader.exec_module = exec_module  # type: ignore[method-assign]


def _box_of(loader: ExtensionFileLoader) -> Namespace | None:
    for box in list(namespaces.values()):
        for namespace in (box, *box.hub_repos.values()):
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
            del sys.modules[plain]
        if namespace.module_table:
            namespace.module_table.hand_back()


def _rename_members(namespace: Namespace, name: str, module: Any) -> None:
    top = namespace.plain_name(name).partition(".")[0]
    if name.startswith(namespace.package + "."):
        from vendorbox.runtime.sandbox.private.claimed_names import rename_members

        rename_members(module, top, f"{namespace.package}.{top}", is_compiled=True)
