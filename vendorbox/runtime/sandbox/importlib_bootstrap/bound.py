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
from vendorbox.runtime.sandbox.namespace import PLAIN_NAME_FUNCTION, Namespace, statement_for

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

MODULE = "__imports__"


def bound_imports(namespace: Namespace) -> ModuleType:
    """The module whose attributes stand for the imports in a box's functions. Each runs when first read."""
    if namespace.bound_imports is None:
        # Importable, for the sake of functions that are pickled by value.
        name = f"{namespace.package}.{MODULE}"
        holder = namespace.bound_imports = sys.modules[name] = _holder_class(namespace)(name)

        def plain_name(module: object) -> object:
            if not isinstance(module, str):
                return module
            return "" if module == namespace.package else namespace.plain_name(module)

        setattr(holder, PLAIN_NAME_FUNCTION, plain_name)
    return namespace.bound_imports


def _holder_class(namespace: Namespace) -> type[ModuleType]:
    class BoundImports(ModuleType):
        def __getattr__(self, attribute: str) -> Any:
            if attribute.startswith("__"):
                raise AttributeError(attribute)
            return _run_and_remember(attribute, namespace)

        def __reduce__(self) -> tuple[Any, ...]:
            return import_module, (self.__name__,)

    return BoundImports


def _run_and_remember(attribute: str, namespace: Namespace) -> Any:
    value, lasting = _run(attribute, namespace)
    plain = statement_for(attribute).split()[1]
    real = namespace.real_name(plain) or plain
    if lasting and not guard.is_active():  # a module that is still running may yet fail
        namespace.remembered_imports[attribute] = (value, real, sys.modules.get(real))
        setattr(type(namespace.bound_imports), attribute, _recall(attribute, namespace))
    return value


def _recall(attribute: str, namespace: Namespace) -> property:
    """Gives what the import gave before, unless its module has been replaced, as by `mock.patch.dict`."""
    remembered = namespace.remembered_imports
    modules = sys.modules

    def read(_: object) -> Any:
        value, real, module = remembered.get(attribute, (None, "", False))
        return value if modules.get(real) is module else _run_and_remember(attribute, namespace)

    return property(read)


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
