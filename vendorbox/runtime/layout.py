"""Where a project keeps things. The tool and the runtime both go by this module."""

from __future__ import annotations

import os
import sys
import zlib

from vendorbox.runtime.errors import BoxError

MANIFEST = "vendorbox.toml"
LOCK = "vendorbox.lock"
STATE = "state.json"
BUSY = "busy"  # locked by the command that is changing the project
UNFINISHED = "unfinished"  # that command's journal, which a kill leaves behind
ENVIRONMENT_RECORD = "vendorbox.json"
PRIVATE_RECORD = ".vendorbox.json"

RUNTIME = os.path.dirname(os.path.abspath(__file__))
SHIM = os.path.join(RUNTIME, "shim")

# Git's hooks export these, and they outrank the working directory.
GIT_REPOSITORY_VARIABLES = frozenset(
    {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX"}
)


def find_project(*starts: str) -> str | None:
    """The folder of the manifest: VENDORBOX_PROJECT, or the nearest above one of `starts`."""
    chosen = os.environ.get("VENDORBOX_PROJECT")
    if chosen:
        root = os.path.realpath(os.path.expanduser(chosen))
        return root if os.path.isfile(os.path.join(root, MANIFEST)) else None
    for start in starts:
        folder, below = os.path.realpath(start), None
        while folder != below:
            if os.path.isfile(os.path.join(folder, MANIFEST)):
                return folder
            folder, below = os.path.dirname(folder), folder
    return None


def require_project(*starts: str) -> str:
    root = find_project(*starts)
    if root is not None:
        return root
    chosen = os.environ.get("VENDORBOX_PROJECT")
    error = BoxError(
        f"VENDORBOX_PROJECT is {chosen}, which holds no {MANIFEST}"
        if chosen
        else f"no {MANIFEST} in {starts[0]} or above it",
        hint="run `vendorbox init` to start a project, or set VENDORBOX_PROJECT to the folder of one",
    )
    error.exit_status = 2
    raise error


def state_name(root: str) -> str:
    """VENDORBOX_STATE_DIR is set once per machine, so each project gets a folder of its own in it."""
    return f"{os.path.basename(root)}-{zlib.crc32(os.fsencode(root)):08x}"


def state_folder(root: str) -> str:
    """What git ignores: environments, unpacked releases, reports, the runtime's copy."""
    name = state_name(root)
    elsewhere = os.environ.get("VENDORBOX_STATE_DIR")
    if elsewhere:
        return os.path.join(os.path.abspath(os.path.expanduser(elsewhere)), name)
    # An editor starts the environment without that variable. Its place still tells.
    beside_environment = os.path.dirname(os.path.dirname(os.path.realpath(sys.prefix)))
    if os.path.basename(beside_environment) == name:
        return beside_environment
    return os.path.join(root, ".vendorbox")


def make_state_folder(folder: str) -> None:
    ignore = os.path.join(folder, ".gitignore")
    if not os.path.exists(ignore):
        os.makedirs(folder, exist_ok=True)
        with open(ignore, "w") as file:
            file.write("*\n")


def environment_folder(state: str, target: str) -> str:
    return os.path.join(state, "envs", target)


def environment_name(state: str, prefix: str) -> str:
    """For the environment that has this `sys.prefix`. What is kept for each environment goes by it."""
    prefix = os.path.realpath(prefix)
    is_managed = os.path.dirname(prefix) == os.path.join(os.path.realpath(state), "envs")
    return os.path.basename(prefix) if is_managed else f"env-{zlib.crc32(os.fsencode(prefix)):08x}"


def isolated_name(environment: str, box: str) -> str:
    """The name of a box's own environment, beside the lab's or beside another box's."""
    return f"{environment.partition('+')[0]}+{box}"


def owner_of(environment: str) -> str | None:
    """The box whose own it is. `compare` makes more of them, named LAB+BOX+torch1.3.1."""
    return [*environment.split("+"), None][1]


def private_folder(state: str, environment: str, box: str) -> str:
    return os.path.join(state, "private", environment, box)


def overlay_folder(state: str, environment: str | None, box: str) -> str:
    """One with patches alone serves every environment."""
    return os.path.join(state, *(("builds", environment) if environment else ("overlays",)), box)


def overlay_record(overlay: str) -> str:
    return os.path.join(os.path.dirname(overlay), f".{os.path.basename(overlay)}+made.json")


def editing_record(state: str, box: str) -> str:
    return os.path.join(state, "editing", box, "editing.json")


def interpreter_in(environment: str) -> str:
    if sys.platform == "win32":
        return os.path.join(environment, "Scripts", "python.exe")
    return os.path.join(environment, "bin", "python")


def is_inside(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


def is_half_changed(state: str) -> bool:
    """Whether a command was killed after some of its steps, and none has cleared up since."""
    try:
        if not os.path.getsize(os.path.join(state, UNFINISHED)):
            return False
        import fcntl

        with open(os.path.join(state, BUSY), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
            return os.path.exists(os.path.join(state, UNFINISHED))
    except FileNotFoundError:
        return os.path.exists(os.path.join(state, UNFINISHED))
    except (OSError, ImportError):  # it is still at work, or this system cannot tell
        return False


def fingerprint(path: str) -> str | None:
    """Tells that a file changed."""
    try:
        with open(path, "rb") as file:
            return fingerprint_of(file.read())
    except FileNotFoundError:
        return None


def fingerprint_of(data: bytes) -> str:
    """Not hashlib, whose import costs more than all of `use`."""
    return f"{len(data)}-{zlib.crc32(data):08x}"
