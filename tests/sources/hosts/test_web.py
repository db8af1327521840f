"""Share links and refusals. Every host is a stand-in on this machine, which is reached as the proxy."""

import errno
import socket
import ssl
import urllib.error

import pytest

from tests.helpers.hosts import Host, zipped
from vendorbox.errors import VendorboxError
from vendorbox.runtime.pinned.addresses import download_key, hub_address
from vendorbox.sources.download import download
from vendorbox.sources.hosts import refusals
from vendorbox.support.urls import holds_login, without_credentials, without_share_keys

WEIGHTS = b"\x80\x02weights" * 500
PAGE = b"\xef\xbb\xbf\n<!-- a comment -->\n<!DOCTYPE html><title>Sign in</title>"
QUOTA = b"<!DOCTYPE html><title>Google Drive - Quota exceeded</title>"
TOO_LARGE = b"""<!DOCTYPE html><title>Google Drive - Virus scan warning</title>
<form id="search" action="/search"><input type="hidden" name="id" value="wrong"></form>
<form id="download-form" action="http://drive.usercontent.google.com/download" method="get">
<input type="submit" id="uc-download-link" value="Download anyway"/><input type="hidden" name="id" value="large">
<input type="hidden" name="confirm" value="t"><input type="hidden" name="uuid" value="a&amp;b"></form>"""
OLD_TOO_LARGE = b'<html><a id="uc-download-link" href="/uc?export=download&amp;confirm=Xy&amp;id=older">anyway</a>'


def the_web(request):
    query = request.query
    file = 200, {"Content-Disposition": 'attachment; filename="../net G.pth"'}, WEIGHTS
    if request.host == "www.dropbox.com":
        is_open = request.route.startswith("/s/") or query.get("rlkey") == "k3y"
        if is_open and query.get("dl") == "1":
            return 302, {"Location": "http://uc1.dl.dropboxusercontent.com/cd/0/get/file"}, b""
        return 200, {}, PAGE
    if request.host == "uc1.dl.dropboxusercontent.com" or request.route == "/lab/net/raw/v1/ckpt/net.pth":
        return file
    if request.route not in ("/uc", "/download"):
        return 200, {}, PAGE
    if query["id"] == "older":
        is_confirmed = query.get("confirm") == "Xy" and request.headers["Cookie"] == "download_warning=Xy"
        return file if is_confirmed else (200, {"Set-Cookie": "download_warning=Xy"}, OLD_TOO_LARGE)
    if request.route == "/uc":
        return 303, {"Location": f"http://drive.usercontent.google.com/download?{request.path.partition('?')[2]}"}, b""
    is_given = {"small": True, "large": query.get("uuid") == "a&b", "keyed": query.get("resourcekey") == "0-k"}
    return file if is_given.get(query["id"]) else (200, {}, {"large": TOO_LARGE, "busy": QUOTA}.get(query["id"], PAGE))


