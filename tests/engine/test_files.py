import hashlib
import http.server
import shutil
import threading

import pytest

from tests.helpers.files import git
from tests.helpers.lab import Lab

WEIGHTS = bytes(range(256)) * 4096
SHA256 = hashlib.sha256(WEIGHTS).hexdigest()
READ = "import vendorbox; print(len(vendorbox.load('flow', 'net:W')), vendorbox.box('flow').file('weights').name)"
NET = "import os\nW = open(os.path.join(os.path.dirname(__file__), 'ckpt/net.pth'), 'rb').read()"
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{SHA256}\nsize 1048576\n"


class Flaky(http.server.BaseHTTPRequestHandler):
    """Each answer breaks off after the next of `portions`."""

    def do_GET(self):
        start = int((self.headers["Range"] or "bytes=0-")[6:-1]) * self.server.has_ranges
        self.server.starts.append(start)
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(WEIGHTS) - start))
        self.end_headers()
        self.wfile.write(WEIGHTS[start:][: self.server.portions.pop(0)])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def flaky():
    with http.server.HTTPServer(("127.0.0.1", 0), Flaky) as server:
        server.starts, server.has_ranges, server.url = [], True, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def pin(lab, url, to=', to = "ckpt/net.pth"'):
    lab.write({"flow/net.py": NET})
    lab.append(f'[boxes.flow]\npath = "flow"\nfiles.weights = {{ url = "{url}/w.pth", sha256 = "{SHA256}"{to} }}')


def test_it_is_fetched_once_and_seen_in_place_of_the_repos_pointer(plain, server, upstream, tmp_path):
    (server.folder / "w.pth").write_bytes(WEIGHTS)
    repo = upstream(files={"net.py": NET, "ckpt/net.pth": POINTER})
    for lab in (plain, Lab(tmp_path / "other")):
        lab("add", repo.url)
        lab.append(f'files.weights = {{ url = "{server.url}/w.pth", sha256 = "{SHA256}", to = "ckpt/net.pth" }}')
        lab("sync")
    assert server.requests == ["/w.pth"]
    assert plain.lock["boxes"]["flow"]["files"] == [{"name": "weights", "sha256": SHA256}]
    assert git(plain.root / "external/flow", "status", "--porcelain") == ""
    shutil.rmtree(tmp_path / "cache")
    assert plain.python(READ) == "1048576 net.pth"
    assert [each["status"] for each in plain.json("smoke")["results"]] == ["passed"]
    plain("remove", "flow")
    assert not list(plain.root.glob(".vendorbox/files/*"))


def test_a_file_with_no_place_in_the_box_and_one_that_was_written_over(plain, server):
    (server.folder / "w.pth").write_bytes(WEIGHTS)
    pin(plain, server.url, to="")
    plain("sync")
    (path,) = plain.root.glob(".vendorbox/files/*/w.pth")
    assert plain.python("import vendorbox; print(vendorbox.box('flow').file('weights'))") == str(path)
    asked = plain("run", "python", "-c", "import vendorbox; vendorbox.box('flow').file('weight')", status=1)
    assert "did you mean `weights`" in asked.stderr
    path.chmod(0o644)
    path.write_text("a later checkpoint")
    assert "is missing or changed" in plain.json("status")["problems"][0]
    said = plain("sync").stderr
    assert path.read_bytes() == WEIGHTS
    assert server.requests == ["/w.pth"]  # the write did not reach the cache
    (kept,) = plain.root.glob(".vendorbox/written-over/*/w.pth")
    assert (kept.read_text(), str(kept) in said) == ("a later checkpoint", True)

    path.with_name("tuned.pth").write_text("tuned")
    plain("remove", "flow")
    assert next(plain.root.glob(".vendorbox/written-over/*/tuned.pth")).read_text() == "tuned"


def test_it_lands_in_a_data_folder_without_touching_the_checkout(plain, server):
    (server.folder / "w.pth").write_bytes(WEIGHTS)
    pin(plain, server.url)
    plain.write({f"flow/ckpt/{number}.txt": "" for number in range(1001)})
    plain("sync")
    assert plain.python(READ) == "1048576 net.pth"
    assert not (plain.root / "flow/ckpt/net.pth").is_symlink()


def test_a_broken_download_goes_on_in_the_same_run_and_in_the_next(plain, flaky):
    pin(plain, flaky.url)
    flaky.portions = [1000, 500, 0, None]
    assert "goes on from where it broke" in plain.refuses("sync")
    plain("sync")
    assert flaky.starts == [0, 1000, 1500, 1500]
    assert plain.python(READ) == "1048576 net.pth"


def test_a_server_that_cannot_resume_starts_again(plain, flaky):
    pin(plain, flaky.url)
    flaky.portions, flaky.has_ranges = [1000, None], False
    plain("sync")
    assert plain.python(READ) == "1048576 net.pth"


def test_a_login_comes_from_netrc(plain, server, tmp_path):
    (server.folder / "w.pth").write_bytes(WEIGHTS)
    server.login = "me:secret"
    pin(plain, server.url)
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password secret")
    assert "Unauthorized" in plain.refuses("sync")
    plain("sync", NETRC=str(tmp_path / "netrc"))


@pytest.mark.parametrize(
    ("served", "said"),
    [(POINTER, "is a Git LFS pointer"), ("\n<!DOCTYPE html><form>", "such as a login page"), ("other", "wrong hash")],
)
def test_what_comes_in_its_place_is_named(plain, server, tmp_path, served, said):
    (server.folder / "w.pth").write_text(served)
    pin(plain, server.url)
    assert said in plain.refuses("sync")
    assert not [each for each in tmp_path.glob("cache/files-*/*") if each.stat().st_size]
