import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.helpers.files import write_tar, write_tree
from tests.helpers.hosts import zipped
from tests.helpers.lab import Lab

MODELS = {"/": "", "small/encoder.pth": "encoder", "small/head.pth": "head", "__MACOSX/small/._head.pth": "x"}
SHOW = "import models; print(models.N, open('models/small/encoder.pth').read())"
REPO = {"show.py": SHOW, "models/__init__.py": "N = 1"}


def entries(lab, box=None):
    manifest = tomllib.loads(lab.read("vendorbox.toml"))
    return (manifest["boxes"][box] if box else manifest).get("files", {})


def states(lab):
    return {each["name"]: each["state"] for each in lab.json("files")["files"]}


def overwrite(path, text):
    path.chmod(0o644)
    path.write_text(text)


def test_an_archive_that_the_repo_names_is_pinned_repaired_and_removed(plain, server, upstream, tmp_path):
    (server.folder / "models.zip").write_bytes(zipped(MODELS))
    link = f"{server.url}/models.zip?rlkey=k3y&dl=1"
    repo = upstream(files={**REPO, "get.sh": f"wget '{link}' -O models/all.zip"})
    (ready,) = (line for line in plain("add", repo.url).stdout.splitlines() if "files add" in line)
    assert "models/small/encoder.pth" in plain(*shlex.split(ready, comments=True)[1:]).stdout
    assert entries(plain, "flow")["models"]["url"] == link
    assert plain("run", "--box", "flow", "show.py").stdout == "1 encoder\n"

    (stored,) = plain.root.glob(".vendorbox/files/*/+tree/small/encoder.pth")
    overwrite(stored, "tuned")
    stored.with_name("head.pth").unlink()
    assert "no longer the pinned one" in plain("run", "--box", "flow", "show.py", status=1).stderr
    shutil.rmtree(tmp_path / "cache/files-v1")
    plain("sync", "--offline")
    assert (stored.read_text(), stored.with_name("head.pth").read_text()) == ("encoder", "head")
    assert [each.read_text() for each in plain.root.glob(".vendorbox/written-over/*/*")] == ["tuned"]

    plain("files", "remove", "models")
    assert entries(plain, "flow") == {}
    assert not list(plain.root.glob(".vendorbox/files/*"))


def test_a_file_of_the_labs_is_ignored_by_git_and_never_takes_the_place_of_the_users(plain, tmp_path):
    disk = write_tree(tmp_path / "shared disk", {"best [1].pth": "best"})
    plain.write({"ckpt/mine.pth": "mine"})
    plain("files", "add", disk / "best [1].pth")
    placed = plain.root / "weights/best [1].pth"
    assert placed.read_text() == "best"
    assert "weights" not in plain.git("status", "--porcelain")
    assert "is yours" in plain.refuses("files", "add", disk / "best [1].pth", "--to", "ckpt/mine.pth")

    placed.unlink()
    placed.write_text("trained on")
    assert "is yours" in plain.refuses("sync")
    plain("files", "remove", "weights/best [1].pth")
    assert placed.read_text() == "trained on"
    assert "weights" in plain.git("status", "--porcelain")


@pytest.mark.slow
def test_names_places_and_pinning_anew(plain, pinned, server, tmp_path):
    write_tree(server.folder, {"a/net.pth": "a", "b/net.pth": "b"})
    plain("files", "add", f"{server.url}/a/net.pth", "--box", "flow", "--to", "external/flow/ckpt/")
    plain("files", "add", f"{server.url}/b/net.pth", "--box", "flow")
    assert {name: each.get("to") for name, each in entries(plain, "flow").items()} == {
        "net": "ckpt/net.pth",
        "net-2": None,
    }
    (server.folder / "b/net.pth").write_text("b, mended")
    assert "is replaced" in plain("files", "add", f"{server.url}/b/net.pth", "--box", "flow").stderr
    assert plain.python("import vendorbox; print(vendorbox.box('flow').file('net-2').read_text())") == "b, mended"

    plain("files", "add", f"{server.url}/a/net.pth", "--box", "flow")
    assert entries(plain, "flow")["net"]["to"] == "ckpt/net.pth"

    plain.write({"runs/best.pth": "best"})
    plain("files", "add", "best.pth", "--to", "best.pth", cwd=plain.root / "runs")
    plain("files", "add", (server.folder / "a/net.pth").as_uri(), "--to", "deep/er/")
    assert entries(plain)["best"]["url"] == entries(plain)["best"]["to"] == "runs/best.pth"
    assert "deep/er/net.pth" in plain("files").stdout
    (plain.root / "deep/er/net.pth").unlink()
    assert (states(plain)["best"], plain.json("status")["synced"]) == ("ok", False)
    plain("sync")
    assert plain.read("deep/er/net.pth") == "a"
    plain("files", "remove", "best", "net")
    assert (plain.read("runs/best.pth"), (plain.root / "deep").exists()) == ("best", False)
    assert list(entries(plain, "flow")) == ["net", "net-2"]


