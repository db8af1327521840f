"""Finds the pinned file that stands in for a download."""

from __future__ import annotations

import os
import sys

from vendorbox.runtime.pinned.addresses import DEFAULT_REVISION, download_key, hub_address
from vendorbox.runtime.pinned.copies import PinnedCopy, copy_at
from vendorbox.runtime.sandbox import authors
from vendorbox.runtime.state import current_lab

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# In 2024 the Hub moved its models that had no owner to these. Their old names still lead there.
_KEEPERS_OF_OLD_NAMES = (
    *("albert", "almanach", "distilbert", "facebookai", "google-bert", "google-t5"),
    *("openai-community", "salesforce", "transfo-xl", "xlnet"),
)


class Served:
    """One pinned file, by itself or from a folder."""

    def __init__(self, record: dict[str, Any], path: str, copy: PinnedCopy | None = None) -> None:
        self.record = record
        self.path = path
        self.sha256 = copy.sha256 if copy else None  # a standalone release does not know it
        self._copy = copy

    def checked_path(self) -> str:
        """Its path. Raises unless the pinned bytes are there."""
        if self._copy:
            self._copy.require_at(self.path, self.record["name"], self.record["box"])
        return self.path


def file_for(url: str) -> Served | None:
    """The pinned file for an address, if there is one."""
    key = download_key(url)
    records = _for_the_asker([each for each in current_lab().downloads[0] if each.get("key") == key])
    if records:
        return _files_of(records[0]).get("")
    address = hub_address(url)
    return address and files_of_repo(address.kind, address.repo, address.revision).get(address.path)


def files_of_repo(kind: str, repo: str, revision: str | None) -> dict[str, Served]:
    """The pinned files of one version of a repo on the Hugging Face Hub, by their paths in it."""
    records = [
        each
        for each in current_lab().downloads[0]
        if "hub" in each and each["hub"]["kind"] == kind and _is_named(each["hub"]["repo"], repo)
        if (revision or DEFAULT_REVISION) in each["hub"]["revisions"]
    ]
    return {
        f"{record['hub']['path']}/{name}".strip("/"): served
        for record in reversed(_for_the_asker(records))
        for name, served in _files_of(record).items()
    }


def _is_named(pinned: str, asked: str) -> bool:
    """The Hub minds no case. A name with no owner, such as gpt2, never means somebody's own model of that name."""
    owner, _, name = pinned.lower().partition("/")
    return asked.lower() == pinned.lower() or (asked.lower() == name and owner in _KEEPERS_OF_OLD_NAMES)


def _for_the_asker(records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The pins of the box that is downloading, then of those that it needs, then the lab's.

    Failing those, other boxes' pins serve, if they agree and are on this machine.
    """
    if not records:
        return []
    lab = current_lab()
    asker = authors.nearest(sys._getframe(1))
    name = asker.namespace.box.name if asker else None
    owners = [name, *lab.needed_boxes(name), None] if name else [None]
    own = [each for owner in owners for each in records if each["box"] == owner]
    if own:
        return own
    others = [each for each in records if os.path.exists(os.path.join(lab.downloads[1], each["place"]))]
    versions = {each["hub"]["revisions"][0] if "hub" in each else each["sha256"] for each in others}
    return others if len(versions) == 1 else []


def _files_of(record: dict[str, Any]) -> dict[str, Served]:
    """A folder's files by their paths in it, or a single file under the empty name."""
    base = current_lab().downloads[1]
    if "released" in record:
        top = os.path.join(base, record["place"])
        return {name: Served(record, os.path.normpath(os.path.join(top, name))) for name in record["released"]}
    copy = copy_at(base, record["place"])
    if not copy.members():
        copy.require_at(copy.stored, record["name"], record["box"])
    return {name: Served(record, each.stored, each) for name, each in copy.members().items()}
