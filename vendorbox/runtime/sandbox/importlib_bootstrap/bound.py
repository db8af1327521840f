"""Imports inside a box's functions, which are compiled to attributes of one object for each box.

torch.compile would resolve an import statement by its plain name, but it follows an attribute. And once
the attribute is there, it costs less than the statement.
"""

from __future__ import annotations

import sys
from types import ModuleType

from vendorbox.runtime.sandbox.authors import AuthoredLoader
from vendorbox.runtime.sandbox.importlib_bootstrap.guard import guard
from vendorbox.runtime.sandbox.namespace import Namespace, statement_for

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
            value, lasting = _run(attribute, namespace)
            if lasting and not guard.is_active():  # a module that is still running may yet fail
                setattr(holder, attribute, value)
            return value

        vars(holder)["__getattr__"] = first_use
    return namespace.bound_imports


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
