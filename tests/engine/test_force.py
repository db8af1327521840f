"""--force names what it discards, and the command that it prints brings that back."""

import re
import subprocess

import pytest

from tests.helpers.files import git, write_tar
from tests.helpers.meanwhile import during


@pytest.fixture
def repo(plain, upstream):
    made = upstream(files={"utils.py": "WHO = 1\n", "data/README": "", "gone.py": "", ".gitignore": "*.pth\n"})
    plain("add", made.url)
    return made


def restore(done):
    commands = re.findall(r"To restore it, run `(.*)`", done.stderr)
    assert commands
    for command in commands:
        subprocess.run(command, shell=True, check=True)


@pytest.mark.parametrize("kind", ["git", "archive"])
def test_one_box_is_reset_and_can_be_restored(plain, repo, upstream, kind):
    files = {"utils.py": "WHO = 1\n", "gone.py": ""}
    source = upstream("other", files).url if kind == "git" else write_tar(plain.root / "other.tar.gz", files)
    plain("add", source)
    folder = "external/other" if kind == "git" else ".vendorbox/sources/other"
    work = {f"{folder}/{name}.py": name for name in ("utils", "a", "b", "c", "deep/it's $new")}
    plain.write({**work, "external/flow/utils.py": "mine"})
    (plain.root / folder / "gone.py").unlink()

    done = plain("sync", "--force", "other")

    assert plain.states == {"flow": "edited", "other": "ok"}
    assert all(f"  {name}.py\n" in done.stderr for name in work.values())
    assert "gone.py (deleted)" in done.stderr
    restore(done)
    assert {name: plain.read(name) for name in work} == work


def test_a_box_is_named_only_with_force_and_must_exist(plain, repo):
    assert "only with --force" in plain.refuses("sync", "flow", status=2)
    assert "flow" in plain.refuses("sync", "--force", "flw", status=2)


def test_staged_and_overlooked_versions_are_kept_and_no_link_is_followed(plain, repo, tmp_path):
    box = plain.root / "external/flow"
    plain.write({"external/flow/utils.py": "staged\n", "external/flow/gone.py": "overlooked"})
    git(box, "add", "utils.py")
    git(box, "update-index", "--assume-unchanged", "gone.py")
    plain.write({"external/flow/utils.py": "later\n"})
    (box / "data").rename(tmp_path / "data")
    (box / "data").symlink_to(tmp_path / "data")
    repo.commit({"gone.py": "new"})
    done = plain("update", "--force")
    (staged,) = plain.root.glob(".vendorbox/discarded/*/staged.patch")
    assert "+staged" in staged.read_text()
    assert str(staged) in done.stderr
    kept = {each.name: each.read_text() for each in plain.root.glob(".vendorbox/discarded/*/*.py")}
    assert kept == {"utils.py": "later\n", "gone.py": "overlooked"}
    assert (tmp_path / "data/README").exists()


def test_a_removed_box_comes_back_with_its_history(plain, repo):
    box = plain.root / "external/flow"
    git(box, "commit", "--quiet", "--allow-empty", "--message", "mine")
    plain.write({"external/flow/utils.py": "stashed", "external/flow/best.pth": "weights"})
    git(box, "stash", "--quiet")
    done = plain("remove", "--force", "flow")
    assert not box.exists()
    assert all(words in done.stderr for words in ("best.pth", "a stash", "not pushed"))
    restore(done)
    git(box, "stash", "pop", "--quiet")
    assert git(box, "log", "-1", "--format=%s") == "mine"
    assert (plain.read("external/flow/utils.py"), plain.read("external/flow/best.pth")) == ("stashed", "weights")


def test_the_hint_for_an_edited_overlay_loses_nothing(plain, repo, upstream):
    plain("add", upstream("other").url)
    plain.write({"external/flow/utils.py": "WHO = 2\n"})
    plain("patch", "flow")
    work = {".vendorbox/overlays/flow/gone.py": "A = 1", "external/flow/gone.py": "B = 1", "external/other/x.py": ""}
    plain.write(work)
    hinted = re.search(r"`vendorbox (sync --force.*?)`", plain("sync", status=1).stderr)[1]
    done = plain(*hinted.split())
    assert plain.states == {"flow": "ok", "other": "edited"}
    restore(done)
    assert {name: plain.read(name) for name in work} == work


def test_a_repository_inside_a_box_is_kept_too(plain, upstream):
    git(plain.root, "config", "--global", "protocol.file.allow", "always")
    outer, inner = upstream(), upstream("inner")
    outer.add_submodule(inner, "third")
    plain("add", outer.url)
    git(plain.root / "external/flow", "clone", "--quiet", inner.url, "clone")
    work = {"external/flow/third/utils.py": "mine", "external/flow/clone/utils.py": "mine too"}
    plain.write(work)
    git(outer.folder, "rm", "--quiet", "third")
    outer.commit({"third/utils.py": "theirs", "clone/utils.py": "theirs"})
    done = plain("update", "--force")
    assert plain.states == {"flow": "ok"}
    restore(done)
    assert {name: plain.read(name) for name in work} == work


def test_an_edit_that_force_has_not_seen_stops_it(plain, repo):
    plain.write({"external/flow/new.py": "early"})
    repo.commit({"utils.py": "WHO = 2\n"})
    plain("update", "--force", status=1, **during(plain, "checkout", "echo late > external/flow/utils.py"))
    assert (plain.read("external/flow/new.py"), plain.read("external/flow/utils.py")) == ("early", "late\n")


def test_restoring_writes_through_no_link(plain, repo):
    (repo.folder / "link.py").symlink_to("utils.py")
    repo.commit({})
    plain("update")
    (plain.root / "external/flow/link.py").unlink()
    plain.write({"external/flow/link.py": "mine"})
    restore(plain("sync", "--force"))
    assert (plain.read("external/flow/link.py"), plain.read("external/flow/utils.py")) == ("mine", "WHO = 1\n")
