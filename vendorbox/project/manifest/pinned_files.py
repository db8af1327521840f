"""`files`, of a box or of the lab: weights and other large files, pinned by hash."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

from vendorbox.project.manifest.builds import path_inside
from vendorbox.project.manifest.origins import parse_sha256
from vendorbox.project.state_folder import StateEntry
from vendorbox.project.tables import Table
from vendorbox.runtime.pinned.copies import LISTING, TREE
from vendorbox.support.urls import holds_login, is_url

HUB_FORM = "write hf://OWNER/REPO[@REVISION][/PATH], or hf://datasets/OWNER/REPO for a data set"


@dataclass(frozen=True)
class PinnedFile:
    """One entry of `files`: a file, an archive that is unpacked, or a folder."""

    name: str
    url: str  # or a path from the project's folder
    sha256: str  # of a folder: that of its listing
    to: str | None  # where it is seen, in the box or in the project
    unpack: bool = False
    is_folder: bool = False
    only: tuple[str, ...] = ()  # patterns for the files of a folder that are taken
    rev: str | None = None  # the branch or tag on the Hub that the commit in `url` was taken from
    filename: str | None = None  # where `url` does not end in it
    serves: str | None = None  # the address that the code asks for, where that is not `url`

    @property
    def is_tree(self) -> bool:
        """Whether it stands for many files."""
        return self.unpack or self.is_folder

    @property
    def place(self) -> str:
        """The path of the project's copy of what has the pinned hash, from the state folder.

        The copy keeps its suffix, by which many loaders go.
        """
        to = None if self.is_tree else self.to
        last = PurePosixPath(to or self.filename or unquote(urlsplit(self.url).path)).name
        name = re.sub(r"[^A-Za-z0-9_.-]", "-", last).strip(".")[-100:] or "file"
        return self._stored_as(LISTING if self.is_folder else name)

    @property
    def content(self) -> str:
        """The path of what is read, from the state folder: that copy, or the folder with a tree's files."""
        return self._stored_as(TREE) if self.is_tree else self.place

    def _stored_as(self, name: str) -> str:
        return f"{StateEntry.FILES.value.name}/{self.sha256}/{name}"


def parse_files(owner: Table, where: str = "the box") -> tuple[PinnedFile, ...]:
    """Parses the `files` of a box, or of the whole manifest. `where` names the folder that `to` starts from."""
    tables = owner.table("files")
    files = list[PinnedFile]()
    for name in tables.values:
        table = tables.table(name)
        table.allow(["url", "sha256", "to", "unpack", "folder", "only", "rev", "filename", "serves"])
        url = _url(table)
        to = path_inside(table, "to", table.need("to", str), where) if "to" in table else None
        is_tree = table.get("unpack", bool) or table.get("folder", bool)
        if to and not is_tree and (table.need("to", str).endswith("/") or to in (".", *(each.to for each in files))):
            raise table.error("to", "must be a path of its own, with the file's name", 'write to = "weights/net.pth"')
        file = PinnedFile(
            name,
            url,
            parse_sha256(table, written_by="files add"),
            to,
            unpack=table.get("unpack", bool) or False,
            is_folder=table.get("folder", bool) or False,
            only=table.strings("only"),
            rev=table.get("rev", str),
            filename=table.get("filename", str),
            serves=table.get("serves", str),
        )
        if file.unpack and file.is_folder:
            raise table.error("unpack", "does not go with `folder`", "pin the archive by itself")
        if file.only and not file.is_folder:
            raise table.error("only", "applies only to a folder", "remove it")
        files.append(file)
    return tuple(files)


def parse_labs_files(document: Table) -> tuple[PinnedFile, ...]:
    """Parses the files that belong to no box. Each has a place in the project."""
    files = parse_files(document, "the project")
    for file in files:
        if file.to is None:
            raise document.table("files").table(file.name).error("to", "is missing", 'write to = "weights/net.pth"')
    return files


def _url(table: Table) -> str:
    url = table.need("url", str)
    if url.startswith("hf://"):
        from vendorbox.runtime.pinned.addresses import hub_address

        if hub_address(url) is None:
            raise table.error("url", "is not an address on the Hugging Face Hub", HUB_FORM)
    elif is_url(url) and not url.startswith(("https://", "http://", "file://")):
        raise table.error("url", "must be an http, https, hf or file URL, or a path", "correct the address")
    if holds_login(url):
        raise table.error("url", "holds a login", "put that in ~/.netrc, which is not committed")
    return url
