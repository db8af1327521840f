"""Where an extension's binary goes. A script that lies inside its package leaves that open, so the imports decide."""

from __future__ import annotations

import ast
import os
import warnings
from collections.abc import Collection, Iterator
from dataclasses import replace

from vendorbox.runtime import edits, layout
from vendorbox.runtime.errors import VendorboxError
from vendorbox.runtime.native.extension import Extension
from vendorbox.runtime.native.fallbacks import imported_names


class Places:
    """The places that one box has for its extensions."""

    def __init__(self, top: str, roots: list[str]) -> None:
        self._top = top
        self._roots = roots
        self._sources: dict[str, bytes] = {}
        for name in edits.files_in(top):
            if name.endswith(".py") and os.path.isfile(os.path.join(top, name)):
                with open(os.path.join(top, name), "rb") as file:
                    self._sources[file.name] = file.read()

    def by_name(self, extension: Extension) -> Extension:
        """The extension, moved into its package if that lies under a root of the box and not beside the script."""
        top, *rest = extension.module.split(".")
        if rest and not os.path.isdir(os.path.dirname(extension.place)):
            for root in self._roots:
                if os.path.isdir(os.path.join(root, top)):
                    return replace(extension, root=root, place=os.path.join(root, top, *rest))
        if not layout.is_inside(os.path.realpath(extension.place), self._top):
            raise VendorboxError(f"{extension.module} would lie outside the box", hint="list its sources in `build`")
        return extension

    def by_imports(self, extension: Extension, taken: Collection[str]) -> Extension:
        """The extension, moved if the box imports it from another place and not from its own.

        The places that count are those that its name gives from the script's folder, or from a folder above.
        """
        imported = set(self._imported(extension))
        if extension.place not in imported:
            folder = extension.folder
            while layout.is_inside(folder, self._top):
                place = os.path.join(folder, *extension.module.split("."))
                is_free = place not in taken and not any(map(os.path.exists, (place, place + ".py")))
                if place in imported and is_free and layout.is_inside(os.path.realpath(place), self._top):
                    return replace(extension, place=place)
                folder = os.path.dirname(folder)
        return extension

    def _imported(self, extension: Extension) -> Iterator[str]:
        """The places at which the box's imports look for a module with the extension's last name."""
        name = extension.module.rpartition(".")[2]
        for path, text in self._sources.items():
            for level, parts in _imports_in(text) if name.encode() in text else ():
                starts = [os.path.join(path, *[os.pardir] * level)] if level else [*self._roots, extension.root]
                for end in (number + 1 for number, part in enumerate(parts) if part == name):
                    yield from (os.path.normpath(os.path.join(start, *parts[:end])) for start in starts)


def _imports_in(text: bytes) -> list[tuple[int, list[str]]]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return []
    return [name for node in ast.walk(tree) for name in imported_names(node)]
