"""A project's folders on this machine."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vendorbox.errors import UsageError
from vendorbox.project.limits import MANIFEST_MIB
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest, parse_manifest
from vendorbox.runtime import layout
from vendorbox.support.files import read_bounded


@dataclass(frozen=True)
class Project:
    root: Path

    @classmethod
    def find(cls) -> "Project":
        return cls(Path(layout.require_project(os.getcwd())))

    @classmethod
    def begin(cls) -> "Project":
        """The folder where a new manifest would go."""
        root = Path(os.environ.get("VENDORBOX_PROJECT") or ".").expanduser().resolve()
        if not root.is_dir():
            raise UsageError(f"VENDORBOX_PROJECT is {root}, which is not a folder", hint="correct it, or unset it")
        return cls(root)

    @classmethod
    def find_or_begin(cls) -> "Project":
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

    def environment(self, target: str) -> Path:
        return Path(layout.environment_folder(str(self.state_folder), target))

    def box_folder(self, name: str, kind: str, path: str = "") -> Path:
        if kind == "git":
            return self.root / "external" / name
        if kind == "path":
            return self.root / os.path.expanduser(path)
        return self.state_folder / "sources" / name

    def checkout_of(self, box: BoxSpec) -> Path:
        return self.box_folder(box.name, box.origin.kind, str(box.origin))

    def read_manifest(self) -> Manifest:
        return parse_manifest(read_bounded(self.manifest_path, MANIFEST_MIB), self.root)
