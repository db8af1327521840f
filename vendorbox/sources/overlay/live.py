"""The mark of a box that is being edited. Its checkout then has its patches, and is what gets imported."""

import logging
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vendorbox.project.manifest.builds import Patch
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json
from vendorbox.sources.git.repository import Repository
from vendorbox.support.files import write_record
from vendorbox.support.journal import Step
from vendorbox.support.moving import delete_whole
from vendorbox.support.undo import Undo

log = logging.getLogger(__name__)


class LiveTree:
    """The editing mark of one box, with copies of the patches that `vendorbox edit` applied to its checkout."""

    def __init__(self, project: Project, box: str, checkout: Path) -> None:
        self._record = Path(layout.editing_record(str(project.state_folder), box))
        self._checkout = checkout
        self._folder = self._record.parent
        self.parking = project.state_entry(StateEntry.DISCARDED)
        self.saved = self._folder / "before"  # for a `path` box, which has no pin to go back to

    def is_on(self) -> bool:
        """Whether the box is being edited."""
        return self._record.is_file()

    def applied(self) -> list[Patch]:
        """The patches that the checkout has. They are copies, since a `git pull` may change the project's."""
        return [Patch(name, self._folder / f"{number}.patch") for number, name in enumerate(self._read()["patches"])]

    def sources(self) -> dict[str, Any]:
        """The inventory of `saved`."""
        return dict(self._read()["sources"])

    def begin(self, patches: Iterable[Patch], saved: Path | None, sources: dict[str, Any], undo: Undo) -> None:
        """Marks the box as being edited. For a `path` box, `saved` is a copy of it and `sources` its inventory."""
        undo.make_folder(self._folder.parent)
        undo.record(BeganEditing(self._record, self._checkout))
        delete_whole(self._folder)
        self._folder.mkdir()
        names = []
        for number, patch in enumerate(patches):
            (self._folder / f"{number}.patch").write_bytes(patch.read())
            names.append(patch.name)
        if saved:
            shutil.move(saved, self.saved)
        write_record(self._record, {"patches": names, "sources": sources, "links": []})

    def end(self, undo: Undo) -> None:
        """Takes away the mark, and the checkout's links to the overlay."""
        if self.is_on():
            self.unlink_outputs()
            undo.set_aside(self._folder, self.parking)

    def free_among(self, names: list[str]) -> list[str]:
        """The names at which the checkout has room for a link. It warns of the others."""
        free = []
        for name in names:
            path = self._checkout / name
            if os.path.lexists(path):
                message = "%s is in the way of a link; while you edit the box, that file is used and not the overlay's"
                log.warning(message, path)
            else:
                free.append(name)
        return free

    def link_outputs(self, overlay: Path, names: list[str]) -> None:
        """Links the overlay's built extensions and pinned files into the checkout, where the box looks for them."""
        write_record(self._record, {**self._read(), "links": names})
        for link in (self._checkout.resolve() / name for name in names):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(
                os.path.relpath(overlay.resolve() / link.relative_to(self._checkout.resolve()), link.parent)
            )
            if repository := Repository.around(link.parent):
                repository.ignore(link)

    def unlink_outputs(self) -> None:
        """Removes the links that `link_outputs` put into the checkout."""
        _unlink_outputs(self._record, self._checkout)

    def _read(self) -> dict[str, Any]:
        return read_json(str(self._record)) or {}


@dataclass(frozen=True)
class BeganEditing(Step):
    """The journal's step for marking a box as being edited."""

    record: Path
    checkout: Path

    def take_back(self) -> None:
        _unlink_outputs(self.record, self.checkout)
        delete_whole(self.record.parent)


def _unlink_outputs(record: Path, checkout: Path) -> None:
    for link in (checkout / name for name in (read_json(str(record)) or {}).get("links", ())):
        if link.is_symlink():
            link.unlink()
