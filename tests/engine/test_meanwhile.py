"""What the user does while a command runs, or after it was killed, is kept."""

import signal
import subprocess
import tomllib

import pytest

from tests.helpers.files import git
from tests.helpers.lab import TOOL, Lab, wait_until
from tests.helpers.meanwhile import KILL, during

LAST_STEP = "160000"  # a word of the call that stages a submodule's commit


def boxes(lab):
    return tomllib.loads(lab.read("vendorbox.toml"))["boxes"]


def test_a_manifest_that_was_saved_meanwhile_is_not_written_over(plain, pinned, upstream):
    before = plain.read("vendorbox.toml")
    saving = during(plain, "fetch", "echo '# mine' >> vendorbox.toml")
    assert "changed by someone else" in plain("add", upstream("other").url, status=1, **saving).stderr
    assert plain.read("vendorbox.toml") == before + "# mine\n"
    assert plain.git("status", "--porcelain") == "M vendorbox.toml"


def test_an_edit_that_a_sync_has_not_seen_is_not_called_synced(plain, pinned):
    plain.git("submodule", "deinit", "--all")
    saving = during(plain, "checkout", """echo 'cures = ["imp"]' >> vendorbox.toml""")
    assert "was changed while" in plain("sync", **saving).stderr
    assert not plain.json("status")["synced"]
    assert "has changed" in plain("run", "python", "-c", "import vendorbox as v; v.box('flow')", status=1).stderr


def test_an_undo_leaves_what_others_put_into_git(plain, pinned, upstream):
    script = """
        git config user.signingkey mine
        git config --file .gitmodules submodule.theirs.path theirs
        echo notes > notes.txt && git add notes.txt
        echo '# mine' >> vendorbox.toml
    """
    plain("add", upstream("other").url, status=1, **during(plain, LAST_STEP, script))
    assert plain.git("config", "user.signingkey") == "mine"
    assert "external/other" not in plain.read(".git/config") + plain.read(".gitmodules") + plain.git("ls-files")
    assert "theirs" in plain.read(".gitmodules")
    assert plain.git("diff", "--cached", "--name-only") == "notes.txt"


def test_a_mirror_in_the_local_settings_outlives_an_update(plain, pinned):
    plain.git("config", "submodule.external/flow.url", "file:///mirror")
    pinned.commit({"more.py": ""})
    plain("update")
    assert plain.git("config", "submodule.external/flow.url") == "file:///mirror"


@pytest.mark.parametrize("word", ["fetch", "checkout"])
def test_a_box_that_is_edited_during_its_update_keeps_the_edit(plain, pinned, word):
    pinned.commit({"utils.py": "WHO = 'new'\n"})
    editing = during(plain, word, "echo mine > external/flow/utils.py", skip=int(word == "fetch"))
    assert "was edited while" in plain("update", status=1, **editing).stderr
    assert plain.read("external/flow/utils.py") == "mine\n"
    assert plain.lock["boxes"]["flow"]["commit"] == pinned.first


def test_a_file_that_is_saved_during_a_patch_keeps_the_later_edit(plain, pinned):
    plain.write({"external/flow/utils.py": "WHO = 'first'\n"})
    plain("patch", "flow", status=1, **during(plain, "diff-index", "echo second > external/flow/utils.py"))
    assert plain.read("external/flow/utils.py") == "second\n"
    assert not (plain.root / "patches").exists()


@pytest.mark.parametrize("inside_another", [False, True])
def test_a_damaged_repository_is_left_as_it_is(plain, pinned, upstream, tmp_path, inside_another):
    if inside_another:
        git(tmp_path, "init", "--quiet")
    plain.write({".git/HEAD": ""})
    before = sorted((plain.root / ".git").rglob("*"))
    for arguments in (["sync"], ["add", upstream("other").url]):
        done = plain(*arguments, status=1, GIT_CEILING_DIRECTORIES=str(tmp_path.parent))
        assert "git cannot read it" in done.stderr
    assert sorted((plain.root / ".git").rglob("*")) == before
    assert not (tmp_path / ".gitmodules").exists()
    plain.write({".git/HEAD": "ref: refs/heads/main\n"})
    plain("sync")


def test_a_repository_that_was_used_since_it_was_started_stays(plain):
    committing = during(plain, "fetch", "echo notes > notes.txt; git add notes.txt; git commit -qm mine")
    plain("add", "file:///absent.git", status=1, **committing)
    assert plain.git("log", "--format=%s") == "mine"


