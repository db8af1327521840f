"""Why a download has failed, whether it is worth another try, and what the user can do about it."""

import errno
import http.client
import logging
import os
import re
import socket
import ssl
import time
import urllib.error
from collections.abc import Iterator
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from urllib.parse import urlsplit

from vendorbox.errors import UsageError, VendorboxError
from vendorbox.runtime.pinned.addresses import is_on_drive
from vendorbox.runtime.pinned.copies import LFS_POINTER
from vendorbox.sources.hosts.share_links import BY_HAND, is_on_dropbox
from vendorbox.support.urls import without_credentials
from vendorbox.support.user_folders import cache_folder

log = logging.getLogger(__name__)

_RETRIES = 4
_FIRST_PAUSE = 0.5  # seconds; each later one is twice as long
_LONGEST_PAUSE = 60
_PAGE_BYTES = 1 << 18
_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*(?=<).{0,1000}?<(!doctype html|html|head|body|script|meta)\b", re.I | re.S)
_FROM_ELSEWHERE = "on a machine with no network, use `vendorbox bundle` and `sync --from`"


class Refusal(VendorboxError):
    """A download has failed. One that `may_pass` is tried again, and no sooner than the server's `pause`."""

    def __init__(self, url: str, what: str, cause: str, hint: str, *, may_pass: bool = False, pause: float = 0) -> None:
        super().__init__(f"could not download {without_credentials(url)}: {what}", hint=hint, cause=cause)
        self.what = what
        self.may_pass = may_pass
        self.pause = pause


class Retries:
    """The tries that a download has left, while it gets no further."""

    def __init__(self) -> None:
        allowed = os.environ.get("VENDORBOX_HTTP_RETRIES") or str(_RETRIES)
        if not allowed.isdecimal():
            raise UsageError(f"VENDORBOX_HTTP_RETRIES is {allowed!r}", hint="set it to a number, or unset it")
        self._allowed = int(allowed)
        self._used = 0

    def wait_or_raise(self, refusal: Refusal) -> None:
        """Pauses before the next try. Raises the refusal if it will not pass, or has not."""
        if not refusal.may_pass or self._used >= self._allowed or refusal.pause > _LONGEST_PAUSE:
            raise refusal
        pause = min(max(refusal.pause, _FIRST_PAUSE * 2**self._used), _LONGEST_PAUSE)
        self._used += 1
        log.info("  %s; trying again in %.2g s", refusal.what, pause)
        time.sleep(pause)


def refusal_of(url: str, error: BaseException) -> Refusal:
    """What an error from the network, a server or a disk means for the download of `url`."""
    if isinstance(error, urllib.error.HTTPError):
        return refusal_of_status(url, error.code, error.headers.get("Retry-After"))
    causes = list(causes_of(error))
    what = str(getattr(error, "reason", None) or error) or type(error).__name__
    numbers = {getattr(each, "errno", None) for each in causes}
    if numbers & {errno.ENOSPC, errno.EDQUOT}:
        hint = "free some space, as with `vendorbox cache prune`, or set VENDORBOX_CACHE_DIR to a larger disk"
        return Refusal(url, f"there is no space left in {cache_folder()}", "disk-full", hint)
    if url.startswith("file:"):
        if errno.EACCES in numbers:
            return Refusal(url, what, "forbidden", "ask the file's owner to let you read it")
        return Refusal(url, what, "not-found", f"check the path, and that its disk is mounted; {_FROM_ELSEWHERE}")
    if any(isinstance(each, ssl.SSLCertVerificationError) for each in causes):
        hint = "if your site has an authority of its own, set SSL_CERT_FILE to its certificates; and check the clock"
        return Refusal(url, what, "certificate", hint)
    if any(type(each) is ssl.SSLError for each in causes):
        return Refusal(url, what, "tls", "check that the server speaks https on that port, and HTTPS_PROXY")
    if any(isinstance(each, socket.gaierror) for each in causes):
        hint = f"check the server's name, and HTTPS_PROXY if you need a proxy; {_FROM_ELSEWHERE}"
        return Refusal(url, what, "unknown-host", hint, may_pass=socket.EAI_AGAIN in numbers)
    if numbers & {errno.ECONNREFUSED, errno.ENETUNREACH, errno.EHOSTUNREACH}:
        hint = f"check that the server is up, and HTTPS_PROXY if you need a proxy; {_FROM_ELSEWHERE}"
        return Refusal(url, what, "unreachable", hint, may_pass=True)
    if any(isinstance(each, TimeoutError) for each in causes):
        hint = "run it again later; if it stays so, a firewall may be in the way, and HTTPS_PROXY names a proxy"
        return Refusal(url, what, "timeout", hint, may_pass=True)
    if isinstance(error, ValueError | http.client.InvalidURL):
        return Refusal(url, what, "bad-address", "correct the address")
    if numbers & {errno.EACCES, errno.EROFS}:
        return Refusal(url, what, "cache-unwritable", "set VENDORBOX_CACHE_DIR to a folder that you may write")
    return Refusal(url, what, "connection-broke", "check the network, and run it again", may_pass=True)


