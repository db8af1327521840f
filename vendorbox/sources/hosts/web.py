"""Fetches an http, https or file URL. It tries again after what may pass, and goes on from where it broke."""

import http.client
import logging
import urllib.error
import urllib.request
from http import HTTPStatus
from pathlib import Path

from vendorbox import progress
from vendorbox.sources.hosts.refusals import Retries, page_in, refusal_of
from vendorbox.sources.hosts.share_links import confirmed_address, direct_address
from vendorbox.support.http_requests import request_for

log = logging.getLogger(__name__)

TIMEOUT_SECONDS = 60
UNPINNED = ".new.part"  # ends the name of a download with no hash yet, which no later run can go on with


def fetch(url: str, part: Path) -> str | None:
    """Downloads into `part`, after what that holds already. Gives the file's name, if the server states one."""
    transfer = _Transfer(url, part)
    address = direct_address(url)
    transfer.complete(address)
    page = None if url.startswith("file:") else page_in(part)
    if page and (confirmed := confirmed_address(page, transfer.answered_at or address)):
        part.write_bytes(b"")
        transfer.complete(confirmed)
    return transfer.stated_name


class _Transfer:
    """The requests for one file. They share their cookies, with which a host remembers a confirmation."""

    def __init__(self, url: str, part: Path) -> None:
        self._url = url
        self._part = part
        self._opener = urllib.request.build_opener(urllib.request.HTTPCookieProcessor())
        self._version: str | None = None  # of the file, so that the rest is not taken from a newer one
        self.answered_at: str | None = None  # after redirects
        self.stated_name: str | None = None

    def complete(self, address: str) -> None:
        retries = Retries()
        most = self._part.stat().st_size
        while True:
            try:
                return self._append(address)
            except (OSError, ValueError, http.client.HTTPException) as error:
                refusal = refusal_of(self._url, error)
                refusal.__cause__ = error
            held = self._part.stat().st_size
            if refusal.may_pass and held > most:
                log.info("  the connection broke at %d MiB, and is made again", held >> 20)
                most = held
                retries = Retries()
                continue
            if held and not self._part.name.endswith(UNPINNED):
                refusal.hint += "; the next run goes on from where it broke"
            retries.wait_or_raise(refusal)

    def _append(self, address: str) -> None:
        request = request_for(address)
        if held := self._part.stat().st_size:
            request.add_header("Range", f"bytes={held}-")
            if self._version:
                request.add_header("If-Range", self._version)
        try:
            response = self._opener.open(request, timeout=TIMEOUT_SECONDS)
        except urllib.error.HTTPError as error:
            if held and error.code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return  # all of it is here already
            raise
        headers = response.headers
        tag = headers.get("ETag", "")
        self._version = tag if tag.startswith('"') else headers.get("Last-Modified")  # a weak tag may not be used
        self.answered_at = response.url
        self.stated_name = headers.get_filename()
        with (
            response,
            self._part.open("ab" if response.status == HTTPStatus.PARTIAL_CONTENT else "wb") as file,
            progress.task("downloading", is_in_bytes=True) as task,
        ):
            whole = file.tell() + int(headers.get("Content-Length") or 0)
            while chunk := response.read1(1 << 20):
                file.write(chunk)
                task.done = file.tell()
                task.total = whole if whole >= task.done else None
            if file.tell() < whole:
                raise OSError("the connection closed early")