@pytest.fixture
def web(monkeypatch):
    with Host(the_web) as host:
        monkeypatch.setenv("http_proxy", host.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield host


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.delenv("VENDORBOX_HTTP_RETRIES")
    monkeypatch.setattr(refusals.time, "sleep", taken.append)
    return taken


def refusal(url, sha256=None):
    with pytest.raises(VendorboxError) as raised:
        download(url, sha256, offline=False)
    return raised.value


def test_each_kind_of_share_link_gives_the_file_and_its_name(web):
    for link in (
        "www.dropbox.com/s/abc/net.pth?dl=0",
        "www.dropbox.com/s/abc/net.pth",
        "www.dropbox.com/scl/fi/abc/net G.pth?rlkey=k3y&st=x1&dl=0",
        "drive.google.com/file/d/small/view?usp=sharing",
        "drive.google.com/file/u/1/d/large/view",
        "drive.google.com/open?id=large",
        "drive.google.com/uc?id=older",
        "docs.google.com/uc?export=download&id=small",
        "drive.usercontent.google.com/download?id=large&export=download",
        "drive.google.com/file/d/keyed/view?usp=sharing&resourcekey=0-k",
        "github.com/lab/net/blob/v1/ckpt/net.pth",
    ):
        path, name = download(f"http://{link}", None, offline=False)
        assert (path.read_bytes(), name) == (WEIGHTS, "net G.pth"), link


def test_a_page_is_never_taken_for_the_file(web, tmp_path):
    for link, cause, hinted in (
        ("www.dropbox.com/scl/fi/abc/net.pth?dl=0", "not-shared", "rlkey"),
        ("drive.google.com/file/d/keyed/view", "not-shared", "resourcekey"),
        ("drive.google.com/file/d/busy/view", "quota", "in a day"),
        ("drive.google.com/drive/folders/abc?usp=sharing", "drive-folder", "each file"),
        ("example.invalid/net.pth", "web-page", "direct link"),
    ):
        error = refusal(f"http://{link}")
        assert (error.cause, hinted in error.hint) == (cause, True), link
    for body, cause in ((b"version https://git-lfs.github.com/spec/v1\n", "lfs-pointer"), (b"", "empty")):
        web.answer = lambda _, body=body: (200, {}, body)
        assert refusal(f"{web.url}/net.pth").cause == cause
    assert not [each for each in tmp_path.glob("cache/files-*/*") if each.stat().st_size]
    web.answer = lambda _: (200, {}, zipped({"index.html": "<html>"}))
    assert download(f"{web.url}/site.zip", None, offline=False).name == "site.zip"


def test_a_form_cannot_lead_to_a_file_on_this_machine(web, tmp_path):
    (tmp_path / "private").write_text("private")
    page = f'<html><form id="download-form" action="{(tmp_path / "private").as_uri()}">'
    web.answer = lambda _: (200, {}, page.encode())
    assert refusal(f"{web.url}/net.pth").cause == "web-page"


def test_each_status_has_its_own_hint_and_only_what_may_pass_is_tried_again(web, pauses):
    hints = set()
    for status, tries in ((401, 1), (403, 1), (404, 1), (407, 1), (418, 1), (429, 5), (503, 5)):
        web.requests.clear()
        web.answer = lambda _, status=status: (status, {}, PAGE)
        error = refusal(f"{web.url}/net.pth")
        assert (str(status) in error.message, len(web.requests)) == (True, tries)
        hints.add(error.hint)
    assert len(hints) == 7
    assert pauses == [0.5, 1, 2, 4] * 2


def test_it_waits_as_long_as_the_server_asks_unless_that_is_too_long(web, pauses):
    answers = [(429, {"Retry-After": 7}, b""), (502, {}, b""), (200, {}, WEIGHTS), (429, {"Retry-After": 3600}, b"")]
    web.answer = lambda _: answers.pop(0)
    assert download(f"{web.url}/net.pth", None, offline=False).path.read_bytes() == WEIGHTS
    assert "in 3600 s" in refusal(f"{web.url}/net.pth").hint
    assert pauses == [7, 1]


def test_a_file_that_changes_during_a_break_is_not_pieced_together(web, pauses):
    def answer(request):
        if len(web.requests) == 1:
            return 200, {"ETag": '"old"', "Content-Length": 5000}, b"old" * 100
        is_whole = request.headers["If-Range"] == '"old"'
        return (200, {"ETag": '"new"'}, WEIGHTS) if is_whole else (206, {}, WEIGHTS[300:])

    web.answer = answer
    assert download(f"{web.url}/net.pth", None, offline=False).path.read_bytes() == WEIGHTS


def test_faults_of_the_connection_and_the_disk(web, pauses, tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert refusal(f"http://127.0.0.1:{unused.getsockname()[1]}/net.pth").cause == "unreachable"
    assert len(pauses) == 4
    assert refusal((tmp_path / "unmounted/net.pth").as_uri()).cause == "not-found"
    web.answer = lambda _: (200, {}, WEIGHTS)
    assert refusal(f"{web.url}/net.pth", "0" * 64).cause == "wrong-hash"
    assert len(pauses) == 4
    for error, cause, may_pass in (
        (urllib.error.URLError(ssl.SSLCertVerificationError("self-signed")), "certificate", False),
        (urllib.error.URLError(ssl.SSLError("wrong version number")), "tls", False),
        (urllib.error.URLError(socket.gaierror(socket.EAI_NONAME, "unknown")), "unknown-host", False),
        (ssl.SSLEOFError(), "connection-broke", True),
        (TimeoutError(), "timeout", True),
        (OSError(errno.ENOSPC, "full"), "disk-full", False),
    ):
        found = refusals.refusal_of("https://example.invalid/net.pth", error)
        assert (found.cause, found.may_pass) == (cause, may_pass)


def test_a_share_key_is_no_login_and_is_kept_from_the_public():
    link = "https://www.dropbox.com/scl/fo/a/b.zip?rlkey=k3y&dl=0"
    assert (holds_login(link), without_credentials(link)) == (False, link)
    assert without_share_keys(link) == "https://www.dropbox.com/scl/fo/a/b.zip?dl=0"
    assert holds_login(f"{link}&api_key=k3y")


def test_the_spellings_of_an_address():
    for one, other in (
        ("http://Example.org/a%20b.pth#top", "https://example.org/a b.pth?download=true"),
        ("https://drive.google.com/file/d/abc/view?usp=sharing", "https://drive.google.com/uc?export=download&id=abc"),
        ("https://www.dropbox.com/s/a/b.pth?dl=0", "https://dl.dropboxusercontent.com/s/a/b.pth"),
        ("https://github.com/a/b/blob/v1/c.pth?raw=true", "https://raw.githubusercontent.com/a/b/v1/c.pth"),
    ):
        assert download_key(one) == download_key(other)
    assert download_key("https://example.org/get?file=a") != download_key("https://example.org/get?file=b")
    for link, address in (
        ("https://huggingface.co/a/b/resolve/v1/c%20d/e.pth?download=true", "hf://a/b@v1/c d/e.pth"),
        ("https://hf.co/datasets/a/b/blob/refs%2Fpr%2F3/c.zip", "hf://datasets/a/b@refs%2Fpr%2F3/c.zip"),
        ("https://huggingface.co/a/b/tree/main/unet/", "hf://a/b@main/unet"),
        ("hf://models/a/b@refs/pr/3/c", "hf://a/b@refs%2Fpr%2F3/c"),
        ("https://huggingface.co/a/b", "hf://a/b"),
        ("https://huggingface.co.example.org/a/b", "None"),
    ):
        assert str(hub_address(link)) == address
