"""Routes the ways to reach a module by name that do not go through an import."""

from __future__ import annotations

import sys

from vendorbox.runtime.sandbox import authors, importlib_bootstrap, places, views
from vendorbox.runtime.sandbox.namespace import find_outside_boxes, plain_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from vendorbox.runtime.sandbox.finder import Finder

# These read `sys.modules` by a name that their caller gave, with no import before it.
_READ_SYS_MODULES = ("dataclasses", "pkgutil", "yaml.constructor")


def install(finder: Finder) -> None:
    finder.when_imported("importlib.util", _route_find_spec)
    finder.when_imported("pickle", _route_pickle)
    if "logging.config" in sys.modules:  # it has kept the `__import__` that it met
        sys.modules["logging.config"].BaseConfigurator.importer = staticmethod(__import__)
    for name in _READ_SYS_MODULES:
        finder.when_imported(name, lambda module: views.route_sys_modules(vars(module)))


def replace_everywhere(original: Any, replacement: object) -> None:
    """Also where `from module import name` ran before the first `use`, in the lab's code under any alias."""
    for module in list(sys.modules.values()):
        if type(module) is type(sys) and not module.__name__.startswith("vendorbox.runtime"):
            scope = vars(module)
            in_lab = authors.author_of(scope) is places.LAB
            for name in list(scope) if in_lab else [original.__name__]:
                if scope.get(name) is original:
                    scope[name] = replacement


def _route_find_spec(util: Any) -> None:
    original = util.find_spec

    def find_spec(name: str, package: str | None = None) -> ModuleSpec | None:
        name = util.resolve_name(name, package)
        top = name.partition(".")[0]
        asker = authors.caller(sys._getframe(1), name)
        try:
            if asker is not None:
                name = importlib_bootstrap.resolve(asker, name)
            elif top in plain_names and name == top:
                return find_outside_boxes(top)
        except ModuleNotFoundError:
            if name != top:
                raise
            return None
        spec: ModuleSpec | None = original(name)
        return spec

    find_spec.__doc__ = original.__doc__
    replace_everywhere(original, find_spec)


def _route_pickle(pickle: Any) -> None:
    from vendorbox.runtime.sandbox import pickling

    for original, replacement in pickling.replacements():
        replace_everywhere(original, replacement)
