"""Where a project keeps things. The tool and the runtime both go by this module."""

from __future__ import annotations

import os
import sys
import zlib

from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.stored_json import read_json

MANIFEST = "vendorbox.toml"
LOCK = "vendorbox.lock"
UV_LOCK = "uv.lock"

DEFAULT_STATE_FOLDER = ".vendorbox"
DEFAULT_OUTPUTS = "outputs"
COPY_RECORDS = ".vendorbox-copy"  # in a box's outputs folder
COPY_RECORD = "copied.json"  # there, it tells the box's files from the outputs

# The state folder's entries that the runtime and the quickest commands use. project/state_folder.py has the table.
GIT_IGNORE = ".gitignore"
STATE = "state.json"
BUSY = "busy"
UNFINISHED = "unfinished"
ENVIRONMENTS = "envs"
PRIVATE = "private"
OVERLAYS = "overlays"
BUILDS = "builds"
EDITING = "editing"
COPIES = "copies"
DATA = "data"
MACHINES = "machines"
BYTECODE = "bytecode"
RUNTIME_COPY = "runtime"
FROZEN = "frozen.json"

ENVIRONMENT_RECORD = "vendorbox.json"
PRIVATE_RECORD = ".vendorbox.json"

CHECK_VARIABLE = "VENDORBOX_CHECK"  # names the job's file to every interpreter that a check starts
VERSIONS_VARIABLE = "VENDORBOX_VERSIONS"  # tells a box's own interpreter which versions its parent has
COPY_VARIABLE = "VENDORBOX_COPY"  # as BOX=FOLDER, it tells each interpreter of `run --box` where that runs the box
LOG_SUFFIXES = (".log", ".out", ".err")
NEVER = 1 << 63  # later than the time of any file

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
    return nearest_project(*starts)


def nearest_project(*starts: str) -> str | None:
    """The nearest folder with a manifest above one of `starts`, whatever VENDORBOX_PROJECT says."""
    for start in starts:
        folder = os.path.realpath(start)
        below = None
        while folder != below:
            if os.path.isfile(os.path.join(folder, MANIFEST)):
                return folder
            below = folder
            folder = os.path.dirname(folder)
    return None


def require_project(*starts: str) -> str:
    """As `find_project`, but raises with a hint where there is none."""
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
    """The name of a project's own folder in VENDORBOX_STATE_DIR, which is set once for a whole machine."""
    return f"{os.path.basename(root)}-{zlib.crc32(os.fsencode(root)):08x}"


def state_folder(root: str) -> str:
    """The folder for all that git ignores: environments, unpacked releases, reports and the runtime's copy."""
    name = state_name(root)
    elsewhere = os.environ.get("VENDORBOX_STATE_DIR")
    if elsewhere:
        return os.path.join(os.path.abspath(os.path.expanduser(elsewhere)), name)
    # An editor starts the environment without that variable. Its place still tells, or that of the runtime's copy.
    for inside in (os.path.realpath(sys.prefix), os.path.dirname(RUNTIME)):
        folder = os.path.dirname(os.path.dirname(inside))
        if os.path.basename(folder) == name:
            return folder
    return os.path.join(root, DEFAULT_STATE_FOLDER)


def make_state_folder(folder: str) -> None:
    """Makes the state folder if it is missing, and hides it from git."""
    ignore = os.path.join(folder, GIT_IGNORE)
    if not os.path.exists(ignore):
        os.makedirs(folder, exist_ok=True)
        with open(ignore, "w") as file:
            file.write("*\n")


def environment_folder(state: str, target: str) -> str:
    """Where the environment that vendorbox makes for a target lies."""
    return os.path.join(state, ENVIRONMENTS, target)


def own_prefix() -> str:
    """The folder of this process's environment. `uv run --with` starts Python in a passing one that extends it."""
    try:
        with open(os.path.join(sys.prefix, "pyvenv.cfg"), "rb") as file:
            _, found, rest = file.read().partition(b"\nextends-environment = ")
    except OSError:
        return sys.prefix
    return os.fsdecode(rest.splitlines()[0]) if found else sys.prefix


