"""Finds modules under their homes: `vendorbox.boxes.BOX.…` and the plain names that boxes hold."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ExtensionFileLoader, ModuleSpec, SourceFileLoader

from vendorbox.runtime import layout
from vendorbox.runtime.boxes import identifier
from vendorbox.runtime.import_locks import bootstrap
from vendorbox.runtime.sandbox import authors, places, views
from vendorbox.runtime.sandbox.dotted import spellings
from vendorbox.runtime.sandbox.dotted.walking import WalkableLoader
from vendorbox.runtime.sandbox.importlib_bootstrap import bound
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader
from vendorbox.runtime.sandbox.namespace import (
    HUB_MARK,
    OUTSIDE,
    PACKAGE,
    Namespace,
    find_in,
    find_outside_boxes,
    namespace_of,
    plain_names,
    planted,
    with_finders,
)
from vendorbox.runtime.state import find_box, require_unmoved

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from types import ModuleType
    from typing import Any


class _Name(str):
    """From one of these `str` makes a new string, even of one letter, of which Python otherwise has only one."""


class Finder:
    """The first finder on `sys.meta_path`. It finds the boxes' modules, and adapts libraries as they load."""

    serves_boxes = True

    def __init__(self) -> None:
        self._by_identifier: dict[str, Namespace] = {}
        self._awaited: dict[str, list[Callable[[Any], None]]] = {}

    def install(self) -> None:
        """Puts it before all other finders."""
        sys.meta_path.insert(0, self)

    def when_imported(self, name: str, adapt: Callable[[Any], None]) -> None:
        """Calls `adapt` with a library's module: now, or once something else imports it."""
        if sys.modules.get(name) is not None:
            __import__(name)  # waits, if another thread is still running it
            adapt(sys.modules[name])
        else:
            self._awaited.setdefault(name, []).append(adapt)

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        """The spec of a box's module, or of a library's that `when_imported` waits for."""
        top = name.partition(".")[0]
        if path is not None and hasattr(path, "find_spec"):  # a stub's
            return path.find_spec(name)  # type: ignore[no-any-return]
        if top in plain_names:
            own_string = str(_Name(name))  # for `authors.is_modules_own_name`
            return _find(plain_names[top], own_string, name, path)
        if top == "vendorbox" and (name + ".").startswith(PACKAGE + "."):
            return self._find_unique(name, path)
        if name in self._awaited:
            spec = find_outside_boxes(name, path)
            if spec is not None and spec.loader is not None:
                spec.loader = _AdaptingLoader(spec.loader, self._awaited[name])  # type: ignore[assignment]
            return spec
        return _find_below_library(name, path) if with_finders and path is not None else None

    def _find_unique(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        box, _, plain = name[len(PACKAGE) + 1 :].partition(".")
        if name.startswith(OUTSIDE + "."):
            return _alias(name, bootstrap._gcd_import, plain)
        if name == OUTSIDE:
            return ModuleSpec(name, None, is_package=True)
        return self._find_in_box(name, box, plain, path)

    def _find_in_box(self, name: str, box: str, plain: str, path: Sequence[str] | None) -> ModuleSpec | None:
        below = name[len(PACKAGE) + 1 :]
        respelt = spellings.respelt(below)
        if respelt:
            return _alias(name, _import_as, (f"{PACKAGE}.{respelt}", name))
        namespace = self._namespace(box) if box and not spellings.is_part_of_a_name(below) else None
        if namespace is None or not plain:
            views.route_libraries()
            return ModuleSpec(name, WalkableLoader(), is_package=True)  # type: ignore[arg-type]
        if namespace.box.python:
            from vendorbox.runtime.sandbox.dotted.isolated import WorkersModuleLoader

            return ModuleSpec(name, WorkersModuleLoader(namespace, plain), is_package=True)  # type: ignore[arg-type]
        top = plain.partition(".")[0]
        if top in namespace.homes and namespace.real_name(plain) != name:
            return _alias(name, _import_as, (namespace.real_name(plain), name))  # as in an old pickle
        if plain == bound.MODULE:
            return _alias(name, bound.bound_imports, namespace)
        borrowed = None if top in namespace.homes else _name_if_borrowed(namespace, plain)
        if borrowed not in (None, name):
            return _alias(name, _import_as, (borrowed, name))
        spec = _find(namespace, name, plain, path)
        if spec is not None:
            namespace.claim(top, unique=True)
        return spec

    def _namespace(self, wanted: str) -> Namespace:
        if HUB_MARK in wanted:
            from vendorbox.runtime.sandbox.hub.repos import repo_labelled

            box, _, label = wanted.partition(HUB_MARK)
            return repo_labelled(label, self._namespace(box))
        if wanted not in self._by_identifier:
            name = next((name for name in spellings.box_names() if identifier(name) == wanted), wanted)
            self._by_identifier[wanted] = namespace_of(find_box(name))
        return self._by_identifier[wanted]


def _name_if_borrowed(namespace: Namespace, plain: str) -> str | None:
    """The real name of a module that a box gets from one that it needs, or from a library, and must not load again."""
    top = plain.partition(".")[0]
    if namespace.find_top_level(top):
        return None
    outside = None if top in plain_names else find_outside_boxes(top)
    return namespace.real_name(plain) or (plain if outside and places.is_installed(outside) else None)


def _import_as(names: tuple[str, str]) -> ModuleType:
    """Imports a module by its real name. If there is none, the error has the name asked for, by which pydoc goes."""
    real, asked = names
    try:
        module: ModuleType = bootstrap._gcd_import(real)
    except ModuleNotFoundError as error:
        error.name = asked if error.name == real else error.name
        raise
    return module


def _find(namespace: Namespace, name: str, plain: str, path: Sequence[str] | None) -> ModuleSpec | None:
    if namespace.is_stub(plain):
        from vendorbox.runtime.stubs import stub_spec

        stubs = [stub for stub in namespace.box.stubs if f"{stub}.".startswith(f"{plain}.")]
        namespace.tell_watchers(cures=[f"stub:{stub}" for stub in stubs])
        return stub_spec(name, plain)
    spec = _ask_finders(namespace, name, plain, path, ahead=True)
    if "." in plain:
        spec = spec or find_in(name, list(path or ()))
    else:
        spec = spec or namespace.find_top_level(plain, name) or namespace.find_shadowed(plain, name)
    spec = spec or _ask_finders(namespace, name, plain, path, ahead=False)
    if spec is not None and type(spec.loader) is SourceFileLoader:
        spec.loader = BoxLoader(name, spec.loader.path, namespace)
        spec.cached = spec.loader.cache
    else:  # it is compiled, or it may have gone with a commit. The loader looks after source files
        for place in [spec.origin] if spec is not None and spec.origin else path or ():
            require_unmoved(namespace.box, layout.change_time(place))
    extensions = namespace.box.overlay and namespace.box.overlay.extensions
    if extensions and spec is not None and type(spec.loader) is ExtensionFileLoader:
        in_box = os.path.relpath(spec.loader.path, namespace.box.folder)
        if in_box in extensions.outputs and os.path.islink(spec.loader.path):
            # Jobs on several targets share an outputs folder, whose link leads to the build of the last to start.
            spec.origin = spec.loader.path = os.path.join(namespace.box.home, in_box)
        if extensions.links_torch:
            spec.loader = _TorchFirstLoader(name, spec.loader.path)
    return spec


def _ask_finders(
    namespace: Namespace, name: str, plain: str, path: Sequence[str] | None, *, ahead: bool
) -> ModuleSpec | None:
    found = namespace.ask_finders(plain, path if "." in plain else None, ahead=ahead)
    if found is None and name != plain and "." in plain:  # six's finder builds its names on its own `__name__`
        found = namespace.ask_finders(name, path, ahead=ahead)
    if found is None:
        return None
    from vendorbox.runtime.sandbox.importlib_bootstrap.own_loaders import under_home

    return under_home(found, name, namespace)


def _find_below_library(name: str, path: Sequence[str]) -> ModuleSpec | None:
    """A module that a box's finder supplies in a library's package, such as one that the library has dropped."""
    asker = authors.nearest(sys._getframe(1))
    if asker is None or asker.namespace.finders is None:
        return None
    spec = _ask_finders(asker.namespace, name, name, path, ahead=True)
    if spec is None and find_outside_boxes(name, path) is None:
        spec = _ask_finders(asker.namespace, name, name, path, ahead=False)
    if spec is not None:
        planted.setdefault(name, None)
    return spec


class _TorchFirstLoader(ExtensionFileLoader):
    """Imports torch before a built extension, which serves many environments and so holds no path to it."""

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        bootstrap._gcd_import("torch")
        return super().create_module(spec)


class _AliasLoader:
    """Answers to a name with a module that exists by other means, or under another name."""

    def __init__(self, provide: Callable[[Any], ModuleType], argument: object) -> None:
        self._provide = provide
        self._argument = argument

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = self._provide(self._argument)


def _alias(name: str, provide: Callable[[Any], ModuleType], argument: object) -> ModuleSpec:
    return ModuleSpec(name, _AliasLoader(provide, argument))  # type: ignore[arg-type]


class _AdaptingLoader:
    """Stands in for a library's loader until the module has run."""

    def __init__(self, loader: Any, adaptations: list[Callable[[Any], None]]) -> None:
        self._loader = loader
        self._adaptations = adaptations

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for adapt in self._adaptations:
            adapt(module)
