"""The one table of what the state folder, .vendorbox/, holds, and of how commands treat each entry."""

from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from vendorbox.runtime import layout


class InSnapshot(Enum):
    """How a snapshot takes an entry."""

    LEFT_OUT = auto()  # it is about the project's past, or the snapshot makes its own
    AS_FILES = auto()
    AS_PACKAGES = auto()  # large binaries are linked
    AS_LOCKS = auto()  # logins are taken out


@dataclass(frozen=True)
class _Rules:
    name: str
    in_snapshot: InSnapshot = InSnapshot.LEFT_OUT
    is_watched: bool = False  # a change anywhere in it could give `sync` something to do
    leftovers: str | None = None  # a pattern for the folders in it that only a killed command leaves
    users_files: str | None = None  # a pattern for what it holds of the user's, which must outlive a failed command


class StateEntry(Enum):
    """A file or folder at the top of the state folder."""

    GIT_IGNORE = _Rules(layout.GIT_IGNORE)
    # What the last sync put in place, for the runtime.
    STATE = _Rules(layout.STATE, is_watched=True)
    # Locked by the command that is changing the project.
    BUSY = _Rules(layout.BUSY)
    # That command's journal, which a kill leaves behind.
    UNFINISHED = _Rules(layout.UNFINISHED, is_watched=True)
    # Marks a state folder that was made for a project's first command, until that command has ended.
    FRESH = _Rules("fresh")
    # What a running command needs room for.
    SCRATCH = _Rules("scratch", leftovers="*")

    # The copy of the runtime that the lab's interpreters import.
    RUNTIME = _Rules(layout.RUNTIME_COPY, InSnapshot.AS_FILES, is_watched=True)
    # One environment for each target and each isolated box. A snapshot takes those of its targets.
    ENVIRONMENTS = _Rules(layout.ENVIRONMENTS)
    # The private packages of boxes, for each environment.
    PRIVATE = _Rules(layout.PRIVATE, InSnapshot.AS_PACKAGES)
    # The packages of isolated boxes, where the lock has none for them.
    UNLOCKED = _Rules("unlocked", InSnapshot.AS_LOCKS)
    # For each machine that shares the folder: its target, and the stamps of its syncs.
    MACHINES = _Rules(layout.MACHINES, InSnapshot.AS_FILES)

    # The unpacked boxes from PyPI and from archives, and those archives.
    SOURCES = _Rules(
        "sources", InSnapshot.AS_FILES, is_watched=True, leftovers=".unpacking-*", users_files="*-edited-*"
    )
    # The inventories of git boxes that have no history.
    COPIES = _Rules(layout.COPIES, InSnapshot.AS_FILES, is_watched=True)
    # The overlays that have only patches and pinned files.
    OVERLAYS = _Rules(layout.OVERLAYS, InSnapshot.AS_FILES, is_watched=True)
    # The overlays with built extensions, for each environment.
    BUILDS = _Rules(layout.BUILDS, InSnapshot.AS_FILES, is_watched=True)
    # A folder for each box that is being edited.
    EDITING = _Rules(layout.EDITING, InSnapshot.AS_FILES, is_watched=True)
    # The links through which overlays reach the lab's data on this machine.
    DATA = _Rules(layout.DATA)
    # The pinned files, by hash.
    FILES = _Rules("files", InSnapshot.AS_FILES, is_watched=True)
    # The links to them that have been made in the project, for the files that belong to no box.
    LAB_FILES = _Rules("lab-files.json", InSnapshot.AS_FILES, is_watched=True)

    # What --force has taken out of boxes, and what a running command has set aside.
    DISCARDED = _Rules("discarded", users_files="*")
    # What was written over pinned files.
    WRITTEN_OVER = _Rules("written-over", users_files="*")

    BYTECODE = _Rules(layout.BYTECODE)
    # The output of builds.
    LOGS = _Rules("logs")
    # The last results of checks, and their traces.
    REPORTS = _Rules("reports")
    # The folders of Slurm jobs that are under way.
    SLURM = _Rules("slurm")
    # The packages of snapshots that lie on another file system.
    SNAPSHOTS = _Rules("snapshots")
    # In a snapshot: its original, and the packages that could not be copied.
    FROZEN = _Rules(layout.FROZEN)
    # In a snapshot: the path dependencies that lay outside its original.
    OUTSIDE = _Rules("outside", InSnapshot.AS_FILES)
    # What `ide` wrote, to tell it from the user's own settings.
    EDITORS = _Rules("editors.json")

    def path_in(self, state_folder: Path) -> Path:
        """Where this entry lies. It may not exist."""
        return state_folder / self.value.name


def watched_entries(state_folder: Path) -> list[Path]:
    """The entries in which any change could give `sync` something to do."""
    return [entry.path_in(state_folder) for entry in StateEntry if entry.value.is_watched]


def leftovers_in(state_folder: Path) -> list[Path]:
    """The folders that a killed command has left, and that nothing needs."""
    patterns = {entry.path_in(state_folder): entry.value.leftovers for entry in StateEntry}
    return _matching(patterns)


def users_files_in(state_folder: Path) -> list[Path]:
    """The work of the user's that commands have put there for safety."""
    patterns = {entry.path_in(state_folder): entry.value.users_files for entry in StateEntry}
    return _matching(patterns)


def overlays_of(state_folder: Path, box: str) -> list[Path]:
    """Every overlay that a box has, for any environment."""
    shared = StateEntry.OVERLAYS.path_in(state_folder).glob(box)
    built = StateEntry.BUILDS.path_in(state_folder).glob(f"*/{box}")
    return [*shared, *built]


def _matching(patterns: dict[Path, str | None]) -> list[Path]:
    return [path for folder, pattern in patterns.items() if pattern for path in folder.glob(pattern)]
