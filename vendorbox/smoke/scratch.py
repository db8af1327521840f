"""A throw-away copy of a box and of HOME, since research code writes wherever it runs."""

import os
import shutil
from pathlib import Path

_LARGE_FILE = 64 << 20
_LARGE_FOLDER = 1000  # entries
_LEFT_OUT = (".git", ".vendorbox", "__pycache__")


def copy_box(source: Path, copy: Path) -> None:
    """Weights and data sets are linked, which keeps this quick."""
    _copy_folder(source.resolve(), copy, source.resolve())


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
            target = Path(os.path.realpath(path))
            twin.symlink_to(os.path.relpath(target, source) if target.is_relative_to(top) else target)
        elif entry.is_dir():
            _copy_folder(path, twin, top)
        elif entry.is_file() and entry.stat().st_size <= _LARGE_FILE:
            shutil.copy(path, twin)
        else:
            twin.symlink_to(path)


def scratch_home(home: Path) -> dict[str, str | None]:
    """Variables for a check. Weights that the user has downloaded already stay within reach."""
    home.mkdir()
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
        "HOME": str(home),
    }
