"""The copy of a box in its outputs folder, in this process."""

import os
import shutil

import pytest

from tests.helpers.files import Upstream, git, write_tree
from vendorbox.runtime.boxes import Box
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.outputs import box_copy, contents
from vendorbox.runtime.outputs.preparing import prepare_outputs

FILES = {"net.py": "V = 1", "log.csv": "a\n", "conf/a.yaml": "1", "pkg/m.py": "", "results/.gitkeep": ""}


class Project:
    def __init__(self, root):
        self.root = root
        self.repo = Upstream(root / "external/flow", FILES)
        self.checkout = self.repo.folder
        self.outputs = root / "outputs/flow"

    def prepare(self, setting=None, **data):
        said = []
        box = Box("flow", str(self.checkout), {"kind": "git", "source": "", "roots": ["."], "data": data})
        prepare_outputs(str(self.root), setting, box, said.append)
        return "\n".join(said)

    def read(self, name):
        return (self.outputs / name).read_text()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "lab")


def test_the_copy_follows_the_box_and_keeps_all_that_runs_wrote(project):
    project.prepare()
    write_tree(project.outputs, {"log.csv": "a\nmine\n", "conf/a.yaml": "mine", "new.txt": "mine", "soon": "mine"})
    os.utime(project.checkout / "log.csv")
    assert project.prepare() == ""
    assert (project.read("log.csv"), project.read("conf/a.yaml")) == ("a\nmine\n", "mine")

    git(project.checkout, "rm", "-rq", "pkg", "results")
    project.repo.commit({"net.py": "V = 2", "conf/a.yaml": "2", "new.txt": "theirs", "soon/x.py": "", "pkg": "file"})
    said = project.prepare()
    now = {"net.py": "V = 2", "conf/a.yaml": "2", "new.txt": "theirs", "log.csv": "a\nmine\n", "pkg": "file"}
    assert {name: project.read(name) for name in now} == now
    for name in ("conf/a.yaml.kept-1", "new.txt.kept-1", "soon.kept-1"):
        assert project.read(name) == "mine"
        assert name in said
    assert not (project.outputs / "results").exists()
    assert git(project.checkout, "status", "--porcelain", "--ignored") == ""


def test_a_script_that_is_made_executable_is_so_in_the_copy(project):
    project.prepare()
    (project.checkout / "log.csv").chmod(0o555)
    project.prepare()
    assert (project.outputs / "log.csv").stat().st_mode & 0o777 == 0o755


def test_code_that_was_changed_in_the_copy_never_runs_and_is_kept(project):
    project.prepare()
    for number in (1, 2):
        write_tree(project.outputs, {"net.py": f"V = 'mine {number}'"})
        assert "vendorbox edit flow" in project.prepare()
        assert (project.read("net.py"), project.read(f"net.py.kept-{number}")) == ("V = 1", f"V = 'mine {number}'")


def test_what_git_does_not_have_stays_when_it_leaves_the_checkout(project):
    write_tree(project.checkout, {"runs/1/best.pth": "w", "runs/1/opt.yaml": "o", "runs/1/t.py": "t", "try.py": ""})
    project.prepare()
    shutil.rmtree(project.checkout / "runs")
    (project.checkout / "try.py").unlink()
    assert "runs/1/best.pth, runs/1/opt.yaml" in project.prepare()
    assert [project.read(f"runs/1/{name}") for name in ("best.pth", "opt.yaml", "t.py.kept-1")] == ["w", "o", "t"]
    assert not list(project.outputs.glob("try.py*"))


def test_nothing_is_written_or_deleted_through_a_link_of_the_users(project, tmp_path):
    project.prepare()
    theirs = write_tree(tmp_path / "scratch", {"a.yaml": "1"})
    shutil.rmtree(project.outputs / "conf")
    (project.outputs / "conf").symlink_to(theirs)
    git(project.checkout, "rm", "-q", "conf/a.yaml")
    project.repo.commit({"conf/b.yaml": "2"})
    project.prepare()
    assert os.listdir(theirs) == ["a.yaml"]


def test_links_in_the_box_lead_to_the_copy_and_those_out_of_it_stay(project, tmp_path):
    (project.checkout / "latest").symlink_to("results")
    (project.checkout / "conf/far").symlink_to(write_tree(tmp_path / "far", {"x": ""}))
    project.prepare()
    assert (project.outputs / "latest").resolve() == project.outputs / "results"
    assert (project.outputs / "conf/far").resolve() == tmp_path / "far"


def test_only_what_git_does_not_track_is_ever_too_large_to_copy(project, monkeypatch):
    monkeypatch.setattr(box_copy, "_MOST_BYTES", 10)
    monkeypatch.setattr(contents, "_MOST_ENTRIES", 1000)
    project.repo.commit({"tracked.pth": "x" * 20})
    write_tree(project.checkout, {"big.h5": "x" * 20, "small.txt": "x", **{f"set/{n}.jpg": "" for n in range(1001)}})
    assert "big.h5, set" in project.prepare()
    assert project.prepare() == ""
    assert sorted(path.name for path in project.outputs.iterdir() if path.is_symlink()) == ["big.h5", "set"]


def test_a_refresh_that_was_killed_or_a_copied_project_sets_nothing_aside(project, tmp_path, monkeypatch):
    project.prepare()
    project.repo.commit({"net.py": "V = 22", "conf/a.yaml": "22"})
    with monkeypatch.context() as killed:
        killed.setattr(box_copy.BoxCopy, "_save", lambda *_: None)
        project.prepare()
    assert project.prepare() == ""
    for path in project.root.rglob("*.*"):
        os.utime(path)
    assert project.prepare() == ""


def test_a_folder_that_the_lab_has_already(project):
    write_tree(project.root / "outputs", {"2024-01-01/log": "hydra", "flow/log.csv": "mine", "flow/.gitignore": "*.x"})
    with pytest.raises(BoxError, match=r"holds files of yours.*log\.csv"):
        project.prepare()
    (project.outputs / "log.csv").rename(project.outputs / "mine.csv")
    project.prepare()
    assert project.read("mine.csv") == "mine"
    assert project.read(".gitignore").startswith("*.x\n")
    assert sorted(os.listdir(project.root / "outputs")) == ["2024-01-01", "flow"]


def test_other_places_for_outputs(project, tmp_path, monkeypatch):
    with pytest.raises(BoxError, match="where its code is"):
        project.prepare("external")
    with pytest.raises(BoxError, match="MY_SCRATCH is not set"):
        project.prepare("${MY_SCRATCH}/runs")
    write_tree(project.root, {"file": ""})
    with pytest.raises(BoxError, match="cannot be given its outputs folder"):
        project.prepare("file")
    monkeypatch.setenv("MY_SCRATCH", str(tmp_path))
    project.prepare("${MY_SCRATCH}/runs")
    monkeypatch.setenv("VENDORBOX_OUTPUTS", "$MY_SCRATCH/other")
    project.prepare("runs")
    assert [path.parts[-3] for path in sorted(tmp_path.glob("*/flow/net.py"))] == ["other", "runs"]


def test_data_is_not_turned_away_under_a_running_job(project, tmp_path):
    write_tree(project.outputs, {"sets/downloaded": "mine"})
    assert "has no data at sets" in project.prepare(sets=str(tmp_path / "one"))
    assert project.read("sets.kept-1/downloaded") == "mine"
    with pytest.raises(BoxError, match="a running job reads"):  # this process is that job
        project.prepare(sets=str(tmp_path / "two"))
