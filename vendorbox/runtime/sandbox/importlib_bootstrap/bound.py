"""Imports inside a box's functions, which are compiled to attributes of one object for each box.

torch.compile would resolve an import statement by its plain name, but it follows an attribute. And once
the attribute is there, it costs less than the statement.
"""

from __future__ import annotations

import sys
from types import ModuleType

from vendorbox.runtime.boxes import identifier
from vendorbox.runtime.sandbox.importlib_bootstrap.guard import guard
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vendorbox.runtime.sandbox.namespace import Namespace

MODULE = "__imports__"

# torch.compile pastes attribute names into source code, so they must be identifiers.
_ESCAPES = (("_", "_0"), (".", "_1"), (" ", "_2"))


def global_name(namespace: Namespace) -> str:
    return f"__imports_of_{identifier(namespace.box.name)}__"


def attribute_for(statement: str) -> str:
    """For `import a.b` or `import a.b as x` it holds what is bound; for `from a import b`, something with a `b`."""
    for character, escape in _ESCAPES:
        statement = statement.replace(character, escape)
    return statement


def bound_imports(namespace: Namespace) -> ModuleType:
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
    statement = attribute
    for character, escape in reversed(_ESCAPES):
        statement = statement.replace(escape, character)
    scope, result = {"__loader__": BoxLoader("", "", namespace)}, ModuleType("imported")
    names: dict[str, Any] = {}
    exec(compile(statement, __file__, "exec"), scope, names)
    ((name, value),) = names.items()
    if statement.startswith("import"):
        return value, True
    # The module itself, so that a later change to its `b` shows.
    module = __import__(statement.split()[1], scope, None, (name,))
    setattr(result, name, value)
    return (module, True) if hasattr(module, name) else (result, False)