def environment_name(state: str, prefix: str) -> str:
    """The name under which builds and private packages are kept for the environment with this `sys.prefix`."""
    prefix = os.path.realpath(prefix)
    state = os.path.realpath(state)
    if os.path.dirname(prefix) == os.path.join(state, ENVIRONMENTS):
        return os.path.basename(prefix)
    record = read_json(os.path.join(prefix, ENVIRONMENT_RECORD)) or {}
    if "state" in record and os.path.realpath(os.path.join(prefix, record["state"])) == state:  # uv's, once synced
        return str(record["target"])
    return f"env-{zlib.crc32(os.fsencode(prefix)):08x}"


def uv_environment(workspace: str) -> str:
    """Where uv keeps the environment of the workspace in this folder. A snapshot has its own, whatever it inherits."""
    place = os.environ.get("UV_PROJECT_ENVIRONMENT")
    if not place or os.path.exists(os.path.join(state_folder(workspace), FROZEN)):
        place = ".venv"
    return os.path.normpath(os.path.join(workspace, place))


def isolated_name(environment: str, box: str) -> str:
    """The name of a box's own environment, beside the lab's or beside another box's."""
    return f"{environment.partition('+')[0]}+{box}"


def owner_of(environment: str) -> str | None:
    """The box that has the named environment to itself, if any. Those of `compare` are named LAB+BOX+torch1.3.1."""
    parts = environment.split("+")
    return parts[1] if len(parts) > 1 else None


def private_folder(state: str, environment: str, box: str) -> str:
    """Where a box's private packages lie, for one environment."""
    return os.path.join(state, PRIVATE, environment, box)


def overlay_folder(state: str, environment: str | None, box: str) -> str:
    """Where a box's overlay lies. One with patches alone serves every environment, and is asked for with None."""
    if environment:
        return os.path.join(state, BUILDS, environment, box)
    return os.path.join(state, OVERLAYS, box)


def overlay_record(overlay: str) -> str:
    """The file that says what an overlay was made from."""
    return os.path.join(os.path.dirname(overlay), f".{os.path.basename(overlay)}+made.json")


def overlay_links(overlay: str) -> str:
    """The file that lists an overlay's links to new files of its checkout."""
    return os.path.join(os.path.dirname(overlay), f".{os.path.basename(overlay)}+links")


def editing_record(state: str, box: str) -> str:
    """The file that exists while a box is being edited."""
    return os.path.join(state, EDITING, box, "editing.json")


def copy_record(state: str, box: str) -> str:
    """The name under which the inventory of a git box with no history is kept."""
    return os.path.join(state, COPIES, box)


def interpreter_in(environment: str) -> str:
    """The path of an environment's Python."""
    if sys.platform == "win32":
        return os.path.join(environment, "Scripts", "python.exe")
    return os.path.join(environment, "bin", "python")


def is_inside(path: str, folder: str) -> bool:
    """Whether a path is the folder or lies below it, going by their text alone."""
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


def git_store(checkout: str) -> str:
    """The folder that holds a checkout's history: its `.git`, or the one that a file of that name leads to."""
    link = os.path.join(checkout, ".git")
    line = text_of(link)
    return os.path.join(checkout, line[len("gitdir:") :].strip()) if line else link


def text_of(path: str) -> str:
    """The text of a small file, without the space around it. Empty if there is no such file to read."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read().strip())
    except OSError:
        return ""


def change_time(path: str) -> int:
    """When a file last changed, which unlike its other times cannot be set. `NEVER` if it is missing."""
    try:
        return time_of(os.stat(path))
    except OSError:
        return NEVER


def time_of(status: os.stat_result) -> int:
    """The `change_time` of a file with this status. Windows has only the time of the last write."""
    return status.st_mtime_ns if sys.platform == "win32" else status.st_ctime_ns


def fingerprint(path: str) -> str | None:
    """A short checksum of a file, to tell later that it has changed. None if it is missing."""
    try:
        with open(path, "rb") as file:
            return fingerprint_of(file.read())
    except FileNotFoundError:
        return None


def fingerprint_of(data: bytes) -> str:
    """The `fingerprint` of these bytes. It avoids hashlib, whose import costs more than all of `use`."""
    return f"{len(data)}-{zlib.crc32(data):08x}"
