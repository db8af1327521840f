"""Imports inside a box's functions, which are compiled to attributes of one object for each box.

torch.compile would resolve an import statement by its plain name, but it follows an attribute. And once
the attribute is there, it costs less than the statement.
"""

from __future__ import annotations

import sys
from importlib import import_module
from types import ModuleType

from vendorbox.runtime.sandbox.authors import AuthoredLoader
from vendorbox.runtime.sandbox.importlib_bootstrap.guard import guard
from vendorbox.runtime.sandbox.namespace import OWN_METHOD_FUNCTION, PLAIN_NAME_FUNCTION, Namespace, statement_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULE = "__imports__"


def bound_imports(namespace: Namespace) -> ModuleType:
    """The module whose attributes stand for the imports in a box's functions. Each runs when first read."""
    if namespace.bound_imports is None:
        # Importable, for the sake of functions that are pickled by value.
        name = f"{namespace.package}.{MODULE}"
        holder = namespace.bound_imports = sys.modules[name] = ModuleType(name)

        def first_use(attribute: str) -> Any:
            if attribute.startswith("__"):
                raise AttributeError(attribute)
            return _run_and_remember(attribute, holder, namespace)

        def plain_name(module: object) -> object:
            if not isinstance(module, str):
                return module
            return "" if module == namespace.package else namespace.plain_name(module)

        vars(holder).update({"__getattr__": first_use, PLAIN_NAME_FUNCTION: plain_name})
        vars(holder)[OWN_METHOD_FUNCTION] = _has_own_method
    return namespace.bound_imports


def _has_own_method(owner: object, own_name: str, name: str, package: str) -> bool:
    """`hasattr` for `private.added_methods`. A method that the package's other copy has added does not count."""
    method = getattr(owner, name, None)
    if method is not None and str(getattr(method, "__module__", "")).partition(".")[0] != package:
        from inspect import getattr_static

        setattr(owner, own_name, getattr_static(owner, name, method))
    return hasattr(owner, own_name)


def _run_and_remember(attribute: str, holder: ModuleType, namespace: Namespace) -> Any:
    value, lasting = _run(attribute, namespace)
    if not lasting or guard.is_active():  # a module that is still running may yet fail
        return value
    name = statement_for(attribute).split()[1]
    if namespace.real_name(name):
        vars(holder)[attribute] = value
        return value
    # The lab may replace a library's module, as with `mock.patch.dict`, so this one is checked on each read.
    loaded = sys.modules.get
    module = loaded(name)

    def read(_: object) -> Any:
        return value if loaded(name) is module else _run_and_remember(attribute, holder, namespace)

    if type(holder) is ModuleType:
        holder.__class__ = type("BoundImports", (ModuleType,), {"__reduce__": _by_name})
    setattr(type(holder), attribute, property(read))
    return value


def _by_name(holder: ModuleType) -> tuple[Any, ...]:
    return import_module, (holder.__name__,)


def _run(attribute: str, namespace: Namespace) -> tuple[Any, bool]:
    statement = statement_for(attribute)
    scope = {"__loader__": AuthoredLoader("", "", namespace)}
    result = ModuleType("imported")
    names: dict[str, Any] = {}
    exec(compile(statement, __file__, "exec"), scope, names)
    ((name, value),) = names.items()
    if statement.startswith("import"):
        return value, True
    # The module itself, so that a later change to its `b` shows.
    module = __import__(statement.split()[1], scope, None, (name,))
    setattr(result, name, value)
    return (module, True) if hasattr(module, name) else (result, False)
