"""The pinned files that belong to no box. Each is a link in the project, which replaces nothing of the user's."""

import os
import re
from contextlib import suppress
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import layout
from vendorbox.runtime.pinned.copies import PinnedCopy
from vendorbox.runtime.stored_json import read_json
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.pinned_files import copies_by_place
from vendorbox.support.files import write_atomically, write_record
from vendorbox.support.moving import remove_if_empty

_INTO_THE_STORE = re.compile(rf"/{StateEntry.FILES.value.name}/[0-9a-f]{{64}}/")
_NOT_FOR_FILES = (".git", ".venv", ".vendorbox", layout.MANIFEST, layout.LOCK)


class LabFiles:
    """The links in a project to the lab's own pinned files. The project's copies must be in place."""

    def __init__(self, project: Project, manifest: Manifest) -> None:
        self._project = project
        self._boxes = {project.checkout_of(box): name for name, box in manifest.boxes.items()}
        self._wanted = {project.root / to: copy for to, copy in copies_by_place(project, manifest.files).items()}
        self._record = project.state_entry(StateEntry.LAB_FILES)

    @property
    def paths(self) -> list[Path]:
        return list(self._wanted)

    def outdated(self) -> list[Path]:
        """The places at which the pinned bytes are not."""
        return [path for path, copy in self._wanted.items() if not copy.is_at(str(path))]

    def require_room(self) -> None:
        """Raises if a place is not the lab's, or holds something of the user's. The same bytes may stay there."""
        for path in self.outdated():
            name = path.relative_to(self._project.root)
            real = Path(os.path.realpath(path.parent), path.name)
            for folder, box in self._boxes.items():
                if real.is_relative_to(folder.resolve()) and folder.resolve() != self._project.root.resolve():
                    raise VendorboxError(f"{name} lies in box `{box}`", hint=f"pin it for that box, with --box {box}")
            if name.parts[0] in _NOT_FOR_FILES or ".git" in name.parts:
                raise VendorboxError(f"{name} is no place for a pinned file", hint="give it another `to`")
            nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
            if not self._is_ours(nearest) and (nearest == path or not nearest.is_dir()):
                raise VendorboxError(
                    f"{nearest} is yours, and is in the way of a pinned file",
                    hint="move it away, or give the pinned file another place",
                    cause="in-the-way",
                )

    def sync(self) -> None:
        """Makes the links, takes away those of earlier pins, and keeps git from seeing them."""
        if not self._wanted and not self._record.exists():
            return
        root = self._project.root
        before = read_json(str(self._record)) or {"links": [], "folders": []}
        links = [root / name for name in before["links"]]
        missing = {folder for path in self._wanted for folder in path.parents if not folder.is_dir()}
        folders = {*(root / name for name in before["folders"]), *missing}
        self._write_record([*links, *self._wanted], folders)  # first, so that a kill strands no link
        for path in links:
            if path not in self._wanted and self._is_ours(path):
                path.unlink()
        for folder in sorted(folders, reverse=True):
            remove_if_empty(folder)
        for path, copy in self._wanted.items():
            self._link(path, copy)
        links = list(filter(self._is_ours, self._wanted))
        self._ignore([path for path in self._wanted if os.path.lexists(path)])
        self._write_record(links, set(filter(Path.is_dir, folders)))
        if not self._wanted:
            self._record.unlink()

    def _link(self, path: Path, copy: PinnedCopy) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        target = os.path.relpath(os.path.realpath(copy.stored), path.parent.resolve())
        if self._is_ours(path) and os.readlink(path) != target:
            path.unlink()
        with suppress(FileExistsError):
            path.symlink_to(target)

    def _is_ours(self, path: Path) -> bool:
        """Whether a path is a link to a pinned file. In a project that was copied without its state, it is broken."""
        if not path.is_symlink() or not _INTO_THE_STORE.search(Path(os.readlink(path)).as_posix()):
            return False
        return not path.exists() or path.resolve().is_relative_to(self._project.state_folder.resolve())

    def _write_record(self, links: list[Path], folders: set[Path]) -> None:
        names = {
            kind: sorted({path.relative_to(self._project.root).as_posix() for path in paths})
            for kind, paths in (("links", links), ("folders", folders))
        }
        write_record(self._record, names)

    def _ignore(self, paths: list[Path]) -> None:
        """Keeps a block of rules in info/exclude. A rule goes with its pin, or it would hide the user's next file."""
        repository = Repository.around(self._project.root)
        if repository is None:
            return
        file = repository.git.git_path("info/exclude")
        title = os.fsencode(f"the pinned files of {self._project.root}")
        begin, end = (b"# vendorbox: %s %s\n" % (word, title) for word in (b"begin", b"end"))
        head, _, rest = (file.read_bytes() if file.exists() else b"").partition(begin)
        others = head + (rest.partition(end)[2] if end in rest else rest)
        names = [repository.path_of(path) for path in paths if path.parent.resolve().is_relative_to(repository.top)]
        rules = b"".join(os.fsencode("/" + re.sub(r"[*?\[\\ ]", r"\\\g<0>", name) + "\n") for name in names)
        if rules and others and not others.endswith(b"\n"):
            others += b"\n"
        write_atomically(file, others + (begin + rules + end if rules else b""), durably=False)
