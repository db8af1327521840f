"""Routes the ways to reach a module by name that do not go through an import."""

from __future__ import annotations

import os
import sys
from importlib.machinery import SourceFileLoader

from vendorbox.runtime.sandbox import authors, places, views
from vendorbox.runtime.sandbox.importlib_bootstrap import hooks
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader
from vendorbox.runtime.sandbox.namespace import find_outside_boxes, plain_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from types import CodeType
    from typing import Any

    from vendorbox.runtime.sandbox.finder import Finder

# These read `sys.modules` by a name that their caller gave, with no import before it.
_READ_SYS_MODULES = ("dataclasses", "yaml.constructor")
_READ_SYS_PATH = ("pkgutil", "site", "importlib.metadata", "importlib_metadata")


def install(finder: Finder) -> None:
    finder.when_imported("importlib.util", _route_find_spec)
    finder.when_imported("pickle", _route_pickle)
    if "logging.config" in sys.modules:  # it has kept the `__import__` that it met
        sys.modules["logging.config"].BaseConfigurator.importer = staticmethod(__import__)
    for name in _READ_SYS_MODULES:
        finder.when_imported(name, lambda module: views.route_sys(vars(module)))
    for name in _READ_SYS_PATH:
        finder.when_imported(name, lambda module: views.route_sys(vars(module), path_too=True))
    finder.when_imported("runpy", _route_run_path)
    finder.when_imported("torch._weights_only_unpickler", _route_allow_list)
    _route_source_loader()


def replace_everywhere(replacements: dict[Any, Any]) -> None:
    """Also where `from module import name` ran before the first `use`; in the lab's code, under any alias."""
    by_id = {id(original): replacement for original, replacement in replacements.items()}
    own_names = {original.__name__ for original in replacements}
    for module in list(sys.modules.values()):
        if type(module) is type(sys) and not module.__name__.startswith("vendorbox.runtime"):
            scope = vars(module)
            for name in list(scope) if places.may_be_lab(scope.get("__file__")) else own_names & scope.keys():
                if id(scope.get(name)) in by_id:
                    scope[name] = by_id[id(scope[name])]


def _route_find_spec(util: Any) -> None:
    original = util.find_spec

    def find_spec(name: str, package: str | None = None) -> ModuleSpec | None:
        name = util.resolve_name(name, package)
        top = name.partition(".")[0]
        asker = authors.caller(sys._getframe(1), name)
        try:
            if asker is not None:
                name = hooks.resolve(asker, name)
            elif top in plain_names and name == top:
                return find_outside_boxes(top)
        except ModuleNotFoundError:
            if name != top:
                raise
            return None
        spec: ModuleSpec | None = original(name)
        return spec

    find_spec.__doc__ = original.__doc__
    replace_everywhere({original: find_spec})


def _loader_in_box(path: str) -> BoxLoader | None:
    author = authors.author_of({"__file__": path})
    return None if isinstance(author, str) else BoxLoader("", os.path.abspath(path), author)


def _route_source_loader() -> None:
    """A box's file that is loaded by its path, as hubconf.py and configs are, is cured and leaves no bytecode."""
    original = SourceFileLoader.get_code

    def get_code(self: SourceFileLoader, name: str) -> CodeType | None:
        loader = _loader_in_box(os.fspath(self.path))
        return loader.get_code(name) if loader else original(self, name)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]


def _route_run_path(runpy: Any) -> None:
    """It is also how a spawned worker runs the main script again."""
    original = runpy._get_code_from_file

    def get_code_from_file(*arguments: Any) -> Any:
        path = os.fsdecode(arguments[-1])
        loader = None if path.endswith(".pyc") else _loader_in_box(path)
        if loader is None:
            return original(*arguments)
        return loader.get_code(None) if len(arguments) == 1 else (loader.get_code(None), path)  # before 3.12

    runpy._get_code_from_file = get_code_from_file


def _route_allow_list(unpickler: Any) -> None:
    """`torch.load` compares the plain names in a box's checkpoint with the unique ones of the allowed classes."""
    original = getattr(unpickler, "_get_user_allowed_globals", None)
    if original is None:
        return  # before torch 2.4

    def allowed_globals() -> dict[str, Any]:
        allowed, asker = original(), authors.nearest(sys._getframe(1))
        plain = {asker.namespace.plain_name(name): allowed[name] for name in sorted(allowed, key=len)} if asker else {}
        return {**allowed, **plain}

    unpickler._get_user_allowed_globals = allowed_globals


def _route_pickle(pickle: Any) -> None:
    from vendorbox.runtime.sandbox import pickling

    replace_everywhere(pickling.REPLACEMENTS)
