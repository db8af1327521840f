"""From a link that is made for a browser to the file behind it."""

import re
from html.parser import HTMLParser
from urllib.parse import parse_qsl, urlencode, urljoin, urlsplit

from vendorbox.errors import VendorboxError
from vendorbox.runtime.pinned.addresses import drive_id, is_on_drive
from vendorbox.support.urls import without_credentials

BY_HAND = "save the file with a browser, and give its path"


def is_on_dropbox(url: str) -> bool:
    """Whether an address is a share link of Dropbox's, by its server or by its form."""
    parts = urlsplit(url)
    has_form = re.match(r"/(s|sh|scl/f[io])/", parts.path) or "rlkey=" in parts.query
    return f".{parts.hostname}".endswith(".dropbox.com") or bool(has_form and re.search(r"\bdl=\d", parts.query))


def direct_address(url: str) -> str:
    """The address that gives the file itself, where `url` gives a page about it."""
    parts = urlsplit(url)
    if is_on_dropbox(url):
        kept = [each for each in parts.query.split("&") if each and not each.startswith(("dl=", "raw="))]
        return parts._replace(query="&".join([*kept, "dl=1"])).geturl()
    if is_on_drive(url) and re.search(r"/folders/|/folderview", parts.path):
        raise VendorboxError(
            f"{without_credentials(url)} is a folder on Google Drive, which has no address to download it from",
            hint="open it, and give the share link of each file that you need; or save the folder and give its path",
            cause="drive-folder",
        )
    if (file := drive_id(url)) and not parts.path.endswith("/download"):
        key = [pair for pair in parse_qsl(parts.query) if pair[0] == "resourcekey"]
        return parts._replace(path="/uc", query=urlencode([("export", "download"), ("id", file), *key])).geturl()
    if parts.hostname in ("github.com", "www.github.com"):  # unlike raw.githubusercontent.com, this follows Git LFS
        return parts._replace(path=re.sub(r"^(/[^/]+/[^/]+)/blob/", r"\1/raw/", parts.path)).geturl()
    return parts._replace(path=parts.path.replace("/-/blob/", "/-/raw/", 1)).geturl() if "/-/" in parts.path else url


def confirmed_address(page: str, url: str) -> str | None:
    """Where the button leads on Google Drive's page about a file that is too large to scan. None for other pages."""
    form = _DownloadForm()
    form.feed(page)
    if form.action is None:
        return None
    action = urlsplit(urljoin(url, form.action))
    if action.scheme not in ("https", urlsplit(url).scheme):
        return None
    return action._replace(query=urlencode({**dict(parse_qsl(action.query)), **form.fields})).geturl()


class _DownloadForm(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.action: str | None = None
        self.fields: dict[str, str] = {}
        self._is_inside = False

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given = {name: value or "" for name, value in attrs}
        if tag == "form":
            self._is_inside = given.get("id") in ("download-form", "downloadForm")
            if self._is_inside:
                self.action = given.get("action", "")
        elif tag == "input" and self._is_inside and given.get("type") == "hidden" and given.get("name"):
            self.fields[given["name"]] = given.get("value", "")
        elif tag == "a" and given.get("id") == "uc-download-link" and given.get("href"):  # the page's older form
            self.action = given["href"]

    def handle_endtag(self, tag: str) -> None:
        if tag == "form":
            self._is_inside = False
