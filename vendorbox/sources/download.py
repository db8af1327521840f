"""Fetches a file into the cache, where it is kept under its hash."""

import base64
import errno
import hashlib
import http.client
import logging
import netrc
import os
import time
import urllib.error
import urllib.request
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from urllib.parse import SplitResult, unquote, urlsplit

from vendorbox.errors import VendorboxError
from vendorbox.runtime.edits import content_hash
from vendorbox.support.file_locks import exclusively
from vendorbox.support.urls import is_url, without_credentials
from vendorbox.support.user_folders import cache_path

log = logging.getLogger(__name__)

BUCKET = "files-v1"
TIMEOUT_SECONDS = 60
_PROGRESS_SECONDS = 5


def address_of(location: str, root: Path) -> str:
    """The URL for a location in the manifest, which may be a path from the project's folder."""
    return location if is_url(location) else (root / Path(location).expanduser()).resolve().as_uri()


def cached(sha256: str) -> Path | None:
    """The file with this hash, if the cache has it undamaged."""
    path = cache_path(BUCKET, sha256)
    return path if path.is_file() and content_hash(str(path)) == sha256 else None


def provide(url: str, sha256: str, *, offline: bool) -> Path:
    """The file with this hash: from the cache, or else downloaded. Processes that want the same file take turns."""
    with exclusively(cache_path(BUCKET, f".{sha256}.wanted"), file_name(url)):
        return cached(sha256) or download(url, sha256, offline=offline)


def download(url: str, sha256: str | None, *, offline: bool) -> Path:
    """Fetches a URL into the cache, and gives the file, whose name is its hash.

    With no `sha256`, any content is taken.
    """
    shown = without_credentials(url)
    if not url.startswith("file:"):
        if offline:
            raise VendorboxError(f"{shown} is not in the cache", hint="run it once without --offline")
        log.info("Downloading %s", file_name(url))
    part = cache_path(BUCKET, f".{sha256 or _receipt(url, '').name}.part")
    with exclusively(part.with_suffix(".lock"), file_name(url)):
        # Only a hash can tell that what was fetched before belongs to the same file.
        is_resumed = sha256 is not None and part.exists()
        found = _fetch(url, part, resume=is_resumed)
        if is_resumed and found != sha256:
            found = _fetch(url, part, resume=False)
        if sha256 not in (None, found):
            error = _wrong_file(shown, part, f"\n  expected: sha256 {sha256}\n  found:    sha256 {found}")
            part.unlink()
            raise error
        _receipt(url, found).touch()
        return part.replace(cache_path(BUCKET, found))


def _wrong_file(url: str, file: Path, hashes: str) -> VendorboxError:
    with file.open("rb") as opened:
        start = opened.read(1024).lower()
    if start.startswith(b"version https://git-lfs"):
        hint = "give the address of the file itself, which its Download button has"
        return VendorboxError(f"{url} is a Git LFS pointer, and not the file", hint=hint, cause="lfs-pointer")
    if b"<!doctype html" in start or b"<html" in start:
        hint = "give a direct link, or put your login in ~/.netrc; or save the file by hand and give its path"
        return VendorboxError(
            f"{url} is a web page, such as a login page, and not the file", hint=hint, cause="web-page"
        )
    hint = "the file has changed or is damaged; change the pinned hash only if you trust the new file"
    return VendorboxError(f"{url} has the wrong hash{hashes}", hint=hint)


def has_served(url: str, sha256: str) -> bool:
    """Whether this address has been seen to give the file. That a file is cached does not show where it came from."""
    return _receipt(url, sha256).exists()


def _receipt(url: str, sha256: str) -> Path:
    return cache_path("receipts-v1", hashlib.sha256(os.fsencode(f"{without_credentials(url)} {sha256}")).hexdigest())


def file_name(url: str) -> str:
    """The name of the file that a URL points to."""
    return unquote(urlsplit(url).path).rpartition("/")[2]


def _fetch(url: str, part: Path, *, resume: bool) -> str:
    """Downloads into `part`, and gives its hash. After a break it goes on, for as long as that brings more."""
    if not resume:
        part.write_bytes(b"")
    while True:
        held = part.stat().st_size
        try:
            _append(url, part, held)
            return content_hash(str(part))
        except (OSError, ValueError, http.client.HTTPException) as error:
            if part.stat().st_size <= held or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT):
                resumes = "; the next run goes on from where it broke" if held else ""
                raise VendorboxError(
                    f"could not download {without_credentials(url)}: {getattr(error, 'reason', error)}",
                    hint=f"check the address, the network and the free space{resumes}",
                ) from error
            log.info("  the connection broke at %d MiB, and is made again", part.stat().st_size >> 20)


def request_for(url: str) -> urllib.request.Request:
    """A request for a URL, with the login that its server wants."""
    parts = urlsplit(url)
    request = urllib.request.Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl())
    request.add_header("User-Agent", "vendorbox")
    if login := _login(url):
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
    return request


def _append(url: str, part: Path, held: int) -> None:
    request = request_for(url)
    if held:
        request.add_header("Range", f"bytes={held}-")
    try:
        response = urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            return  # all of it is here already
        raise
    with response, part.open("ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb") as file:
        whole = file.tell() + int(response.headers.get("Content-Length") or 0)
        reported = time.monotonic()
        while chunk := response.read1(1 << 20):
            file.write(chunk)
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                reported = time.monotonic()
                log.info("  %d MiB%s", file.tell() >> 20, f" of {whole >> 20}" if whole >= file.tell() else "")
        if file.tell() < whole:
            raise OSError("the connection closed early")


def _login(url: str) -> str | None:
    """The `USER:PASSWORD` for a URL: its own, that of uv's index on the same server, or that in ~/.netrc.

    uv reports the files of an index without its login.
    """
    wanted = urlsplit(url)
    indexes = " ".join(os.environ.get(name, "") for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX"))
    for parts in map(urlsplit, [url, *indexes.split()]):
        if parts.username and _server(parts) == _server(wanted):
            return f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    with suppress(OSError, netrc.NetrcParseError):
        if found := netrc.netrc(os.environ.get("NETRC")).hosts.get(wanted.hostname or ""):
            return f"{found[0]}:{found[2]}"
    return None


def _server(url: SplitResult) -> tuple[str, str | None, int | None]:
    return url.scheme, url.hostname, url.port
