"""A project's folders on this machine."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vendorbox.errors import UsageError
from vendorbox.project.limits import MANIFEST_MIB
from vendorbox.project.lock import Lock, read_lock
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest, parse_manifest
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import layout
from vendorbox.support.files import read_bounded


@dataclass(frozen=True)
class Project:
    """A lab's project, known by the folder of its manifest."""

    root: Path

    @classmethod
    def find(cls) -> "Project":
        """The project around the working directory, or the one that VENDORBOX_PROJECT names."""
        return cls(Path(layout.require_project(os.getcwd())))

    @classmethod
    def begin(cls) -> "Project":
        """A project in the folder where a new manifest would go."""
        root = Path(os.environ.get("VENDORBOX_PROJECT") or ".").expanduser().resolve()
        if not root.is_dir():
            raise UsageError(f"VENDORBOX_PROJECT is {root}, which is not a folder", hint="correct it, or unset it")
        return cls(root)

    @classmethod
    def find_or_begin(cls) -> "Project":
        """For the commands that start a project where there is none."""
        root = layout.find_project(os.getcwd())
        return cls(Path(root)) if root else cls.begin()

    @property
    def manifest_path(self) -> Path:
        return self.root / layout.MANIFEST

    @property
    def lock_path(self) -> Path:
        return self.root / layout.LOCK

    @cached_property
    def state_folder(self) -> Path:
        return Path(layout.state_folder(str(self.root)))

    def state_entry(self, entry: StateEntry) -> Path:
        """Where an entry of the state folder lies."""
        return entry.path_in(self.state_folder)

    def environment_name(self, prefix: Path) -> str:
        """The name under which builds and private packages are kept for the environment in this folder."""
        return layout.environment_name(str(self.state_folder), str(prefix))

    def environment(self, target: str) -> Path:
        """The folder of the environment that vendorbox makes under this name."""
        return Path(layout.environment_folder(str(self.state_folder), target))

    def box_folder(self, name: str, kind: str, path: str = "") -> Path:
        """Where a box from this kind of origin lies. `path` is that of a `path` box, as the manifest has it."""
        if kind == "git":
            return self.root / "external" / name
        if kind == "path":
            return self.root / os.path.expanduser(path)
        return self.state_entry(StateEntry.SOURCES) / name

    def checkout_of(self, box: BoxSpec) -> Path:
        """The folder with a box's files as its origin has them, before any patch or build."""
        return self.box_folder(box.name, box.origin.kind, str(box.origin))

    def read_manifest(self) -> Manifest:
        """The manifest as it is on disk. A command that edits it goes by its `Change` instead."""
        return parse_manifest(read_bounded(self.manifest_path, MANIFEST_MIB), self.root)

    def read_lock(self) -> Lock:
        """The lock as it is on disk, or an empty one where there is none yet."""
        return read_lock(self.lock_path) or Lock()
