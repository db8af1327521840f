"""A box's file that is loaded by its path, as hubconf.py and configs are, is still the box's own code."""

from __future__ import annotations

import os
from importlib.machinery import SourceFileLoader

from vendorbox.runtime.import_locks import bootstrap
from vendorbox.runtime.sandbox import authors, places
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader
from vendorbox.runtime.sandbox.lookups import replace_everywhere

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType
    from typing import Any

    from vendorbox.runtime.sandbox.finder import Finder


def install(finder: Finder) -> None:
    """Routes each of the standard library's ways to load a file by its path."""
    _route_source_loader()
    finder.when_imported("importlib.util", _route_spec_from_file)
    finder.when_imported("runpy", _route_run_path)
    finder.when_imported("imp", _route_imp)


def _loader_in_box(name: str, path: Any) -> BoxLoader | None:
    if places.is_plainly_installed(path):
        return None
    file = os.path.abspath(os.fsdecode(path))
    author = authors.author_of({"__file__": file})
    return None if isinstance(author, str) or file.endswith((".pyc", ".so", ".pyd")) else BoxLoader(name, file, author)


def _load_module(loader: BoxLoader) -> Any:
    """`load_module` for a box's file.

    It runs the file inside whichever module has that name, so the name must be the box's.
    """
    loader.name = loader.namespace.name_for_entry(loader.name)
    return bootstrap._load_module_shim(loader, loader.name)


def _route_source_loader() -> None:
    original_get_code = SourceFileLoader.get_code
    original_load = getattr(SourceFileLoader, "load_module", None)

    def get_code(self: SourceFileLoader, name: str) -> CodeType | None:
        loader = _loader_in_box(self.name, self.path)
        return loader.get_code(name) if loader else original_get_code(self, name)

    def load_module(self: SourceFileLoader, *name: str) -> Any:
        loader = _loader_in_box(self.name, self.path)
        if loader:
            return _load_module(loader)
        return original_load(self, *name) if original_load else None

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    if original_load:
        SourceFileLoader.load_module = load_module  # type: ignore[method-assign, assignment]


def _route_spec_from_file(util: Any) -> None:
    original = util.spec_from_file_location

    def spec_from_file_location(name: str, *arguments: Any, **options: Any) -> Any:
        spec = original(name, *arguments, **options)
        if spec is not None and type(spec.loader) is SourceFileLoader:
            spec.loader = _loader_in_box(name, spec.loader.path) or spec.loader
        return spec

    replace_everywhere({original: spec_from_file_location})


def _route_run_path(runpy: Any) -> None:
    """Routes `runpy.run_path`, which is also how a spawned worker runs the main script again."""
    original = runpy._get_code_from_file

    def get_code_from_file(*arguments: Any) -> Any:
        loader = _loader_in_box("", arguments[-1])
        if loader is None:
            return original(*arguments)
        return loader.get_code(None) if len(arguments) == 1 else (loader.get_code(None), arguments[-1])  # before 3.12

    runpy._get_code_from_file = get_code_from_file


def _route_imp(imp: Any) -> None:
    original = imp.load_source

    def load_source(name: str, pathname: Any, file: Any = None) -> Any:
        loader = _loader_in_box(name, pathname)
        return _load_module(loader) if loader else original(name, pathname, file)

    replace_everywhere({original: load_source})
