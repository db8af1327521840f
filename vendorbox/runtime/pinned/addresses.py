"""Which file an address stands for, however it is spelt. A box's code and the manifest seldom spell it alike."""

from __future__ import annotations

import hashlib
import os
import re
from typing import NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

HUB_SCHEME = "hf://"
DEFAULT_REVISION = "main"

_HUB_SITES = ("https://huggingface.co", "https://www.huggingface.co", "https://hf.co", "http://huggingface.co")
_REPO = r"(?:(?P<kind>model|dataset|space)s/)?(?P<repo>[\w.-]+/[\w.-]+)"
_REVISION = r"(?P<revision>refs/(?:pr|convert)/[^/]+|[^/]+)"
_HUB_ADDRESS = re.compile(rf"{_REPO}(?:@{_REVISION})?(?:/(?P<path>.*))?")
_HUB_PAGE = re.compile(rf"/{_REPO}(?:/(?:resolve|blob|raw|tree)/{_REVISION}(?:/(?P<path>.*))?)?/?")
_DRIVE_SITES = ("drive.google.com", "docs.google.com", "drive.usercontent.google.com")
_DRIVE_PAGE = re.compile(r"/file/(?:u/\d+/)?d/([\w-]+)(?:/(?:view|edit|preview))?/?")
_ABOUT_THE_FORM = ("dl", "raw", "download", "st", "usp")  # parameters that choose no other file


class HubAddress(NamedTuple):
    """A file, a folder or a whole repo on the Hugging Face Hub."""

    kind: str  # model, dataset or space
    repo: str
    revision: str | None
    path: str  # empty for the whole repo

    def __str__(self) -> str:
        kind = "" if self.kind == "model" else f"{self.kind}s/"
        revision = f"@{quote(self.revision, safe='')}" if self.revision else ""
        return f"{HUB_SCHEME}{kind}{self.repo}{revision}/{self.path}".rstrip("/")


def hub_address(url: str) -> HubAddress | None:
    """What an `hf://` address names, or a link to the Hub or to the user's mirror of it. None for any other."""
    found = None
    if url.startswith(HUB_SCHEME):
        found = _HUB_ADDRESS.fullmatch(url[len(HUB_SCHEME) :])
    for site in filter(None, (*_HUB_SITES, os.environ.get("HF_ENDPOINT", "").rstrip("/"))):
        if url.startswith(site + "/"):
            found = _HUB_PAGE.fullmatch(re.split("[?#]", url[len(site) :])[0])
    if found is None:
        return None
    path = (found["path"] or "").strip("/")
    revision = found["revision"] and unquote(found["revision"])
    return HubAddress(found["kind"] or "model", found["repo"], revision, unquote(path) if "http" in url[:4] else path)


def is_on_drive(url: str) -> bool:
    """Whether an address is one of Google Drive's."""
    parts = urlsplit(url)
    return parts.hostname in _DRIVE_SITES or _DRIVE_PAGE.fullmatch(parts.path) is not None


def drive_id(url: str) -> str | None:
    """The id of the file that a Google Drive link names. None for any other address."""
    parts = urlsplit(url)
    page = _DRIVE_PAGE.fullmatch(parts.path)
    return page[1] if page else dict(parse_qsl(parts.query)).get("id") if is_on_drive(url) else None


def download_key(url: str) -> str:
    """A word that is the same for the spellings of one address. It is a hash, since an address may hold a key."""
    parts = urlsplit(url)
    server = parts.netloc.rpartition("@")[2].lower()
    path = unquote(parts.path)
    if server in ("github.com", "raw.githubusercontent.com"):
        path = re.sub(r"^(/[^/]+/[^/]+)/(?:blob|raw)/", r"\1/", path)
        server = "github.com"
    elif server in ("www.dropbox.com", "dl.dropbox.com", "dl.dropboxusercontent.com"):
        server = "dropbox.com"
    chosen = sorted(pair for pair in parse_qsl(parts.query) if pair[0] not in _ABOUT_THE_FORM)
    return hashlib.sha256(ascii(drive_id(url) or (server, path, chosen)).encode()).hexdigest()
