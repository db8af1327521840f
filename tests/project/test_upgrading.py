"""What an earlier release left on a disk must work under this one: a synced project, and a snapshot.

Both hold environments, which cannot be committed. So the earlier release is taken from git's history and run.
"""

import shutil
import subprocess

import pytest

from tests.helpers.busy_lab import SEEN, make_busy
from tests.helpers.lab import REPOSITORY, Lab, tool_in
from tests.helpers.native import add_built_box, answer_of

ISOLATED = '[boxes.old]\npath = "old"\nisolation = "process"\ntorch = "==2.14.1"\nsmoke = [{ import = ["report"] }]'


@pytest.fixture
def earlier(lab, release, index, upstream, tmp_path):
    """`lab` as the earlier release drives it, synced with one of everything. Nothing can be fetched again."""
    earlier = Lab(lab.root, tool_in(release))
    repo = make_busy(earlier, index, upstream)
    add_built_box(earlier, answer=4)
    earlier.write({"old/report.py": "import torch; print(torch.__version__)"})
    earlier.append(ISOLATED)
    earlier("sync")
    earlier.commit()
    index.stop()
    for gone in (repo.folder, tmp_path / "uv-cache"):
        shutil.rmtree(gone)
    assert runtime_in(lab.root / ".vendorbox/runtime") == runtime_in(release)
    return earlier


def runtime_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.glob("vendorbox/runtime/**/*.py")}


def installed_and_built(lab):
    """When each package was installed, each extension built, and each pinned file placed."""
    times = {}
    for pattern in ("envs/**/INSTALLER", "private/**/INSTALLER", "builds/**/*.so", "logs/*/*.log", "files/*/*"):
        found = {path: path.stat().st_mtime_ns for path in (lab.root / ".vendorbox").glob(pattern)}
        assert found or pattern.startswith("logs"), pattern  # a snapshot has no logs
        times |= found
    return times


def assert_works(lab):
    assert lab("run", "train.py").stdout.strip() == SEEN
    assert answer_of(lab) == "4"
    assert lab("run", "--box", "flow", "python", "-c", "import net; print(net.WHO)").stdout == "patched\n"
    assert lab("run", "--box", "old", "report.py").stdout == "2.14.1\n"
    assert lab.json("status")["synced"]
    assert [each["status"] for each in lab.json("smoke", "flow", "ops", "old")["results"]] == ["passed"] * 3


def test_a_snapshot_of_an_earlier_release_still_runs(earlier, release, tmp_path):
    earlier("snapshot", tmp_path / "job")
    for gone in (earlier.root, tmp_path / "common", tmp_path / "cache"):
        shutil.rmtree(gone)
    job = Lab(tmp_path / "job")
    by_itself = [job.root / ".venv/bin/python", job.root / "train.py"]
    assert runtime_in(job.root / ".vendorbox/runtime") == runtime_in(release)
    assert subprocess.check_output(by_itself, cwd=tmp_path, text=True).strip() == SEEN

    before = installed_and_built(job)
    assert_works(job)
    assert installed_and_built(job) == before
    assert subprocess.check_output(by_itself, cwd=tmp_path, text=True).strip() == SEEN


def test_a_project_that_an_earlier_release_synced_runs_and_needs_no_install_or_build(earlier, lab):
    before = installed_and_built(lab)
    assert_works(lab)

    lab("sync")
    assert runtime_in(lab.root / ".vendorbox/runtime") == runtime_in(REPOSITORY)
    assert installed_and_built(lab) == before
    assert lab.git("status", "--porcelain") == ""
    assert_works(lab)
