"""A box's `files`: weights and other large files, pinned by hash."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from vendorbox.project.manifest.builds import path_inside
from vendorbox.project.manifest.origins import parse_sha256
from vendorbox.project.state_folder import StateEntry
from vendorbox.project.tables import Table
from vendorbox.support.urls import holds_login, is_url


@dataclass(frozen=True)
class PinnedFile:
    """One entry of a box's `files`."""

    name: str
    url: str  # or a path from the project's folder
    sha256: str
    to: str | None  # where in the box it is seen

    @property
    def place(self) -> str:
        """The path of the project's copy, from the state folder.

        The copy keeps its suffix, by which many loaders go.
        """
        last = PurePosixPath(self.to or unquote(urlsplit(self.url).path)).name
        name = re.sub(r"[^A-Za-z0-9_.-]", "-", last).strip(".")[-100:] or "file"
        return f"{StateEntry.FILES.value.name}/{self.sha256}/{name}"


def parse_files(box: Table) -> tuple[PinnedFile, ...]:
    """Parses a box's `files`."""
    tables = box.table("files")
    files = list[PinnedFile]()
    for name in tables.values:
        table = tables.table(name)
        table.allow(["url", "sha256", "to"])
        url = table.need("url", str)
        if is_url(url) and not url.startswith(("https://", "http://", "file://")):
            raise table.error("url", "must be an http, https or file URL, or a path", "correct the address")
        if holds_login(url):
            raise table.error("url", "holds a login", "put that in ~/.netrc, which is not committed")
        to = path_inside(table, "to", table.need("to", str), "the box") if "to" in table else None
        if to == "." or (to and (table.need("to", str).endswith("/") or to in (each.to for each in files))):
            raise table.error("to", "must be a path of its own, with the file's name", 'write to = "weights/net.pth"')
        files.append(PinnedFile(name, url, parse_sha256(table), to))
    return tuple(files)
