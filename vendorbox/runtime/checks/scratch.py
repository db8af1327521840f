"""A throw-away copy of a box and of HOME, since research code writes wherever it runs."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from vendorbox.runtime.trees import copy_tree

_LARGE_FILE = 64 << 20


def copy_box(source: str, copy: str) -> None:
    copy_tree(source, copy, _LARGE_FILE)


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
