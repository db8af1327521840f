"""Routes the ways to reach a module by name that do not go through an import."""

from __future__ import annotations

import sys

from vendorbox.runtime.sandbox import authors, places, views
from vendorbox.runtime.sandbox.importlib_bootstrap import hooks
from vendorbox.runtime.sandbox.namespace import OUTSIDE, plain_names, planted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection
    from importlib.machinery import ModuleSpec
    from typing import Any

    from vendorbox.runtime.sandbox.finder import Finder

# These read `sys.modules` by a name that their caller gave, with no import before it.
_READ_SYS_MODULES = ("yaml.constructor",)
_KEEP_ORIGINALS = ("vendorbox.runtime", "importlib._bootstrap", "_frozen_importlib")
_READ_SYS_PATH = ("pkgutil", "site", "imp", "importlib.metadata", "importlib_metadata")


def install(finder: Finder) -> None:
    """Routes `find_spec`, pickle, warning filters, torch's builds, and libraries that look into `sys`."""
    finder.when_imported("importlib.util", _route_find_spec)
    finder.when_imported("pickle", _route_pickle)
    finder.when_imported("warnings", _route_filters)
    if "logging.config" in sys.modules:  # it has kept the `__import__` that it met
        sys.modules["logging.config"].BaseConfigurator.importer = staticmethod(__import__)
    for name in _READ_SYS_MODULES:
        finder.when_imported(name, lambda module: views.route_sys(vars(module)))
    for name in _READ_SYS_PATH:
        finder.when_imported(name, lambda module: views.route_sys(vars(module), path_too=True))
    finder.when_imported("torch._weights_only_unpickler", _route_allow_list)
    finder.when_imported("torch.utils.cpp_extension", _route_builds)


def replace_everywhere(replacements: dict[Any, Any], also_in: Collection[str] = ()) -> None:
    """Replaces functions and classes in every loaded module, since some imported them before the first `use`.

    In the lab's code and in `also_in` it finds them under any alias.
    """
    by_id = {id(original): replacement for original, replacement in replacements.items()}
    own_names = {original.__name__ for original in replacements}
    for module in list(sys.modules.values()):
        if type(module) is type(sys) and not module.__name__.startswith(_KEEP_ORIGINALS):
            scope = vars(module)
            any_alias = module.__name__ in also_in or not places.is_plainly_installed(scope.get("__file__"))
            for name in list(scope) if any_alias else own_names & scope.keys():
                if id(scope.get(name)) in by_id:
                    scope[name] = by_id[id(scope[name])]


def _route_find_spec(util: Any) -> None:
    original = util.find_spec

    def find_spec(name: str, package: str | None = None) -> ModuleSpec | None:
        is_from_module = authors.is_modules_own_name(package if name.startswith(".") else name)
        name = util.resolve_name(name, package)
        top = name.partition(".")[0]
        asker = authors.asker_of_call(sys._getframe(1), name)
        try:
            if asker is not None:
                name = hooks.resolve(asker, name)
            elif top in plain_names and not is_from_module:
                hooks.hide_boxes(name)
            elif name in planted and authors.author_of(sys._getframe(1).f_globals) is places.LAB:
                return getattr(planted[name], "__spec__", None)
        except ModuleNotFoundError:
            if name != top:
                raise
            return None
        spec: ModuleSpec | None = original(name)
        return spec

    find_spec.__doc__ = original.__doc__
    replace_everywhere({original: find_spec})


def _route_filters(warnings: Any) -> None:
    """Lets a box's filter name a module of the box's by its plain name."""
    original = warnings.filterwarnings

    def filterwarnings(
        action: Any, message: Any = "", category: Any = Warning, module: Any = "", *more: Any, **rest: Any
    ) -> None:
        author = authors.author_of(sys._getframe(1).f_globals)
        if module and isinstance(module, str) and not isinstance(author, str) and not module.startswith("(?"):
            package = author.package.replace(".", r"\.")
            module = rf"(?:{package}\.)?(?:{module.lstrip('^')})"
        original(action, message, category, module, *more, **rest)

    filterwarnings.__doc__ = original.__doc__
    filterwarnings.__module__ = "warnings"  # for a pool's initializer, which is pickled
    filterwarnings.__qualname__ = "filterwarnings"
    warnings.filterwarnings = filterwarnings


def _route_allow_list(unpickler: Any) -> None:
    """Lets `torch.load` know the allowed classes by the plain names that a box's checkpoint has for them."""
    original = getattr(unpickler, "_get_user_allowed_globals", None)
    if original is None:
        return  # before torch 2.4

    def allowed_globals() -> dict[str, Any]:
        from vendorbox.runtime.sandbox.pickling import name_in_pickle

        allowed = original()
        asker = authors.nearest(sys._getframe(1))
        as_written = {name_in_pickle(name, asker.namespace): allowed[name] for name in allowed} if asker else {}
        return {**{f"{OUTSIDE}.{name}": allowed[name] for name in allowed}, **allowed, **as_written}

    unpickler._get_user_allowed_globals = allowed_globals


def _route_builds(cpp_extension: Any) -> None:
    """Sends a box's calls of `load` and `load_inline` to vendorbox's builder. Both end in `_jit_compile`."""
    original = cpp_extension._jit_compile

    def build_and_load(*arguments: Any, **options: Any) -> Any:
        asker = authors.nearest(sys._getframe(1))
        if asker is None or asker.sees_lab or sys.platform == "win32":
            return original(*arguments, **options)
        from vendorbox.runtime.native.at_import import load_for_box

        return load_for_box(asker.namespace.box, asker.namespace.name_for_entry, original, arguments, options)

    cpp_extension._jit_compile = build_and_load


def _route_pickle(pickle: Any) -> None:
    from vendorbox.runtime.sandbox import pickling

    replace_everywhere(pickling.REPLACEMENTS, also_in=pickling.rebase_unpicklers())
    pickling.route_python_pickler(pickle._Pickler)
