import shutil
import tomllib

import pytest

from tests.helpers.files import git, write_tree

TRAIN = """\
    import os, sys
    HERE = os.path.dirname(os.path.abspath(__file__))
    sys.path.insert(0, os.path.join(HERE, "external", "RAFT", "core"))
    from utils import WHO
    sys.path.pop(0)
    sys.path.append(HERE + "/tools")
"""


def add_submodule(lab, repo, path):
    lab.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", repo.url, path)


def boxes_of(lab):
    return tomllib.loads(lab.read("vendorbox.toml"))["boxes"]


@pytest.fixture
def raft(lab, upstream):
    """A submodule whose upstream has moved on."""
    repo = upstream("raft", {"core/utils.py": "WHO = 'raft'\n", "demo.py": "", ".gitignore": "*.pth\n"})
    lab.git("init", "--quiet")
    add_submodule(lab, repo, "external/RAFT")
    lab.write({"train.py": TRAIN})
    lab.commit()
    repo.commit({"core/utils.py": "WHO = 'later'\n"})
    return repo


def test_submodule_clone_and_copy_keep_their_commits_and_edits(lab, raft, upstream, index, tmp_path):
    index.wheel("scipy", "1.0")
    cloned = upstream("depth", {"utils.py": "import scipy\nWHO = 'depth'\n"})
    lab.git("clone", "--quiet", cloned.url, "external/depth")
    lab.write({"external/my copy/utils.py": "WHO = 'copy'\n", "external/notes/a.txt": ""})
    lab.write({"external/RAFT/core/utils.py": "WHO = 'mine'\n", "external/RAFT/best.pth": "weights"})
    before = lab.read("train.py")

    report = lab.json("adopt")

    commits = {box["name"]: box["commit"] for box in report["adopted"]}
    assert commits == {"RAFT": raft.first, "depth": cloned.first, "my-copy": None}
    assert boxes_of(lab)["RAFT"] == {"git": raft.url, "roots": ["core", "."]}
    assert boxes_of(lab)["depth"]["requires"] == ["scipy"]
    assert lab.states == {"RAFT": "edited", "depth": "ok", "my-copy": "ok"}
    assert (lab.read("train.py"), lab.read("external/RAFT/best.pth")) == (before, "weights")
    assert [(each["line"], each["kind"], each["boxes"]) for each in report["replaces"]] == [
        (3, "path", ["RAFT"]),
        (4, "import", ["RAFT"]),
        (5, "tidy", ["RAFT"]),
    ]
    who = "import vendorbox; print(*(vendorbox.load(box, 'utils:WHO') for box in ('RAFT', 'depth', 'my-copy')))"
    assert lab.python(who) == "mine depth copy"

    lab.commit()
    colleague = lab.clone(tmp_path / "colleague")
    colleague("sync", "--locked")
    assert colleague.python(who) == "raft depth copy"

    unchanged = lab.snapshot()
    again = lab("adopt").stdout
    assert "nothing new" in again
    assert 'put it under `with vendorbox.use("RAFT"):`' in again
    assert lab.snapshot() == unchanged


def test_submodule_that_was_never_checked_out_has_a_relative_url_and_one_of_its_own(lab, upstream, tmp_path):
    git(tmp_path, "config", "--global", "protocol.file.allow", "always")
    flow, inner = upstream("flow"), upstream("inner")
    pinned = flow.add_submodule(inner, "ops")
    lab.git("init", "--quiet")
    add_submodule(lab, flow, "external/flow")
    lab.git("config", "--file", ".gitmodules", "submodule.external/flow.url", "../../upstream/flow")
    lab.commit()
    flow.commit({})
    fresh = lab.clone(tmp_path / "fresh")

    fresh("adopt", "--no-sync")

    assert fresh.lock["boxes"]["flow"]["commit"] == pinned
    assert fresh.read("external/flow/ops/utils.py") == "WHO = 'inner'\n"


