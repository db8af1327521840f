"""Pins move only by `update`, whatever a merge has done to the lock."""

import re
import subprocess

import pytest

from tests.helpers.files import git


def pins(lab):
    return {name: pin["commit"] for name, pin in lab.lock["boxes"].items()}


def try_git(lab, *arguments):
    subprocess.run(["git", *arguments], cwd=lab.root, capture_output=True)


@pytest.mark.parametrize("side", [pytest.param("main", marks=pytest.mark.slow), "other"])
@pytest.mark.parametrize(("how", "is_committed"), [("merge", False), ("merge", True), ("rebase", True)])
def test_either_side_of_the_lock_gives_the_commits_of_both(plain, pinned, upstream, side, how, is_committed):
    added = upstream("added")
    plain.git("checkout", "--quiet", "-b", "other")
    updated = pinned.commit({"more.py": ""})
    plain("update", "flow")
    plain.commit()
    plain.git("checkout", "--quiet", "main")
    plain("add", added.url)
    plain.commit()
    plain.git("tag", "before-main", "main")
    plain.git("tag", "before-other", "other")
    for each in (pinned, added):
        each.commit({"latest.py": ""})

    try_git(plain, *(["merge", "--no-commit"] if how == "merge" else ["rebase"]), "other")
    plain.git("checkout", f"before-{side}", "--", "vendorbox.lock")
    if is_committed:
        plain.git("commit", "--quiet", "--no-edit", *(["--amend"] if how == "rebase" else []))

    assert "is stale" in plain.refuses("lock", "--check")
    assert "is stale" in plain.refuses("sync", "--locked")
    plain("lock", "--offline")
    assert pins(plain) == {"flow": updated, "added": added.first}
    plain("lock", "--check")


def test_the_hints_for_a_conflict_work_during_the_merge(plain, pinned):
    commits = {}
    plain.git("branch", "other")
    for branch in ("other", "main"):
        git(pinned.folder, "checkout", "--quiet", "-B", branch, pinned.first)
        commits[branch] = pinned.commit({f"{branch}.py": ""})
        plain.git("checkout", "--quiet", branch)
        plain("update")
        plain.commit()
    try_git(plain, "merge", "other")

    def follow_the_hint(*arguments):
        hint = plain(*arguments, status=1).stderr.partition("hint: ")[2]
        subprocess.run(re.search("`(git .*?)`", hint)[1], shell=True, check=True, cwd=plain.root)

    follow_the_hint("lock")
    plain("lock")
    assert pins(plain) == {"flow": commits["main"]}
    plain.git("checkout", "other", "--", "vendorbox.lock")
    assert "merge conflict" in plain("lock", "--check", status=1).stderr
    follow_the_hint("sync")
    plain("sync")
    assert pins(plain) == {"flow": commits["other"]} == {"flow": plain.git("rev-parse", ":external/flow")}


def test_a_stale_checkout_that_is_committed_does_not_move_the_pin_back(plain, pinned):
    updated = pinned.commit({"more.py": ""})
    plain("update")
    plain.commit()
    git(plain.root / "external/flow", "checkout", "--quiet", pinned.first)
    plain.commit()
    assert f"git has recorded {pinned.first[:12]}" in plain.refuses("lock", "--check")
    assert "whose pin stays" in plain("lock").stderr
    assert pins(plain) == {"flow": updated}
    plain("lock", "--check")


def test_a_lock_that_was_committed_without_its_submodule_holds(plain, pinned, tmp_path):
    updated = pinned.commit({"more.py": ""})
    plain("update")
    plain.git("commit", "--quiet", "--message", "update", "vendorbox.lock")
    colleague = plain.clone(tmp_path / "colleague")
    colleague("sync", "--locked")
    assert git(colleague.root / "external/flow", "rev-parse", "HEAD") == updated


def test_an_older_lock_that_is_restored_on_purpose_holds(plain, pinned):
    pinned.commit({"more.py": ""})
    plain("update")
    plain.commit()
    plain.git("checkout", "HEAD~", "--", "vendorbox.lock")
    plain("sync")
    assert git(plain.root / "external/flow", "rev-parse", "HEAD") == pinned.first


