"""Each message is true, and a warning comes from the command that causes it."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers.files import git
from tests.helpers.requirements import skip_without
from vendorbox.engine.beside_uv.venv_link import link_venv
from vendorbox.project.paths import Project

NET = "import torch\nclass Net(torch.nn.Module):\n    def forward(self, x): return self.layer(x)\n"
TRAIN = "import net, sys, tqdm, pandas\nif __name__ == '__main__':\n    net.Net()"
SHARES = "shares module names with"


def line_with(text, done):
    (line,) = (each for each in done.stderr.splitlines() if text in each)
    return line


def test_shared_names_are_told_with_who_has_them(lab, index, upstream):
    index.wheel("timm", "1.0")
    assert SHARES not in lab("add", upstream(files={"net.py": "import timm", "utils.py": ""}).url).stderr
    said = line_with(SHARES, lab("add", upstream("depth", files={"utils.py": "", "tqdm.py": ""}).url))
    assert said.endswith("Box `depth` shares module names with box `flow` (utils). Each keeps its own modules")
    lab.write({"losses.py": ""})
    said = line_with(SHARES, lab("add", upstream("pose", files={"losses.py": "", "timm/__init__.py": ""}).url))
    assert "with your code (losses), the package timm (timm)." in said


def test_a_boxs_own_folder_is_not_the_labs_code(lab):
    lab.write({"flow/flow.py": ""})
    assert SHARES not in lab("add", "./flow", "--no-sync").stderr


@pytest.mark.parametrize("options", [(), ("--no-sync",)])
def test_a_package_that_a_dependency_brings_is_not_called_not_installed(lab, index, upstream, options):
    index.wheel("tqdm", "1.0")
    index.wheel("scipy", "1.0", ["tqdm"])
    done = lab("add", upstream(files={"net.py": f"import scipy\n{NET}", "train.py": TRAIN}).url, *options)
    assert line_with("Left out of", done).endswith("does not need them: pandas")


def test_what_the_users_environment_has_is_not_called_lacking(lab, upstream, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "own"], check=True)
    (packages,) = (tmp_path / "own").glob("lib/*/site-packages")
    (packages / "mystery.py").touch()
    (packages / "tqdm-1.0.dist-info").mkdir()
    (packages / "tqdm-1.0.dist-info/METADATA").write_text("Name: tqdm\nVersion: 1.0\n")
    repo = upstream(files={"net.py": f"import mystery, enigma\n{NET}", "train.py": TRAIN})
    done = lab("add", repo.url, "--env", tmp_path / "own/bin/python")
    assert line_with("Left out of", done).endswith(": pandas")
    assert "net.py:1 of box `flow` imports `enigma`" in line_with("no known package", done)


def test_warnings_about_torch_come_again_only_for_another_machine(lab, index):
    index.wheel("scipy", "1.0")
    lab.write({"vendorbox.toml": '[project]\nrequires = ["torch"]\n[targets.far]\ngpus = ["A100"]\n'})
    assert "no driver is given" in lab("lock").stderr
    lab.edit("vendorbox.toml", '["torch"]', '["torch", "scipy"]')
    assert "warning" not in lab("lock").stderr
    lab.edit("vendorbox.toml", "A100", "H100")
    assert "no driver is given" in lab("lock").stderr


def test_a_package_with_no_wheel_is_told_when_it_enters_the_lock(lab, index):
    index.wheel("scipy", "1.0")
    metadata = "Metadata-Version: 2.2\nName: plain\nVersion: 1.0\n"
    index.sdist("plain", "1.0", {"PKG-INFO": metadata, "pyproject.toml": '[project]\nname="plain"\nversion="1.0"'})
    lab("init")
    assert "runs their build code: plain" in lab("add", "--package", "plain", "--no-sync").stderr
    assert "no wheel" not in lab("add", "--package", "scipy", "--no-sync").stderr


def test_a_package_installed_by_hand_is_told_once(lab, upstream):
    lab("add", upstream().url)
    (packages,) = lab.root.glob(".venv/lib/*/site-packages")
    (packages / "extra-1.0.dist-info").mkdir()
    (packages / "extra-1.0.dist-info/METADATA").write_text("Name: extra\nVersion: 1.0\n")
    assert "installed by hand" in lab("sync").stderr
    assert "installed by hand" not in lab("sync").stderr


@pytest.mark.parametrize("lost", ["HEAD", "HEAD:net.py"])
def test_a_damaged_remote_is_not_blamed_on_the_network(lab, upstream, lost):
    repo = upstream(files={"net.py": NET})
    name = git(repo.folder, "rev-parse", lost)
    (repo.folder / ".git/objects" / name[:2] / name[2:]).unlink()
    said = lab.refuses("add", repo.url)
    assert "its repository seems damaged" in said
    assert "network" not in said
    assert "\0" not in said


@pytest.mark.parametrize("left", [b"", b"not an object"])
def test_a_damaged_copy_in_the_cache_is_named_and_its_hint_works(lab, flow, tmp_path, left):
    name = git(flow.folder, "rev-parse", "HEAD")
    (copy,) = (tmp_path / "cache").rglob(f"objects/{name[:2]}/{name[2:]}")
    copy.unlink()
    copy.write_bytes(left)
    flow.commit({"utils.py": "WHO = 'newer'"})
    mirror = copy.parents[2]
    assert f"the cache's copy of the repo is damaged; move {mirror} elsewhere" in lab.refuses("update")
    mirror.rename(tmp_path / "elsewhere")
    lab("update")
    assert lab.read("external/flow/utils.py") == "WHO = 'newer'"


def test_a_full_disk_is_not_blamed_on_the_network(lab, upstream, tmp_path):
    def with_small_cache(*arguments):
        script = 'mkdir -p "$0" && mount -t tmpfs -o size=256k tmpfs "$0" && exec "$@"'
        command = ["unshare", "--mount", "--map-root-user", "sh", "-c", script, tmp_path / "cache", *arguments]
        return subprocess.run(command, cwd=lab.root, capture_output=True, text=True)

    if sys.platform != "linux" or with_small_cache("true").returncode:
        skip_without("namespaces", "this machine allows no mount namespace")
    repo = upstream(files={"net.py": NET, "table.txt": os.urandom(1 << 20).hex()})
    done = with_small_cache(*lab.tool, "add", repo.url)
    assert done.returncode == 1
    assert f"make room on the disk of {tmp_path / 'cache'}" in done.stderr


def test_a_venv_link_that_is_not_allowed_is_told_of_once(tmp_path, monkeypatch, caplog):
    def refuse(*arguments, **options):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    environment = tmp_path / ".vendorbox/envs/default"
    for is_new in (True, False):
        link_venv(Project(tmp_path), environment, None, locked=False, is_new=is_new)
    warnings = [each.message for each in caplog.records if each.levelname == "WARNING"]
    assert warnings == [f"there is no .venv link (Operation not permitted); point your editor at {environment}"]


@pytest.mark.slow
def test_a_setup_script_with_no_extension_gets_one_warning(plain):
    plain.write({"ops/setup.py": "from setuptools import setup\nsetup(name='ops')", "ops/net.py": ""})
    plain.append('[boxes.ops]\npath = "ops"\nbuild = "setup.py"')
    assert "`args` or `env`" in line_with("no extension", plain("sync"))


def test_edit_does_not_take_a_patch_for_unsaved_work(lab, flow):
    lab.write({"external/flow/utils.py": "WHO = 'patched'\n"})
    lab("patch", "flow")
    assert "warning" not in lab("edit", "flow").stderr
    lab.write({"external/flow/utils.py": "WHO = 'second thoughts'\n"})
    lab("sync", "--force", "flow")
    assert lab.json("status")["boxes"][0]["editing"] is False
    assert lab.python("import vendorbox; print(vendorbox.load('flow', 'utils:WHO'))") == "patched"


def test_a_new_target_tells_of_the_sync_and_of_what_pypi_costs(lab, flow, index):
    index.wheel("torch", "2.10.0")
    index.wheel("torchvision", "0.25.0", ["torch==2.10.0"])
    done = lab("target", "add", "cluster", "--gpu", "A100", "--driver", "535.104.05")
    assert "Run `vendorbox sync`" in done.stderr
    assert 'write torch-index = "pytorch"' in done.stderr
    assert "runs on this driver" in done.stderr
    assert "warning: target `cluster`" not in done.stderr
    assert lab("lock").stderr == ""


def test_a_driver_that_does_not_answer_gets_one_warning(lab, upstream, gpus):
    said = lab("add", upstream().url, **gpus(start=18)).stderr
    assert said.count("NVIDIA's driver does not answer") == 1
    assert "write `gpus` in [targets.default]" in said


def test_only_the_command_that_leaves_torchvision_out_warns_of_that(lab, index):
    index.wheel("torch", "2.10.0")
    index.wheel("helper", "1.0")
    lab.append('[project]\ntorch = "==2.10.0"')
    assert "torchvision is left out" in lab("lock").stderr
    assert "torchvision" not in lab("add", "--package", "helper").stderr


def test_a_change_that_no_cure_undoes_is_told_with_its_place(lab, upstream):
    code = "from torch.autograd import Variable\nx = Variable(0, volatile=True)\n"
    repo = upstream(files={"net.py": code, "requirements.txt": "torch==0.3.1"})
    (warning,) = lab.json("add", repo.url)["warnings"]
    assert "`volatile=True` is ignored" in warning
    assert warning.endswith("so patch net.py:2")
