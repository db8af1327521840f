"""The finders and path hooks that a box adds. They serve that box, and those that need it."""

from __future__ import annotations

import _thread
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.sandbox import authors, places
from vendorbox.runtime.sandbox.namespace import Namespace, find_in, find_outside_boxes, with_finders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def finders_of(namespace: Namespace) -> OwnFinders:
    """The box's import hooks. They are made when it first looks at them."""
    if namespace.finders is None:
        if not with_finders:
            _route_path_finder()
        namespace.finders = OwnFinders(namespace)
        with_finders.append(namespace)
    finders: OwnFinders = namespace.finders
    return finders


def take_from_process() -> None:
    """Moves each hook that a box has written from the real `sys` to the box's. It gets there by `os.sys`, for one."""
    for list_name in ("meta_path", "path_hooks"):
        for hook in getattr(sys, list_name)[:]:
            _take(hook, list_name)


def _take(hook: Any, list_name: str) -> None:
    author = authors.box_that_wrote(hook)
    if author is None or author.owns_process:
        return
    real = getattr(sys, list_name)
    is_ahead = real.index(hook) < (real.index(PathFinder) if PathFinder in real else len(real) - 1)
    real.remove(hook)
    own = getattr(finders_of(author), list_name)
    own.insert(0 if is_ahead else len(own), hook)


class OwnFinders:
    """A box's `sys.meta_path`, `sys.path_hooks` and `sys.path_importer_cache`. They are asked by plain names."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        self.meta_path: list[Any] = sys.meta_path[:]
        self.path_hooks: list[Any] = sys.path_hooks[:]
        self.path_importer_cache: dict[str, Any] = {}
        self._inherited = [*sys.meta_path, *sys.path_hooks]
        self._asking: set[tuple[int, str]] = set()

    def find(self, plain: str, path: Sequence[str] | None, *, ahead: bool) -> ModuleSpec | None:
        """What those of the box's hooks find that come `ahead` of Python's search of folders, or else behind it."""
        question = (_thread.get_ident(), plain)
        if question in self._asking:  # a finder may import, or ask the others
            return None
        self._asking.add(question)
        try:
            spec = self._ask(plain, path, ahead)
            return spec if spec is not None and self._is_own(spec, plain, path) else None
        finally:
            self._asking.discard(question)

    def _is_added(self, hook: object) -> bool:
        return not any(hook is each for each in self._inherited)

    def _ask(self, plain: str, path: Sequence[str] | None, ahead: bool) -> ModuleSpec | None:
        finders = self.meta_path[:]
        middle = finders.index(PathFinder) if PathFinder in finders else len(finders)
        for finder in filter(self._is_added, finders[:middle] if ahead else finders[middle:]):
            spec = _answer(finder, plain, path)
            if spec is not None:
                return spec
        return self._ask_path_hooks(plain, path) if ahead and any(map(self._is_added, self.path_hooks)) else None

    def _ask_path_hooks(self, plain: str, path: Sequence[str] | None) -> ModuleSpec | None:
        namespace = self._namespace
        for entry in list(namespace.path if path is None else path):
            if path is None and entry in namespace.installed:
                if getattr(find_in(plain, [entry]), "loader", None):
                    return None
            elif isinstance(entry, str):
                folder = namespace.as_meant(entry) if path is None else entry
                finder = self._finder_for(folder if os.path.exists(folder) else entry)  # it may only be a marker
                spec = _answer(finder, plain) if finder else None
                if spec is not None and spec.loader is not None:
                    return spec
        return None

    def _finder_for(self, entry: str) -> Any:
        if self.path_importer_cache.get(entry) is None:
            for hook in self.path_hooks:
                try:
                    self.path_importer_cache[entry] = hook(entry)
                    break
                except ImportError:
                    continue
        return self.path_importer_cache.get(entry)

    def _is_own(self, spec: ModuleSpec, plain: str, path: Sequence[str] | None) -> bool:
        """Whether the hook has a module of its own to give, and has not passed on what Python finds anyway."""
        top = plain.partition(".")[0]
        outside = None if top in self._namespace.homes else find_outside_boxes(plain, path)
        if outside is None or _place_of(outside) != _place_of(spec):
            return True
        is_changed = type(spec.loader) is not type(outside.loader) and spec.has_location
        if is_changed and places.is_installed(outside) and not _is_standard_library(str(outside.origin)):
            box = self._namespace.box.name
            raise BoxError(
                f"an import hook of box `{box}` would load the installed `{plain}` in its own way, and others use that",
                hint=f"add its package to boxes.{box}.private, or start the script with `vendorbox run --box {box}`",
            )
        return False


def _answer(finder: Any, plain: str, *path: Any) -> ModuleSpec | None:
    if hasattr(finder, "find_spec"):
        spec: ModuleSpec | None = finder.find_spec(plain, *path, None)
        return spec
    loader = finder.find_module(plain, *path)  # as before Python 3.4
    return None if loader is None else ModuleSpec(plain, loader)


def _place_of(spec: ModuleSpec) -> object:
    return spec.origin or list(spec.submodule_search_locations or ()) or spec


def _is_standard_library(file: str) -> bool:
    return layout.is_inside(file, os.path.dirname(os.__file__)) and not places.is_plainly_installed(file)


def _route_path_finder() -> None:
    """Makes `PathFinder` search the box's path where a box's finder passes a question on to it."""
    original = PathFinder.find_spec.__func__  # type: ignore[attr-defined]

    def find_spec(cls: Any, fullname: str, path: Any = None, target: Any = None) -> Any:
        author = authors.author_of(sys._getframe(1).f_globals) if path is None else None
        if isinstance(author, Namespace):
            ahead, behind = author.own_folders()
            path = [*ahead, *author.installed, *behind]
        return original(cls, fullname, path, target)

    PathFinder.find_spec = classmethod(find_spec)  # type: ignore[method-assign, assignment]
