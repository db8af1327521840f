"""Keeps the bounds in a project's `tool.uv` from `uv pip`, which would apply them to everything.

They would replace the locked versions in an install, and reach the packages that a box has for itself. The resolver
passes them on where they belong.
"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vendorbox.project.manifest.dependencies.folders import PYPROJECT, PackageFolder
from vendorbox.project.manifest.dependencies.places import Places
from vendorbox.support.urls import is_url

_BOUNDS = ("constraint-dependencies", "exclude-dependencies", "override-dependencies", "build-constraint-dependencies")
_PATHS = ("url", "find-links", "index-url", "extra-index-url", "cache-dir")


@contextmanager
def without_bounds(root: Path) -> Iterator[list[str]]:
    """Gives the options with which uv reads a copy of the project's settings without their bounds, if any."""
    places = Places(root)
    folder = PackageFolder(places.origin, places)
    holder = folder.workspace or folder
    top = places.find(holder.path)
    if holder.uv.values.keys().isdisjoint(_BOUNDS) or (top / "uv.toml").is_file():  # which uv reads in their place
        yield []
        return
    import tomlkit

    settings = {key: value for key, value in holder.uv.values.items() if key not in (*_BOUNDS, "workspace", "sources")}
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
        Path(scratch, PYPROJECT).write_text(tomlkit.dumps({"tool": {"uv": _from(top, settings)}}), "utf-8")
        yield [f"--project={scratch}"]


def _from(folder: Path, value: Any, key: str = "") -> Any:
    """Settings in which each path is absolute."""
    if isinstance(value, dict):
        return {name: _from(folder, each, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_from(folder, each, key) for each in value]
    return str(folder / value) if key in _PATHS and isinstance(value, str) and not is_url(value) else value