@pytest.mark.slow
def test_what_is_refused_changes_nothing(plain, pinned, server):
    write_tree(server.folder, {"net.pth.tar": "a pickle", "other.pth": "other", "page.pth": "<html>"})
    (server.folder / "saved.zip").write_bytes(zipped({"archive/data.pkl": "", "archive/version": "3"}))
    (server.folder / "escapes.zip").write_bytes(zipped({"../out.pth": "x"}))
    write_tar(server.folder / "links.tgz", {}, links={"w.pth": "../../../../../vendorbox.toml"})
    plain("files", "add", f"{server.url}/net.pth.tar", "--box", "flow", "--to", "w.pth")
    for name, options, status, said in (
        ("saved.zip", "--unpack", 2, "is a checkpoint"),
        ("other.pth", "--unpack", 1, "leave out --unpack"),
        ("escapes.zip", "--unpack", 1, "would escape"),
        ("links.tgz", "--unpack --box flow", 1, "would escape"),
        ("page.pth", "", 1, "web page"),
        ("gone.pth", "", 1, "404"),
        ("other.pth", "--box flow --to w.pth", 2, "--name net to replace"),
        ("other.pth", "--box flow --to ../w.pth", 2, "outside the box"),
        ("other.pth", "--to external/flow/w.pth", 1, "--box flow"),
        ("other.pth", "--to .git/hooks/pre-commit", 1, "no place"),
        ("other.pth", "--box flo", 2, "did you mean `flow`"),
        ("other.pth", f"--sha256 {'0' * 64}", 1, "wrong hash"),
        ("other.pth?token=s3cret", "", 2, "holds a login"),
    ):
        assert said in plain.refuses("files", "add", f"{server.url}/{name}", *options.split(), status=status)
    assert "did you mean `net`" in plain.refuses("files", "remove", "nett", status=2)


@pytest.mark.slow
def test_an_unpacked_tree_in_a_box_that_is_checked_and_edited(plain, upstream, tmp_path):
    plain("add", upstream(files=REPO).url)
    archive = write_tar(tmp_path / "m.tar.gz", {"./models/small/encoder.pth": "encoder"}, {"last.pth": "models/small"})
    assert (
        "with --to ."
        in plain("files", "add", write_tar(tmp_path / "n.tgz", {"a/w": "w"}), "--unpack", "--to", "a").stderr
    )
    plain("files", "add", archive, "--box", "flow", "--unpack", "--to", ".")
    plain.append('[[boxes.flow.smoke]]\ncommand = ["show.py"]')
    plain("smoke")
    plain("edit", "flow")
    assert plain("run", "--box", "flow", "show.py").stdout == "1 encoder\n"
    plain.write({"external/flow/models/__init__.py": "N = 2"})
    assert plain.json("patch", "flow")["files"] == ["models/__init__.py"]
    assert plain("run", "--box", "flow", "show.py").stdout == "2 encoder\n"
    assert plain.json("status")["synced"]


@pytest.mark.slow
def test_a_recipes_files_stay_when_one_is_added(plain, upstream, tmp_path):
    disk = write_tree(tmp_path / "disk", {"a.pth": "a", "b.pth": "b"})
    digest = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
    repo = upstream()
    recipe = f'git = "{repo.url}"\nrev = "{repo.first}"\nfiles.a = {{ url = "{disk}/a.pth", sha256 = "{digest}" }}'
    plain.write({"recipes/flow/recipe.toml": recipe})
    plain("add", "flow")
    plain("files", "add", disk / "b.pth", "--box", "flow")
    assert states(plain) == {"a": "ok", "b": "ok"}
    plain("files", "remove", "a", "b")
    assert states(plain) == {}


@pytest.mark.slow
def test_every_kind_goes_into_a_bundle_a_snapshot_and_a_release(lab, upstream, server, tmp_path):
    (server.folder / "models.zip").write_bytes(zipped(MODELS))
    write_tree(server.folder, {"own.pth": "own"})
    disk = write_tree(tmp_path / "disk", {"text/config.json": "config", "text/deep/vocab": "", "text/big.h5": "no"})
    lab("add", upstream(files=REPO).url)
    lab("files", "add", f"{server.url}/models.zip?rlkey=k3y&dl=1", "--box", "flow", "--to", "models", "--unpack")
    lab("files", "add", disk / "text", "--only", "*.json", "--only", "deep")
    lab("files", "add", f"{server.url}/own.pth")
    lab.write(
        {
            "main.py": f"""
            import urllib.request, vendorbox
            print((vendorbox.box("flow").file("models") / "small/head.pth").read_text())
            print(open("weights/text/config.json").read(), open("weights/own.pth").read())
            with vendorbox.use("flow"):
                print(urllib.request.urlopen("{server.url}/own.pth").read().decode())
            """
        }
    )
    expected = ["head", "config", "own", "own"]
    assert not (lab.root / "weights/text/big.h5").exists()
    lab.commit()
    colleague = lab.clone(tmp_path / "colleague")
    colleague("sync", "--locked", VENDORBOX_CACHE_DIR=str(tmp_path / "colleagues cache"))
    shutil.rmtree(disk)
    shutil.rmtree(server.folder)
    lab("cache", "prune", "--all")
    lab("sync", "--offline")

    lab("bundle", tmp_path / "bundle.zip")
    lab("snapshot", tmp_path / "frozen")
    assert "weights" not in lab("export", "--standalone", tmp_path / "release").stderr
    offline = lab.clone(tmp_path / "offline")
    offline("sync", "--from", tmp_path / "bundle.zip", VENDORBOX_CACHE_DIR=str(tmp_path / "empty cache"))
    lab("files", "remove", "models", "text", "own")
    for copy in (colleague, offline, Lab(tmp_path / "frozen")):
        assert copy("run", "main.py").stdout.split() == expected
        assert copy.json("status")["synced"]
    released = subprocess.run(
        [sys.executable, "-S", "main.py"], cwd=tmp_path / "release", capture_output=True, text=True
    )
    assert released.stdout.split() == expected, released.stderr
    notice = (tmp_path / "release/THIRD_PARTY.md").read_text()
    assert ("weights/own.pth" in notice, "k3y" in notice, str(disk) in notice) == (True, False, False)
