"""`sync --locked` in a project with no .git, in the forms that build contexts and downloads have."""

import json
import re
import shutil
import subprocess

import pytest

from tests.helpers.files import git
from tests.helpers.lab import Lab

slow = pytest.mark.slow

FILES = {
    "net.py": "from inner import m\nWHO = f'flow {m.V}'\n",
    "data/names.txt": "a\nb\n",
    "left-out.txt": "by git archive\n",
    ".gitignore": "*.pth\n",
    ".gitattributes": "left-out.txt export-ignore\n",
}
USE = "import vendorbox; print(vendorbox.load('flow', 'net').WHO)"
PROVENANCE = "import json, vendorbox; print(json.dumps(vendorbox.provenance()['boxes']['flow']))"


@pytest.fixture
def nested(plain, upstream):
    """The upstream of a box with a submodule and a link, which `plain` has committed."""
    subprocess.run(["git", "config", "--global", "protocol.file.allow", "always"], check=True)
    repo = upstream("flow", FILES)
    (repo.folder / "link.txt").symlink_to("data/names.txt")
    repo.add_submodule(upstream("inner", {"m.py": "V = 1\n"}), "inner")
    plain.write({"vendorbox.toml": f'[boxes.flow]\ngit = "{repo.url}"\nsmoke = [{{ import = ["net"] }}]\n'})
    plain("sync")
    plain.commit()
    return repo


def context_of(lab, folder, form="filled"):
    def left_out(parent, names):
        keeps_link = form == "dangling" and parent != str(lab.root)
        return [".vendorbox", *([] if keeps_link else [".git"])]

    shutil.copytree(lab.root, folder, symlinks=True, ignore=left_out)
    if form in ("empty", "missing"):
        shutil.rmtree(folder / "external")
    if form == "empty":
        (folder / "external/flow").mkdir(parents=True)
    return Lab(folder)


def cut_off(tmp_path):
    """Leaves neither an upstream nor a cache, and gives the variables of a machine with no git."""
    for name in ("upstream", "cache"):
        shutil.rmtree(tmp_path / name)
    return {"PATH": str(tmp_path / "no-programs")}


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("form", ["empty", pytest.param("missing", marks=slow)])
def test_boxes_that_are_not_there_are_fetched_and_no_repository_is_started(plain, nested, tmp_path, form):
    nested.commit({"net.py": "WHO = 'later'"})
    shutil.rmtree(tmp_path / "cache")
    copy = context_of(plain, tmp_path / "context", form)
    copy("sync", "--locked")
    assert not list(copy.root.rglob(".git"))
    assert files_of(copy.root / "external") == files_of(context_of(plain, tmp_path / "whole").root / "external")
    assert (copy.root / "external/flow/link.txt").is_symlink()
    assert copy.python(USE) == "flow 1"


@pytest.mark.parametrize("form", ["dangling", pytest.param("filled", marks=slow)])
def test_boxes_that_are_there_need_neither_a_network_nor_git(plain, nested, tmp_path, form):
    copy = context_of(plain, tmp_path / "context", form)
    bare = cut_off(tmp_path)
    before = files_of(copy.root / "external")
    assert "edited" not in copy("sync", "--locked", **bare).stderr
    assert files_of(copy.root / "external") == before
    assert not (copy.root / ".git").exists()
    assert copy.json("smoke", **bare)["results"][0]["status"] == "passed"
    told = json.loads(copy.python(PROVENANCE, **bare))
    assert (told["commit"], told["edited"]) == (plain.lock["boxes"]["flow"]["commit"], False)

    copy.write({"external/flow/inner/m.py": "V = 2"})
    (box,) = copy.json("status", **bare)["boxes"]
    assert (box["state"], box["edits"]) == ("edited", ["inner/m.py"])


@slow
@pytest.mark.parametrize("name", ["net.py", "inner/m.py", "data/names.txt", "torch.py", "data"])
def test_files_that_are_not_the_commits_are_neither_trusted_nor_overwritten(plain, nested, tmp_path, name):
    copy = context_of(plain, tmp_path / "context", "dangling")
    if name == "data":
        shutil.rmtree(copy.root / "external/flow/data")
    copy.write({f"external/flow/{name}": "mine"})
    assert f"are not those of {plain.lock['boxes']['flow']['commit'][:12]}: {name}" in copy.refuses("sync", "--locked")

    copy("sync", "--locked", "--force", "flow")
    assert [each.read_text() for each in copy.root.glob(f".vendorbox/discarded/*/{name}")] == ["mine"]
    assert (copy.states, copy.python(USE)) == ({"flow": "ok"}, "flow 1")

    other = context_of(plain, tmp_path / "other")
    other.write({"external/flow/net.py": "mine"})
    cut_off(tmp_path)
    assert "must be compared with" in other.refuses("sync", "--locked")