def test_with_no_lock_the_commit_stays_unless_the_manifest_asks_for_another(plain, pinned):
    newer = pinned.commit({"more.py": ""})
    plain.git("rm", "--quiet", "vendorbox.lock")
    plain.git("commit", "--quiet", "--amend", "--no-edit")
    plain.git("reflog", "expire", "--expire=now", "--all")
    for rev, commit in ((None, pinned.first), ("main", pinned.first), (newer, newer)):
        (plain.root / "vendorbox.lock").unlink(missing_ok=True)
        plain.write({"vendorbox.toml": f'[boxes.flow]\ngit = "{pinned.url}"\n' + (f'rev = "{rev}"' if rev else "")})
        plain("lock")
        assert pins(plain) == {"flow": commit}
    plain("lock", "--check")


def test_an_update_on_a_branch_that_was_never_merged_moves_no_pin(plain, pinned):
    pinned.commit({"more.py": ""})
    plain.git("checkout", "--quiet", "-b", "trial")
    plain("update")
    plain.git("commit", "--quiet", "--all", "--message", "try the newest")
    plain.git("checkout", "--quiet", "main")
    plain.commit()
    plain("sync")
    assert pins(plain) == {"flow": pinned.first}


def test_a_commit_that_is_staged_during_another_files_conflict_moves_no_pin(plain, pinned):
    plain.git("branch", "other")
    for branch in ("other", "main"):
        plain.git("checkout", "--quiet", branch)
        plain.write({"README": branch})
        plain.commit()
    git(plain.root / "external/flow", "commit", "--quiet", "--allow-empty", "--message", "mine")
    try_git(plain, "merge", "other")
    plain.git("add", "--all")
    plain("lock")
    assert pins(plain) == {"flow": pinned.first}


@pytest.mark.parametrize("how", ["cherry-pick", "squash"])
def test_an_update_that_came_as_a_copy_is_kept(plain, pinned, how):
    updated = pinned.commit({"more.py": ""})
    plain.git("checkout", "--quiet", "-b", "other")
    plain("update")
    plain.git("commit", "--quiet", "--all", "--message", "take the newest")
    plain.git("checkout", "--quiet", "main")
    plain.git(*(["merge", "--squash"] if how == "squash" else ["cherry-pick"]), "other")
    plain.git("checkout", "other~", "--", "vendorbox.lock")
    plain.git("commit", "--quiet", "--no-edit", *([] if how == "squash" else ["--amend"]))
    plain.git("branch", "--delete", "--force", "other")
    plain("lock")
    assert pins(plain) == {"flow": updated}


def test_a_box_of_another_branch_keeps_its_history_and_settings(plain, pinned, upstream):
    plain.git("branch", "before")
    plain("add", upstream("other").url)
    plain.commit()
    git(plain.root / "external/other", "remote", "add", "fork", "file:///fork")
    plain.git("config", "submodule.external/other.ignore", "dirty")
    for branch in ("before", "main"):
        plain.git("checkout", "--quiet", branch)
        plain("sync")
        assert (plain.root / "external/other").exists() == (branch == "main")
    assert git(plain.root / "external/other", "remote").split() == ["fork", "origin"]
    assert plain.git("config", "submodule.external/other.ignore") == "dirty"
    assert "so it stays" in plain("remove", "other").stderr


def test_a_submodule_stays_on_a_branch_from_before_its_adoption(plain, pinned, upstream):
    plain.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", upstream("old").url, "external/old")
    plain.commit()
    plain.git("branch", "before")
    plain("adopt")
    plain.commit()
    plain.git("checkout", "--quiet", "before")
    plain("sync")
    assert plain.git("status", "--porcelain") == ""


def test_an_adopted_clone_with_a_remote_of_ones_own_is_not_deleted(plain, pinned, upstream):
    plain.git("clone", "--quiet", upstream("old").url, "external/old")
    git(plain.root / "external/old", "remote", "add", "fork", "file:///fork")
    plain("adopt")
    assert "so it stays" in plain("remove", "old").stderr
    assert git(plain.root / "external/old", "remote").split() == ["fork", "origin"]


def test_a_box_that_was_locked_away_goes_at_the_next_sync(plain, pinned):
    plain.write({"vendorbox.toml": ""})
    plain("lock")
    plain.commit()
    plain("sync")
    assert "external" not in plain.git("ls-files")
