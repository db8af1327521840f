"""Keeps pytest's search for the lab's tests out of other people's code, and out of the copies that `run --box` makes.

pytest would import a box's `utils` under its plain name, where the lab's tests then find it.
"""

from __future__ import annotations

import os
import sys
from importlib import import_module

from vendorbox.runtime import layout
from vendorbox.runtime.outputs.place import is_outputs_folder
from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pathlib import Path
    from typing import Any

_METADATA = {
    "METADATA": "Name: vendorbox\nVersion: 0\n",
    "entry_points.txt": f"[pytest11]\nvendorbox = {__name__}\n",
}
_is_loaded = False


def as_distributions() -> list[object]:
    """This plugin as a package, until pytest has loaded it. A real package would show in `pip freeze`."""
    if _is_loaded:
        return []
    library = import_module("importlib.metadata" if sys.version_info >= (3, 8) else "importlib_metadata")
    methods = {"read_text": staticmethod(_METADATA.get), "locate_file": staticmethod(os.path.abspath)}
    return [type("Distribution", (library.Distribution,), methods)()]


def pytest_addoption() -> None:
    """pytest calls this as it loads the plugin, before any code of the lab's."""
    global _is_loaded
    _is_loaded = True


def pytest_unconfigure() -> None:
    """Offers the plugin again, for another `pytest.main()`."""
    global _is_loaded
    _is_loaded = False


def pytest_ignore_collect(collection_path: Path, config: Any) -> bool | None:
    """pytest does not ask about a folder that its command line or `testpaths` names, or that holds such a one."""
    folder = os.path.realpath(collection_path)
    if not os.path.isdir(folder):
        return None
    if is_outputs_folder(folder):
        return True
    above = os.path.dirname(folder)
    root = layout.nearest_project(above)
    if root is None or folder not in _checkouts(root):
        return None
    named = (os.path.realpath(config.invocation_params.dir / each) for each in config.args)
    is_asked_for = any(layout.is_inside(above, each) and not layout.is_inside(root, each) for each in named)
    return None if is_asked_for else True  # as by `pytest external`


def _checkouts(root: str) -> list[str]:
    """Those of git boxes. A `path` box may be the lab's own code."""
    state = read_json(os.path.join(layout.state_folder(root), layout.STATE)) or {}
    boxes = state.get("boxes", {}).values()
    return [os.path.realpath(os.path.join(root, box["folder"])) for box in boxes if box["kind"] == "git"]
