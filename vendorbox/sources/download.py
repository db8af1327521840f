"""Fetches a file into the cache, where it is kept under its hash."""

import base64
import hashlib
import http.client
import logging
import os
import tempfile
import time
import urllib.request
from pathlib import Path
from urllib.parse import unquote, urlsplit

from vendorbox.errors import VendorboxError
from vendorbox.project.cache import cache_path
from vendorbox.project.urls import without_credentials
from vendorbox.runtime.edits import content_hash

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 60
_PROGRESS_SECONDS = 5


def cached(sha256: str) -> Path | None:
    path = cache_path("files-v1", sha256)
    return path if path.is_file() and content_hash(str(path)) == sha256 else None


def download(url: str, sha256: str | None, *, offline: bool) -> Path:
    """With no `sha256`, whatever is there. The name of the result is its hash."""
    shown = without_credentials(url)
    if not url.startswith("file:"):
        if offline:
            raise VendorboxError(f"{shown} is not in the cache", hint="run it once without --offline")
        log.info("Downloading %s", file_name(url))
    with tempfile.TemporaryDirectory(dir=cache_path("files-v1", "")) as scratch:
        staged = Path(scratch, "file")
        try:
            found = _copy(url, staged)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise VendorboxError(
                f"could not download {shown}: {getattr(error, 'reason', error)}",
                hint="check the address and the network",
            ) from error
        if sha256 not in (None, found):
            raise VendorboxError(
                f"{shown} has the wrong hash\n  expected: sha256 {sha256}\n  found:    sha256 {found}",
                hint="the file has changed or is damaged; change the pinned hash only if you trust the new file",
            )
        _receipt(url, found).touch()
        return staged.replace(cache_path("files-v1", found))


def has_served(url: str, sha256: str) -> bool:
    """That a file is cached does not show that it came from this address."""
    return _receipt(url, sha256).exists()


def _receipt(url: str, sha256: str) -> Path:
    return cache_path("receipts-v1", hashlib.sha256(os.fsencode(f"{without_credentials(url)} {sha256}")).hexdigest())


def file_name(url: str) -> str:
    return unquote(urlsplit(url).path).rpartition("/")[2]


def _copy(url: str, destination: Path) -> str:
    parts = urlsplit(url)
    request = urllib.request.Request(parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl())
    request.add_header("User-Agent", "vendorbox")
    if login := _login(url):
        request.add_unredirected_header("Authorization", "Basic " + base64.b64encode(login.encode()).decode())
    digest, reported = hashlib.sha256(), time.monotonic()
    with urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS) as response, destination.open("wb") as file:
        while chunk := response.read(1 << 20):
            digest.update(chunk)
            file.write(chunk)
            if time.monotonic() - reported > _PROGRESS_SECONDS:
                reported = time.monotonic()
                log.info("  %d MiB so far", file.tell() >> 20)
        if file.tell() < int(response.headers.get("Content-Length") or 0):
            raise OSError("the connection closed early")
    return digest.hexdigest()


def _login(url: str) -> str | None:
    """From the URL, or from that of uv's index on the same host: uv reports files without it."""
    wanted = urlsplit(url)
    indexes = " ".join(os.environ.get(name, "") for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_INDEX"))
    for parts in map(urlsplit, [url, *indexes.split()]):
        if parts.username and (parts.scheme, parts.hostname, parts.port) == (
            wanted.scheme,
            wanted.hostname,
            wanted.port,
        ):
            return f"{unquote(parts.username)}:{unquote(parts.password or '')}"
    return None