@slow
def test_a_box_that_is_there_in_part_is_completed_and_keeps_what_was_added(plain, nested, tmp_path):
    copy = context_of(plain, tmp_path / "context")
    box = copy.root / "external/flow"
    shutil.rmtree(box / "inner")
    (box / "left-out.txt").unlink()
    (box / "data/names.txt").write_bytes(b"a\r\nb\r\n")
    copy.write({"external/flow/best.pth": "weights", "external/flow/notes.md": "mine"})
    assert "box `flow` is edited: notes.md. " in copy("sync", "--locked").stderr
    assert [(box / name).read_text() for name in ("best.pth", "left-out.txt")] == ["weights", "by git archive\n"]
    assert copy.python(USE) == "flow 1"
    assert "best.pth" in copy.refuses("remove", "flow")


@slow
def test_windows_line_ends_and_ignored_weights_need_no_network(plain, nested, tmp_path):
    copy = context_of(plain, tmp_path / "context")
    cut_off(tmp_path)
    (copy.root / "external/flow/data/names.txt").write_bytes(b"a\r\nb\r\n")
    copy.write({"external/flow/best.pth": "weights"})
    copy("sync", "--locked", "--offline")
    assert copy.states == {"flow": "ok"}


@slow
def test_a_lock_with_no_digest_stays_as_it_is_and_one_edited_by_hand_vouches_for_nothing(plain, nested, tmp_path):
    later = nested.commit({"net.py": "WHO = 'later'"})
    edited = context_of(plain, tmp_path / "edited")
    edited.edit("vendorbox.lock", plain.lock["boxes"]["flow"]["commit"], later)
    assert "net.py" in edited.refuses("sync", "--locked")

    older = re.sub("contents = .*\n", "", plain.read("vendorbox.lock"))
    plain.write({"vendorbox.lock": older})
    plain("sync")
    assert plain.read("vendorbox.lock") == older
    copy = context_of(plain, tmp_path / "context")
    copy("sync", "--locked")
    assert copy.states == {"flow": "ok"}

    plain("update", "flow", "--from-checkout")
    assert "contents" in plain.lock["boxes"]["flow"]


@slow
def test_a_copy_follows_its_lock_takes_patches_and_becomes_a_submodule_again(plain, nested, tmp_path):
    copy = context_of(plain, tmp_path / "context", "dangling")
    copy("sync", "--locked")
    git(nested.folder, "rm", "--quiet", "-r", "data")
    nested.commit({"net.py": "WHO = 'later'\n", "data": "a file now"})
    plain("update")
    shutil.copy(plain.root / "vendorbox.lock", copy.root)
    assert copy.states == {"flow": "moved"}
    assert "BoxError" in copy("run", "python", "-c", USE, status=1).stderr
    copy("sync", "--locked")
    assert (copy.python(USE), copy.read("external/flow/data")) == ("later", "a file now")

    copy.write({"external/flow/net.py": "WHO = 'patched'\n"})
    assert json.loads(copy.python(PROVENANCE))["edited"]
    assert copy.json("patch", "flow")["files"] == ["net.py"]
    assert (copy.python(USE), copy.states) == ("patched", {"flow": "ok"})
    copy("snapshot", tmp_path / "job")
    assert Lab(tmp_path / "job").states == {"flow": "ok"}
    assert "no history to pack" in copy.refuses("bundle", tmp_path / "lab.zip")
    assert not (copy.root / ".git").exists()

    copy.git("init", "--quiet")
    copy("sync")
    assert copy.git("ls-files", "--stage", "external").startswith(f"160000 {plain.lock['boxes']['flow']['commit']}")
    assert copy.python(USE) == "patched"


@slow
def test_a_failed_sync_takes_the_fetched_files_back(plain, nested, tmp_path):
    copy = context_of(plain, tmp_path / "context", "empty")
    copy.edit("vendorbox.toml", "smoke =", 'roots = ["absent"]\nsmoke =')
    assert "no folder `absent`" in copy.refuses("sync", "--locked", status=2)


@slow
@pytest.mark.parametrize("around", ["a repository", "a worktree's link"])
def test_what_is_not_the_copys_own_history_is_left_alone(plain, nested, tmp_path, around):
    outer = Lab(tmp_path / "outer")
    copy = context_of(plain, outer.root / "context", "empty")
    if around == "a repository":
        outer.git("init", "--quiet")
    else:
        copy.write({".git": "gitdir: /gone/.git/worktrees/lab\n"})
    before = files_of(outer.root / ".git")
    copy("sync", "--locked")
    assert files_of(outer.root / ".git") == before
    assert [each.name for each in outer.root.iterdir() if each.name != ".git"] == ["context"]
    assert copy.python(USE) == "flow 1"
