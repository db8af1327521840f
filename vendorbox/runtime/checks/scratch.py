"""A throw-away copy of a box and of HOME, since research code writes wherever it runs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from vendorbox.runtime import layout

_LARGE_FILE = 64 << 20
_LARGE_FOLDER = 1000  # entries
_LEFT_OUT = (".git", ".vendorbox", "__pycache__")


def copy_box(source: str, copy: str) -> None:
    """Weights and data sets are linked, which keeps this quick."""
    top = Path(source).resolve()
    _copy_folder(top, Path(copy), top)


def _copy_folder(source: Path, copy: Path, top: Path) -> None:
    entries = list(os.scandir(source))
    is_data = len(entries) > _LARGE_FOLDER and not any(entry.name.endswith(".py") for entry in entries)
    if source != top and (is_data or (source / "pyvenv.cfg").exists()):
        copy.symlink_to(source, target_is_directory=True)
        return
    copy.mkdir(parents=True)
    for entry in entries:
        path, twin = Path(entry.path), copy / entry.name
        if entry.name in _LEFT_OUT:
            continue
        if entry.is_symlink():
            target = os.path.realpath(path)
            twin.symlink_to(os.path.relpath(target, source) if layout.is_inside(target, str(top)) else target)
        elif entry.is_dir() and os.access(path, os.R_OK):
            _copy_folder(path, twin, top)
        elif entry.is_file() and entry.stat().st_size <= _LARGE_FILE and os.access(path, os.R_OK):
            shutil.copy(path, twin)
        else:
            twin.symlink_to(path)


def make_room(copy: str, name: str) -> str:
    """A free path in the copy, with no link on the way that could lead to the user's real data."""
    path = Path(copy)
    for part in Path(name).parts:
        path = path / part
        if path.is_symlink():
            path.unlink()
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()
    return str(path)


def make_home(home: str) -> dict[str, str | None]:
    """Gives the variables for a check. Weights that the user has downloaded already stay within reach."""
    os.mkdir(home)
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    kept = {
        "TORCH_HOME": cache / "torch",
        "HF_HOME": cache / "huggingface",
        "PYTHONUSERBASE": Path.home() / ".local",  # the environment may have packages there
    }
    return {
        **{name: os.environ.get(name, str(folder)) for name, folder in kept.items() if folder.is_dir()},
        **dict.fromkeys(("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME")),
        # A proxy on this machine would get a download past the check's guard.
        **dict.fromkeys(name for name in os.environ if name.lower().endswith("_proxy")),
        "HOME": home,
    }
