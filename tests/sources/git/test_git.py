import os
import shutil
import subprocess
from unittest.mock import ANY

import pytest

from tests.helpers.files import git, write_tree
from tests.helpers.lab import Lab


def configure_git(*setting):
    git(".", "config", "--global", *setting)


def test_box_is_a_real_submodule(lab, flow, tmp_path):
    assert lab.git("submodule", "status").split()[:2] == [flow.first, "external/flow"]
    assert lab.lock["boxes"]["flow"] == {"git": flow.url, "commit": flow.first, "contents": ANY}
    assert git(lab.root / "external/flow", "remote", "get-url", "origin") == flow.url
    lab.commit()
    assert lab.git("ls-files").split() == [".gitmodules", "external/flow", "vendorbox.lock", "vendorbox.toml"]
    lab.git("-c", "protocol.file.allow=always", "clone", "--quiet", "--recursive", ".", tmp_path / "clone")
    clone = Lab(tmp_path / "clone")
    clone("sync", "--locked")
    assert clone.states == {"flow": "ok"}
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.parametrize("kind", ["tag", "branch", "commit", "short", "pull request"])
def test_rev(lab, upstream, kind):
    repo = upstream()
    git(repo.folder, "checkout", "--quiet", "--detach")
    wanted = repo.commit({"utils.py": "WHO = 'wanted'"})
    if kind == "pull request":
        git(repo.folder, "update-ref", "refs/pull/1/head", wanted)
    else:
        git(repo.folder, *(["tag", "-a", "-m", "v1"] if kind == "tag" else ["branch"]), "v1")
    git(repo.folder, "checkout", "--quiet", "main")
    rev = {"commit": wanted, "short": wanted[:8], "pull request": "refs/pull/1/head"}.get(kind, "v1")
    lab("add", repo.url, "--rev", rev)
    assert git(lab.root / "external/flow", "rev-parse", "HEAD") == wanted
    lab("remove", "flow")


@pytest.fixture
def nested(upstream, tmp_path):
    """flow holds ops by a git:// URL, and ops holds kernels by a relative one."""
    configure_git("protocol.file.allow", "always")
    configure_git(f"url.{(tmp_path / 'upstream').as_uri()}/.insteadOf", "https://example.invalid/")
    flow, ops, kernels = upstream("flow"), upstream("ops"), upstream("kernels")
    ops.add_submodule(kernels, "third party/kernels", "../kernels")
    flow.add_submodule(ops, "ops", "git://example.invalid/ops")
    return flow


def test_nested_submodules(lab, nested):
    lab("add", nested.url)
    box = lab.root / "external/flow"
    assert [(each["path"], each["url"]) for each in lab.lock["boxes"]["flow"]["submodules"]] == [
        ("ops", "https://example.invalid/ops"),
        ("ops/third party/kernels", "https://example.invalid/kernels"),
    ]
    assert "kernels" in (box / "ops/third party/kernels/utils.py").read_text()
    assert git(box, "status", "--porcelain") == ""
    assert "-" not in [line[0] for line in lab.git("submodule", "status", "--recursive").splitlines()]

    git(box, "submodule", "deinit", "--quiet", "--force", "ops")
    assert lab.states == {"flow": "missing"}
    lab("sync")
    assert lab.states == {"flow": "ok"}

    (box / "ops/third party/kernels/best.pth").write_text("weights")
    assert "best.pth" in lab.refuses("remove", "flow")


def test_stash_in_a_submodule_that_is_not_checked_out(lab, nested):
    lab("add", nested.url)
    git(write_tree(lab.root / "external/flow/ops", {"utils.py": "mine"}), "stash")
    git(lab.root / "external/flow", "submodule", "deinit", "--quiet", "--force", "ops")
    assert "a stash" in lab.refuses("remove", "flow")


def test_dropped_submodule_with_a_checkpoint_survives_force(lab, nested):
    lab("add", nested.url)
    lab.write({"external/flow/ops/best.pth": "weights"})
    git(nested.folder, "rm", "--quiet", "ops")
    nested.commit({})
    lab("update", "--force")
    assert lab.read("external/flow/ops/best.pth") == "weights"


def test_submodule_that_upstream_dropped_goes_too(lab, nested):
    lab("add", nested.url)
    git(nested.folder, "rm", "--quiet", "ops")
    nested.commit({})
    lab("update")
    assert not (lab.root / "external/flow/ops").exists()
    assert lab.states == {"flow": "ok"}


def test_nested_submodule_may_not_name_a_local_path(lab, upstream):
    flow, private = upstream("flow"), upstream("private")
    flow.add_submodule(private, "stolen")
    lab("add", private.url)  # the cache has it, and must not serve it
    assert "protocol.file.allow" in lab.refuses("add", flow.url)


def test_link_that_gitmodules_does_not_list(lab, upstream):
    repo = upstream()
    git(repo.folder, "update-index", "--add", "--cacheinfo", "160000", "1" * 40, "accident")
    git(repo.folder, "commit", "--quiet", "--message", "oops")
    lab("add", repo.url)
    assert lab.states == {"flow": "ok"}
    lab.write({"external/flow/accident/best.ckpt": "weights"})  # git status does not look in there
    assert "accident/" in lab.refuses("remove", "flow")


