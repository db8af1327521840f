"""A check's throw-away HOME and TMPDIR, since research code writes wherever it runs."""

from __future__ import annotations

import os
import shutil
from collections import deque
from contextlib import suppress
from pathlib import Path

_DOWNLOAD_CACHES = (
    "TORCH_HOME",
    "HF_HOME",
    "HF_HUB_CACHE",
    "HUGGINGFACE_HUB_CACHE",
    "HF_DATASETS_CACHE",
    "TRANSFORMERS_CACHE",
)
# Without these, their folders lie in HOME.
_UNSET = (
    *("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_RUNTIME_DIR"),
    *("TRITON_HOME", "MPLCONFIGDIR", "HF_MODULES_CACHE", "WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"),
)
_MOST_LINKED = 300  # entries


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


def make_home(space: str) -> dict[str, str | None]:
    """Makes a check's HOME and TMPDIR, and gives its variables.

    Weights that the user has downloaded stay within reach.
    """
    home = os.path.join(space, "home")
    temporary = os.path.join(space, "tmp")
    os.mkdir(home)
    os.mkdir(temporary)
    linked_caches = {
        name: _link_cache(cache, linked_cache_of(name, space)) for name, cache in download_caches().items()
    }
    packages = Path.home() / ".local"  # the environment may have some there
    return {
        **dict.fromkeys(_DOWNLOAD_CACHES),
        **linked_caches,
        **({"PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE", str(packages))} if packages.is_dir() else {}),
        **dict.fromkeys(_UNSET),
        # A proxy on this machine would get a download past the check's guard.
        **dict.fromkeys(name for name in os.environ if name.lower().endswith("_proxy")),
        **{name: temporary for name in ("TMP", "TEMP") if name in os.environ},
        "TMPDIR": temporary,
        "HOME": home,
    }


def download_caches() -> dict[str, str]:
    """The user's folders of downloaded weights and data that exist, by variable."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    usual = {"TORCH_HOME": str(cache / "torch"), "HF_HOME": str(cache / "huggingface")}
    named = {name: os.path.expanduser(os.environ.get(name) or usual.get(name, "")) for name in _DOWNLOAD_CACHES}
    return {name: os.path.realpath(folder) for name, folder in named.items() if _can_enter(folder)}


def linked_cache_of(variable: str, space: str) -> str:
    """Where a check finds the download cache that a variable names."""
    return os.path.join(space, "downloads", variable)


def _can_enter(folder: str) -> bool:
    return os.path.isdir(folder) and os.access(folder, os.R_OK)


def _link_cache(cache: str, linked: str) -> str:
    """Imitates a cache with folders of links, since a library takes locks in its cache even to read."""
    waiting = deque([(cache, linked)])
    count = 0
    try:
        os.makedirs(os.path.dirname(linked), exist_ok=True)
        while waiting:
            folder, target = waiting.popleft()
            can_enter = count < _MOST_LINKED and _can_enter(folder)
            names = [name for name in os.listdir(folder) if not name.endswith((".lock", ".locks"))] if can_enter else []
            if folder == cache or (can_enter and len(names) <= _MOST_LINKED):
                os.mkdir(target)
                waiting.extend((os.path.join(folder, name), os.path.join(target, name)) for name in names)
                count += len(names)
            else:
                os.symlink(folder, target)
    except OSError:  # Windows may allow no links
        return cache
    return linked


def remove(path: str) -> None:
    """Deletes a file or a folder, as far as that is possible."""
    if os.path.isdir(path) and not os.path.islink(path):
        _remove_folder(path)
    else:
        with suppress(OSError):
            os.unlink(path)


def _remove_folder(folder: str) -> None:
    """Deletes a folder, with the parts that even their owner may not read.

    An overlay leaves such, and so may a check.
    """
    shutil.rmtree(folder, ignore_errors=True)
    for parent, names, _ in os.walk(folder):
        for name in names:
            path = os.path.join(parent, name)
            if not os.path.islink(path):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