def causes_of(error: object) -> Iterator[BaseException]:
    """An error and those behind it."""
    while isinstance(error, BaseException):
        yield error
        error = error.reason if type(error) is urllib.error.URLError else error.__cause__ or error.__context__


def refusal_of_status(url: str, status: int, retry_after: str | None = None) -> Refusal:
    """What a server means by an HTTP status."""
    what = f"{status} {http.client.responses.get(status, '')}".strip()
    if status in (401, 403) and (is_on_drive(url) or is_on_dropbox(url)):
        return Refusal(url, what, "not-shared", _how_to_share(url))
    if status == 401:
        hint = f"put your login into ~/.netrc, as `machine {urlsplit(url).hostname} login USER password SECRET`"
        return Refusal(url, what, "login-needed", hint)
    if status == 403:
        hint = f"the link may have expired, or the server admits only browsers: ask its owner, or {BY_HAND}"
        return Refusal(url, what, "forbidden", hint)
    if status in (404, 410):
        hint = "check the address. If the file has moved, give its new one; a private file may look like this too"
        return Refusal(url, what, "not-found", hint)
    if status == 407:
        return Refusal(url, what, "proxy-login", "put your login for the proxy into HTTPS_PROXY and HTTP_PROXY")
    pause = _seconds_of(retry_after or "")
    if status == 429:
        hint = f"the server limits downloads: run it again {f'in {pause:.0f} s' if pause else 'later'}"
        return Refusal(url, what, "rate-limited", hint, may_pass=True, pause=pause)
    if status == 408 or status >= 500:
        return Refusal(url, what, "server-error", "the server is at fault: try later", may_pass=True, pause=pause)
    return Refusal(url, what, "refused", f"check the address; or {BY_HAND}")


def _seconds_of(retry_after: str) -> float:
    if date := parsedate_tz(retry_after):
        return max(0, mktime_tz(date) - time.time())
    return int(retry_after) if retry_after.isdecimal() else 0


def _how_to_share(url: str) -> str:
    if is_on_drive(url):
        return f"ask its owner for a link that anyone may open, with its `resourcekey` if it has one; or {BY_HAND}"
    return f"give the whole link, with its `rlkey`. If it needs a password or has been withdrawn, {BY_HAND}"


def page_in(file: Path) -> str | None:
    """The start of a file's text, if the file is a web page."""
    with file.open("rb") as opened:
        start = opened.read(_PAGE_BYTES)
    return start.decode(errors="replace") if _PAGE.match(start) else None


def require_no_lfs_pointer(url: str, file: Path) -> None:
    """Raises if a file only stands for one in Git LFS."""
    with file.open("rb") as opened:
        if opened.read(len(LFS_POINTER)) != LFS_POINTER:
            return
    hint = "give the address of the file itself, which its Download button has"
    raise VendorboxError(
        f"{without_credentials(url)} is a Git LFS pointer, and not the file",
        hint="run `git lfs pull` in its repo" if url.startswith("file:") else hint,
        cause="lfs-pointer",
    )


def require_the_file_itself(url: str, file: Path) -> None:
    """Raises if what `url` gave is what servers send in a file's place: a page, a pointer, or nothing."""
    shown = without_credentials(url)
    require_no_lfs_pointer(url, file)
    if file.stat().st_size == 0:
        raise VendorboxError(f"{shown} is empty", hint="check the address, and that its upload is whole", cause="empty")
    page = page_in(file)
    if page is None:
        return
    if re.search("quota exceeded|too many users have viewed|generating too much traffic", page, re.IGNORECASE):
        hint = "try again in a day; or make a copy in your own account, and give the link of that"
        raise VendorboxError(f"{shown} has been downloaded too often, and is held back", hint=hint, cause="quota")
    if is_on_drive(url) or is_on_dropbox(url):
        message = f"{shown} gives a web page and not the file, so it is not shared with everyone"
        raise VendorboxError(message, hint=_how_to_share(url), cause="not-shared")
    hint = f"give a direct link, or put your login in ~/.netrc; or {BY_HAND}"
    raise VendorboxError(f"{shown} is a web page, such as a login page, and not the file", hint=hint, cause="web-page")


def wrong_hash(url: str, expected: str, found: str) -> VendorboxError:
    """The error for a file that is not the pinned one."""
    return VendorboxError(
        f"{without_credentials(url)} has the wrong hash\n  expected: sha256 {expected}\n  found:    sha256 {found}",
        hint="the file has changed or is damaged; change the pinned hash only if you trust the new file",
        cause="wrong-hash",
    )