def test_commits_of_the_labs_own_stay_checked_out_with_a_warning(lab, upstream, tmp_path):
    git(tmp_path, "config", "--global", "protocol.file.allow", "always")
    flow, inner = upstream("flow"), upstream("inner")
    flow.add_submodule(inner, "ops")
    newer = inner.commit({"new.py": ""})
    lab.git("clone", "--quiet", "--recursive", flow.url, "external/flow")
    box = lab.root / "external/flow"
    git(box / "ops", "checkout", "--quiet", newer)
    git(box, "commit", "--quiet", "--allow-empty", "--message", "mine")

    warnings = lab.json("adopt", "--no-sync")["warnings"]

    pin = lab.lock["boxes"]["flow"]
    assert (pin["commit"], pin["submodules"][0]["commit"]) == (git(box, "rev-parse", "HEAD"), newer)
    assert git(box, "branch", "--show-current") == "main"
    assert ["could not be fetched" in each for each in warnings].count(True) == 1
    assert "not pushed" in lab.refuses("remove", "flow", "--no-sync")
    git(box, "push", "--quiet", "origin", "main:mine")
    lab("remove", "flow", "--no-sync")


def test_upstream_that_is_gone_is_no_obstacle(lab, raft, bare_python):
    shutil.rmtree(raft.folder)
    assert "fetched" not in lab("adopt", "--env", bare_python, "--offline").stderr
    assert lab.lock["boxes"]["RAFT"]["commit"] == raft.first


def test_submodule_elsewhere_is_a_folder_until_it_is_moved(lab, upstream, bare_python):
    flow = upstream("flow", {"lib/utils.py": ""})
    lab.git("init", "--quiet")
    add_submodule(lab, flow, "third_party/flow")
    lab.write({"job.sh": "PYTHONPATH=$HOME/lab/third_party/flow/lib:$PYTHONPATH python a.py\n"})
    assert "--move" in lab("adopt", "--env", bare_python).stderr
    assert boxes_of(lab)["flow"]["path"] == "third_party/flow"

    lab("remove", "flow")
    report = lab.json("adopt", "--move", "third_party/flow")
    assert boxes_of(lab)["flow"] == {"git": flow.url, "roots": ["lib"]}
    assert [each["file"] for each in report["replaces"]] == ["job.sh"]
    assert lab.states == {"flow": "ok"}
    assert not (lab.root / "third_party/flow").exists()


def test_failure_takes_everything_back(lab, raft, upstream):
    add_submodule(lab, upstream("flow"), "third_party/flow")
    lab.git("clone", "--quiet", upstream("depth").url, "external/depth")
    lab.write({"requirements.txt": "no-such-package\n"})
    assert "no-such-package" in lab.refuses("adopt", "--move", "--from", "requirements.txt")
    assert not (lab.root / ".vendorbox").exists()


def test_package_that_cannot_be_had_gives_way_for_its_box_alone(lab, index):
    index.wheel("scipy", "1.0")
    lab.write({"external/a/net.py": "import scipy, h5py\n", "external/b/net.py": "import scipy\n"})
    assert "h5py is left out" in lab("adopt", "--no-sync").stderr
    assert [box["requires"] for box in boxes_of(lab).values()] == [["scipy"], ["scipy"]]
    assert lab.read("vendorbox.toml").count("Needed, and left out") == 1


def test_box_that_imported_its_neighbour_needs_it(lab, bare_python):
    lab.write({"external/a/flownet.py": "from timm import WHO\n", "external/b/timm.py": "WHO = 'b'\nimport flownet\n"})
    lab.write({".gitignore": "/external/b\n"})
    assert "git ignores external/b" in lab("adopt", "--env", bare_python).stderr
    assert boxes_of(lab)["a"] == {"path": "external/a", "needs": ["b"]}
    assert "needs" not in boxes_of(lab)["b"]  # which would be a cycle


def test_bad_input(lab, tmp_path):
    assert "nothing to adopt" in lab.refuses("adopt", status=2)
    assert "holds the project itself" in lab.refuses("adopt", ".", status=2)
    assert "does not exist" in lab.refuses("adopt", "nowhere", status=2)
    lab("init")
    write_tree(tmp_path, {"requirements.txt": "scipy\n"})
    assert "no manifest yet" in lab.refuses("adopt", "--from", tmp_path / "requirements.txt", status=2)
