import pytest

from tests.helpers.files import git, write_tree


def commit_on_a_branch(box):
    git(box, "checkout", "--quiet", "-b", "mine")
    git(box, "commit", "--quiet", "--allow-empty", "--message", "mine")
    git(box, "checkout", "--quiet", "--detach", "HEAD~")


WORK = {
    "edit": lambda box: write_tree(box, {"utils.py": "mine"}),
    "new file": lambda box: write_tree(box, {"notes/a.txt": "mine"}),
    "ignored file": lambda box: write_tree(box, {"best.pth": "mine"}),
    "stash": lambda box: git(write_tree(box, {"utils.py": "mine"}), "stash"),
    "detached commit": lambda box: git(box, "commit", "--quiet", "--allow-empty", "--message", "mine"),
    "branch": commit_on_a_branch,
    "worktree": lambda box: git(box, "worktree", "add", "--detach", box.parents[2] / "elsewhere"),
    "hidden edit": lambda box: git(
        write_tree(box, {"utils.py": "mine"}), "update-index", "--assume-unchanged", "utils.py"
    ),
}


def test_clone_gets_the_same_although_upstream_moved_on(lab, flow, index, tmp_path):
    index.wheel("scipy", "1.0")
    index.wheel("lib", "1.0")
    lab("add", "--package", "scipy")
    lab("add", "pypi:lib")
    lab.commit()
    flow.commit({"utils.py": "raise SystemExit('broken since')"})
    index.wheel("scipy", "2.0")
    index.wheel("lib", "2.0")

    clone = lab.clone(tmp_path / "clone")
    assert clone.states == {"flow": "missing", "lib": "missing"}
    clone("sync", "--locked", VENDORBOX_CACHE_DIR=str(tmp_path / "cold"), UV_CACHE_DIR=str(tmp_path / "cold-uv"))
    assert git(clone.root / "external/flow", "rev-parse", "HEAD") == flow.first
    assert clone.installed == lab.installed
    assert [result["status"] for result in clone.json("smoke")["results"]] == ["passed", "passed"]
    assert clone.git("status", "--porcelain") == ""


def test_pull_moves_and_removes_boxes(lab, flow, upstream, tmp_path):
    lab("add", upstream("other").url)
    lab.commit()
    clone = lab.clone(tmp_path / "clone")
    clone("sync")
    newer = flow.commit({"utils.py": ""})
    lab("update", "flow")
    lab("remove", "other")
    lab.commit()
    clone.git("pull", "--quiet")
    assert clone.states == {"flow": "moved"}
    clone("sync", "--locked")
    assert git(clone.root / "external/flow", "rev-parse", "HEAD") == newer
    assert not (clone.root / "external/other").exists()
    assert clone.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("[boxes.flow]", '[boxes.flow]\nrev = "main"', "source of box `flow` has changed"),
        ("[boxes.flow]", '[boxes.flow]\nrequires = ["scipy"]', "has changed: requires"),
        ("[project]", '[project]\nexclude = ["scipy"]', "has changed: exclude"),
        ("[boxes.flow]", "[boxes.renamed]", "box `renamed` is not locked"),
    ],
)
def test_stale_lock_is_refused(lab, flow, old, new, said):
    lab.edit("vendorbox.toml", old, new)
    assert said in lab.refuses("sync", "--locked")
    assert said in lab.refuses("lock", "--check")
    assert not lab.json("status")["synced"]


@pytest.mark.parametrize("command", [["sync"], ["lock"], ["status"], ["remove", "flow"], ["add", "pypi:torch"]])
def test_lock_from_a_newer_vendorbox_is_never_rewritten(lab, flow, command):
    lab.edit("vendorbox.lock", "version = 1\n", "version = 99\n")
    assert "upgrade vendorbox" in lab.refuses(*command)


@pytest.mark.parametrize("work", WORK)
def test_work_in_a_box_is_neither_moved_nor_removed(lab, flow, work):
    WORK[work](lab.root / "external/flow")
    flow.commit({"other.py": ""})
    assert "--force" in lab.refuses("remove", "flow")
    assert "--force" in lab.refuses("update")
    lab("remove", "flow", "--force")
    assert not (lab.root / "external").exists()


def test_force_keeps_what_it_need_not_discard(lab, flow):
    box = lab.root / "external/flow"
    for work in ("stash", "detached commit", "ignored file", "edit"):
        WORK[work](box)
    mine = git(box, "rev-parse", "HEAD")
    lab.refuses("sync")
    lab("sync", "--force")
    assert lab.states == {"flow": "ok"}
    assert (box / "best.pth").exists()
    assert git(box, "stash", "list")
    assert git(box, "branch", "--contains", mine)