def test_submodule_that_was_moved_keeps_its_section_and_store(lab, flow, upstream):
    theirs = upstream("theirs")
    lab.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", theirs.url, "external/other")
    lab.git("mv", "external/other", "external/old")
    lab("add", upstream("other").url)
    lab("remove", "other")
    assert git(lab.root / "external/old", "rev-parse", "HEAD") == theirs.first
    assert "external/old" in lab.git("submodule", "status")


def test_merge_conflict_in_gitmodules_stays_one(lab, flow, upstream):
    lab.commit()
    for name in ("one", "two"):
        lab.git("checkout", "--quiet", "-b", name, "main")
        lab.write({".gitmodules": lab.read(".gitmodules") + f"# {name}\n"})
        lab.commit()
    subprocess.run(["git", "merge", "one"], cwd=lab.root, capture_output=True)
    assert ".gitmodules has a merge conflict" in lab.refuses("sync")


def test_line_ends_that_upstream_got_wrong_are_no_edit(lab, upstream):
    repo = upstream()
    (repo.folder / "dos.py").write_bytes(b"a = 1\r\n")
    repo.commit({})
    write_tree(repo.folder, {".gitattributes": "*.py text eol=lf"})
    git(repo.folder, "add", ".gitattributes")
    git(repo.folder, "commit", "--quiet", "--message", "attributes")
    lab("add", repo.url)
    (lab.root / "external/flow/dos.py").touch()
    assert lab.states == {"flow": "ok"}
    repo.commit({"dos.py": "a = 2\n"})
    lab("update")


def test_origin_that_the_user_pointed_at_a_fork_stays(lab, flow):
    git(lab.root / "external/flow", "remote", "set-url", "origin", "https://example.invalid/fork")
    flow.commit({"new.py": ""})
    lab("update")
    assert git(lab.root / "external/flow", "remote", "get-url", "origin") == "https://example.invalid/fork"


def test_project_in_a_subfolder_of_its_repository(lab, upstream):
    lab.git("init", "--quiet")
    inner = Lab(lab.root / "papers" / "one")
    inner("add", upstream().url)
    assert lab.git("submodule", "status").split()[1] == "papers/one/external/flow"
    assert ".venv" not in lab.git("status", "--porcelain", "--untracked-files=all")
    inner("remove", "flow")
    assert not (lab.root / ".gitmodules").exists()


def test_git_worktree_gets_checkouts_of_its_own(lab, flow, tmp_path):
    lab.commit()
    lab.git("worktree", "add", "--quiet", tmp_path / "second")
    flow.commit({"utils.py": ""})
    Lab(tmp_path / "second")("update")
    assert git(lab.root / "external/flow", "rev-parse", "HEAD") == flow.first


def test_variables_of_a_git_hook_do_not_mislead(lab, flow, upstream):
    other = upstream("other")
    lab("add", other.url, GIT_DIR=str(flow.folder / ".git"), GIT_INDEX_FILE=str(flow.folder / ".git/index"))
    assert lab.states == {"flow": "ok", "other": "ok"}
    assert git(flow.folder, "status", "--porcelain") == ""


def test_leftover_store_of_another_remote_is_no_obstacle(lab, flow, upstream):
    other = upstream("other")
    shutil.copytree(lab.root / ".git/modules/external/flow", lab.root / ".git/modules/external/other")
    lab("add", other.url)
    assert git(lab.root / "external/other", "remote", "get-url", "origin") == other.url
    assert lab.states == {"flow": "ok", "other": "ok"}


def test_deleted_checkout_comes_back_with_its_stash(lab, flow):
    box = write_tree(lab.root / "external/flow", {"utils.py": "mine"})
    git(box, "stash")
    shutil.rmtree(box)
    assert "a stash" in lab.refuses("remove", "flow")
    lab("sync", "--offline")
    assert "stash@{0}" in git(box, "stash", "list")


def test_commit_that_upstream_lost(lab, flow, tmp_path):
    lab.commit()
    git(flow.folder, "commit", "--quiet", "--amend", "--message", "rewritten")
    git(flow.folder, "reflog", "expire", "--expire=now", "--all")
    git(flow.folder, "gc", "--quiet", "--prune=now")
    clone = lab.clone(tmp_path / "clone")
    said = clone.refuses("sync", "--locked", VENDORBOX_CACHE_DIR=str(tmp_path / "cold"))
    assert f"does not have the commit {flow.first}" in said
    lab("update")  # the old pin is upstream's, not an unpushed commit of the user's


def test_login_in_a_url_is_used_and_never_kept(lab, upstream, server, tmp_path):
    git(tmp_path, "clone", "--quiet", "--bare", upstream().url, server.folder / "flow.git")
    git(server.folder / "flow.git", "update-server-info")
    server.login = "me:s3cret"
    url = server.url.replace("//", "//me:s3cret@")
    said = lab("add", f"{url}/flow.git", "-v", "--json")
    said = said.stdout + said.stderr + lab("add", f"{url}/gone.git", "-v", status=1).stderr
    assert "s3cret" not in said
    assert lab.states == {"flow": "ok"}
    for top in (lab.root, tmp_path / "cache"):
        for folder, _, names in os.walk(top):
            assert not [name for name in names if b"s3cret" in (top / folder / name).read_bytes()]