def test_a_killed_first_command_leaves_nothing(plain, upstream):
    plain("add", upstream().url, status=-signal.SIGKILL, **during(plain, LAST_STEP, KILL))
    assert "taken back" in plain("sync").stdout
    assert not list(plain.root.iterdir())


def test_work_in_a_box_whose_add_was_killed_stays(plain, pinned, upstream):
    plain("add", upstream("other").url, status=-signal.SIGKILL, **during(plain, LAST_STEP, KILL))
    assert not plain.json("status")["synced"]
    assert "half changed" in plain("run", "--box", "flow", "python", "-c", "", status=1).stderr
    plain.write({"external/other/mine.py": "mine"})
    assert "yours to remove" in plain("sync").stderr
    assert git(plain.root / "external/other", "status", "--porcelain") == "?? mine.py"
    assert list(boxes(plain)) == ["flow"]


def test_a_copy_of_a_project_clears_up_after_a_kill_by_itself(plain, pinned, upstream, tmp_path):
    plain("add", upstream("other").url, status=-signal.SIGKILL, **during(plain, LAST_STEP, KILL))
    subprocess.run(["cp", "-a", plain.root, tmp_path / "copy"], check=True)
    plain("sync", cwd=tmp_path / "copy")
    assert [each.name for each in (tmp_path / "copy/external").iterdir()] == ["flow"]
    assert (plain.root / "external/other/utils.py").exists()


@pytest.mark.parametrize(
    ("edit", "stays"), [("# mine\n", False), ('[boxes.mine]\npath = "."\n', False), ('licence = "MIT"\n', True)]
)
def test_a_manifest_that_is_edited_after_a_kill_keeps_the_edit(plain, pinned, upstream, edit, stays):
    plain.write({"recipes/other/recipe.toml": f'git = "{upstream("other").url}"'})
    plain("add", "other", status=-signal.SIGKILL, **during(plain, "check-ignore", KILL))
    assert "other" in boxes(plain)
    plain.append(edit)
    plain("sync")
    assert edit in plain.read("vendorbox.toml")
    assert ("other" in boxes(plain), (plain.root / "external/other").exists()) == (stays, stays)
    assert plain.json("status")["synced"]


def test_an_update_during_a_fix_stands(plain, upstream):
    old = upstream(files={"net.py": "import collections, time\ncollections.Sequence\ntime.sleep(1)\nimport absent\n"})
    plain.write({"vendorbox.toml": f'[boxes.flow]\ngit = "{old.url}"\n[[boxes.flow.smoke]]\nimport = ["net"]\n'})
    plain("sync")
    newer = old.commit({"more.py": ""})
    with subprocess.Popen([*TOOL, "smoke", "--fix"], cwd=plain.root):
        wait_until(lambda: "cures" in plain.read("vendorbox.toml"))
        plain("update")
    assert (plain.lock["boxes"]["flow"]["commit"], boxes(plain)["flow"]["cures"]) == (newer, ["stdlib-moved"])
    assert plain.json("status")["synced"]


def test_a_change_that_was_committed_after_its_kill_is_completed(plain, pinned):
    newer = pinned.commit({"more.py": ""})
    plain("update", status=-signal.SIGKILL, **during(plain, "checkout", KILL))
    plain.git("commit", "--quiet", "--message", "update", "vendorbox.lock")
    plain("sync")
    assert plain.lock["boxes"]["flow"]["commit"] == git(plain.root / "external/flow", "rev-parse", "HEAD") == newer


def test_clearing_up_removes_only_the_locks_that_the_command_can_have_left(plain, pinned, tmp_path):
    git(tmp_path, "clone", "--quiet", "--bare", plain.root, "bare.git")
    for name in ("one", "two"):
        git(tmp_path / "bare.git", "worktree", "add", "--quiet", "-b", name, name)
    lab = Lab(tmp_path / "bare.git/one")
    lab("sync")
    pinned.commit({"more.py": ""})
    lab("update", status=-signal.SIGKILL, **during(lab, "checkout", KILL))
    others = dict.fromkeys(["poetry.lock", "../two/uv.lock", "../worktrees/two/index.lock"], "")
    lab.write(others | {"../worktrees/one/index.lock": "", "../worktrees/one/modules/external/flow/index.lock": ""})
    lab("update")
    assert {name: lab.read(name) for name in others} == others
