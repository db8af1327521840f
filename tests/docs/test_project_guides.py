"""The guides to a project as a whole: git, environments, machines, uv and adoption; and the state folder's map."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest
from uv import find_uv_bin

from tests.docs.pages import DOCS
from tests.docs.reader import follow
from tests.helpers.busy_lab import SEEN, make_busy
from tests.helpers.files import git
from tests.helpers.lab import Lab
from tests.helpers.nvidia import A100
from tests.helpers.uv_lab import UvLab
from vendorbox.project.state_folder import StateEntry

FLOW = "https://example.org/lab/flow.git"
NEEDS_SCIPY = {"net.py": "import scipy\n\nclass Net:\n    pass\n", "requirements.txt": "scipy\n"}


@pytest.mark.slow
def test_use_git(lab, flow, upstream, index, tmp_path):
    for name in ("einops", "h5py"):
        index.wheel(name, "1.0")
    depth = upstream("depth", {"net.py": "import einops\n", "requirements.txt": "einops\n"})
    shared = tmp_path / "project.git"
    git(tmp_path, "init", "--quiet", "--bare", shared)
    lab.git("remote", "add", "origin", shared)
    lab.git("config", "push.default", "current")

    stand_ins = {"https://example.org/lab/project.git": shared, "https://example.org/lab/depth.git": depth.url}
    follow("how-to/use-git.md", lab.root, stand_ins=stand_ins)

    colleague = Lab(tmp_path / "colleague")
    colleague("lock", "--check")
    assert colleague.states == {"flow": "ok", "depth": "ok"}
    assert {"einops", "h5py"} <= set(colleague.installed)
    assert colleague.git("status", "--porcelain") == lab.git("status", "--porcelain") == ""
    assert not (tmp_path / "experiment").exists()


@pytest.mark.slow
def test_use_your_own_environment(lab, upstream, index, bare_python, tmp_path):
    index.wheel("scipy", "1.0")
    install = [find_uv_bin(), "pip", "install", "--quiet", "--python", str(bare_python)]
    subprocess.run([*install, "torch"], check=True)
    lab.write({"train.py": "import sys, vendorbox\nprint(vendorbox.load('flow', 'net:Net').__name__, sys.prefix)\n"})
    conda = bare_python.parents[1]

    stand_ins = {
        FLOW: upstream(files=NEEDS_SCIPY).url,
        "~/miniforge3/envs/lab": conda,
        "conda install --name lab": shlex.join(install),
        "module load pytorch": f'PATH="{conda}/bin:$PATH"',
    }
    printed = follow("how-to/use-your-own-environment.md", lab.root, stand_ins=stand_ins)

    assert printed.count(f"Net {conda}\n") == 3
    assert "scipy" in lab.installed


@pytest.mark.slow
def test_add_a_machine(lab, torch_index, flow, gpus):
    lab.write({"node7.json": json.dumps(lab.machine(**gpus(A100)))})
    follow("how-to/add-a-machine.md", lab.root)
    assert lab.builds == {"default": "2.14.1+cpu", "cluster": "2.14.1+cu126", "laptop": "2.14.1"}


@pytest.mark.slow
def test_work_in_a_uv_project(uv_lab, upstream, index, torch_index):
    index.wheel("scipy", "1.0")
    repo = upstream(files=NEEDS_SCIPY)
    older = UvLab(uv_lab.root / "older-project")
    older("add", repo.url)
    older.begin(["torch"])

    # The stand-in index has no build backend, so the project must not be a package.
    stand_ins = {FLOW: repo.url, "uv init": f"uv init --no-package --python {sys.executable}"}
    follow("how-to/work-in-a-uv-project.md", uv_lab.root, stand_ins=stand_ins)

    for project in (UvLab(uv_lab.root / "depth"), older):
        assert 'environment = "uv"' in project.read("vendorbox.toml")
        assert "scipy" in project.uv_versions


@pytest.mark.slow
def test_adopt_a_project(lab, upstream, index):
    index.wheel("tensorboard", "2.0")
    repo = upstream(files={"core/net.py": "class Net:\n    pass\n"})
    lab.git("init", "--quiet")
    lab.git("-c", "protocol.file.allow=always", "submodule", "add", "--quiet", repo.url, "external/flow")
    lab.write({"requirements.txt": "tensorboard\n"})
    lab.commit()

    follow("how-to/adopt-a-project.md", lab.root)

    assert lab.lock["boxes"]["flow"]["commit"] == repo.first
    assert "tensorboard" in lab.installed


def mapped_entries():
    """Each entry on the map of the state folder, with the answer to whether it is safe to delete."""
    page = (DOCS / "reference/state-folder.md").read_text("utf-8")
    return re.findall(r"^\| `([\w.-]+)/?` \|.*\| (Yes|No|Look first|Only)\b[^|]*\|$", page, re.MULTILINE)


def test_the_map_of_the_state_folder_has_each_entry_once():
    assert sorted(name for name, _ in mapped_entries()) == sorted(entry.value.name for entry in StateEntry)


@pytest.mark.slow
def test_a_sync_makes_up_for_each_entry_that_the_map_calls_safe_to_delete(lab, index, upstream):
    make_busy(lab, index, upstream)
    lab("smoke", "released")
    lab("ide")
    for name, is_safe in mapped_entries():
        entry = lab.root / ".vendorbox" / name
        if is_safe == "No" or not entry.exists():
            continue
        if entry.is_dir():
            shutil.rmtree(entry)
        else:
            entry.unlink()
        lab("sync", "--locked")
        assert (name, lab("run", "train.py").stdout.strip()) == (name, SEEN)