def test_force_keeps_a_checkpoint_whatever_upstream_does(lab, flow):
    WORK["ignored file"](lab.root / "external/flow")
    flow.commit({".gitignore": "", "best.pth": "theirs"})
    assert "best.pth is yours" in lab.refuses("update", "--force")
    git(flow.folder, "rm", "--quiet", "best.pth")
    flow.commit({})
    lab("update", "--force")
    assert lab.read("external/flow/best.pth") == "mine"


def test_forced_update_that_fails_gives_the_edits_back(lab, upstream):
    repo = upstream(files={"utils.py": "", "lib/net.py": ""})
    lab("add", repo.url, "--root", "lib")
    for work in ("edit", "new file"):
        WORK[work](lab.root / "external/flow")
    git(repo.folder, "mv", "lib", "src")
    repo.commit({})
    assert "no folder `lib`" in lab.refuses("update", "--force", status=2)


@pytest.mark.parametrize("with_git", [False, True])
def test_renamed_box_keeps_its_pin(lab, flow, with_git):
    lab.commit()
    flow.commit({"new.py": ""})
    if with_git:
        lab.git("mv", "external/flow", "external/renamed")
    lab.edit("vendorbox.toml", "[boxes.flow]", "[boxes.renamed]")
    lab("sync")
    assert lab.git("submodule", "status").split()[:2] == [flow.first, "external/renamed"]
    assert lab.states == {"renamed": "ok"}


def test_edited_box_at_its_commit_counts_as_synced(lab, flow):
    WORK["edit"](lab.root / "external/flow")
    assert "box `flow` is edited: utils.py" in lab("sync", "--locked").stderr
    status = lab.json("status")
    assert (status["synced"], status["boxes"][0]["state"]) == (True, "edited")
    lab("update", "--force")  # nothing moves, so nothing is discarded
    assert lab.read("external/flow/utils.py") == "mine"


def test_bytecode_is_nobodys_work(lab, flow):
    lab.write({"external/flow/__pycache__/utils.cpython-311.pyc": ""})
    assert lab.states == {"flow": "ok"}
    lab("remove", "flow")


def test_remove_is_the_reverse_of_add(lab, flow, upstream):
    before = lab.snapshot()
    lab("add", upstream("other").url)
    lab("remove", "other")
    assert lab.snapshot() == before
    lab("add", upstream("another").url, "--name", "other")
    assert "another" in lab.read("external/other/utils.py")


def test_box_deleted_from_the_manifest_stays_if_it_holds_work(lab, flow):
    WORK["ignored file"](lab.root / "external/flow")
    lab.edit("vendorbox.toml", f'[boxes.flow]\ngit = "{flow.url}"', "")
    assert "best.pth" in lab("sync").stderr
    assert lab.read("external/flow/best.pth") == "mine"


def test_checkout_that_became_a_path_box_stays(lab, flow):
    lab.edit("vendorbox.toml", f'git = "{flow.url}"', 'path = "external/flow"')
    lab("sync")
    assert (lab.root / "external/flow/utils.py").exists()


def test_folder_in_the_way_of_a_box(lab, upstream):
    lab.write({"vendorbox.toml": f'[boxes.flow]\ngit = "{upstream().url}"', "external/flow/mine.py": ""})
    assert "is in the way" in lab.refuses("sync")
    lab("lock")
    lab.refuses("sync", "--force")


def test_update_shows_what_moved(lab, flow, upstream, tmp_path):
    other = upstream("other")
    lab("add", other.url)
    other.commit({"new.py": ""})
    newer = flow.commit({"new.py": ""})
    assert lab.json("update", "flow")["moved"] == [{"name": "flow", "from": flow.first, "to": newer}]
    assert f"{newer[:12]} -> {flow.first[:12]}" in lab("update", "flow", "--rev", flow.first).stdout
    assert lab.git("ls-files", "--stage", "external/flow").split()[1] == flow.first

    git(tmp_path, "clone", "--quiet", flow.url, "fork")
    fork = (tmp_path / "fork").as_uri()
    lab("update", "flow", "--git", fork)
    assert fork in lab.read(".gitmodules")
    assert git(lab.root / "external/flow", "remote", "get-url", "origin") == fork
    assert "no revision" in lab.refuses("update", "flow", "--rev", "gone")
    assert "did you mean `flow`?" in lab.refuses("update", "flo", status=2)
