import shutil
import subprocess

import pytest

from tests.helpers.files import git
from tests.helpers.installers import pip_variables
from tests.helpers.lab import TOOL

WHO = "import vendorbox; print(vendorbox.load('flow', 'utils:WHO'))"


def listing(python):
    return sorted(python.parents[1].rglob("*"))


def test_nothing_is_installed_and_no_index_is_asked(lab, upstream, index, bare_python):
    before = listing(bare_python)
    said = lab("add", upstream().url, "--env", bare_python).stderr
    assert f"pip install --python {bare_python} torch" in said
    assert lab.python(WHO, VENDORBOX_ENV=str(bare_python)) == "flow"
    assert lab.json("smoke", "--env", bare_python.parents[1])["results"][0]["status"] == "passed"
    lab("sync", "--locked", "--env", bare_python)
    assert lab.json("status")["synced"]
    lab("update")
    lab("remove", "flow")
    assert (listing(bare_python), index.requests) == (before, [])
    assert "sets" not in lab.lock
    assert not (lab.root / ".venv").exists()


@pytest.mark.parametrize("has_pip", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_the_command_for_a_missing_package_works_as_it_is_printed(lab, index, bare_python, has_pip):
    if has_pip:
        subprocess.run([bare_python, "-m", "ensurepip"], check=True)
    lab.write({"vendorbox.toml": ""})
    command = lab("sync", "--env", bare_python).stderr.partition("To install:\n")[2].splitlines()[0]
    assert ("-m pip" in command) == has_pip
    subprocess.run(command, shell=True, check=True, env=pip_variables())
    assert "lacks" not in lab("sync", "--env", bare_python).stderr


def test_package_sets_are_kept_and_not_enforced(lab, flow, bare_python):
    sets = lab.lock["sets"]
    assert lab.json("add", "--package", "scipy", "--env", bare_python)["packages"]["missing"] == ["scipy", "torch"]
    assert lab.lock["sets"] == sets
    assert "requires" in lab.refuses("sync", "--locked")


def test_link_writes_one_file(lab, flow, bare_python):
    before = listing(bare_python)
    lab("sync", "--env", bare_python, "--link")
    assert [path.suffix for path in listing(bare_python) if path not in before] == [".pth"]
    assert subprocess.check_output([bare_python, "-c", WHO], cwd=lab.root) == b"flow\n"


def test_smoke_prepares_the_sources_of_a_fresh_clone(lab, flow, bare_python, tmp_path):
    lab.commit()
    clone = lab.clone(tmp_path / "clone")
    assert clone.json("smoke", "--env", bare_python)["results"][0]["status"] == "passed"


def test_smoke_checks_the_commit_that_the_user_checked_out(lab, flow, bare_python):
    flow.commit({"utils.py": "raise ValueError"})
    lab("update")
    git(lab.root / "external/flow", "checkout", "--quiet", flow.first)
    lab.write({"new/net.py": ""})
    lab.append('[boxes.new]\npath = "new"')
    result = lab.json("smoke", "flow", "--env", bare_python)["results"][0]
    assert (result["status"], result["warnings"]) == ("passed", ["the box is not at its locked commit"])


def test_run_needs_no_sync_for_a_path_box_and_writes_nothing(lab, bare_python):
    lab.write({"vendorbox.toml": '[boxes.flow]\npath = "flow"', "flow/utils.py": "WHO = 'flow'"})
    before = sorted(lab.root.rglob("*"))
    assert lab("run", "--env", bare_python, "python", "-B", "-c", WHO).stdout == "flow\n"
    assert sorted(lab.root.rglob("*")) == before


def test_nested_command_finds_the_tool(lab, flow, bare_python):
    assert "flow" in lab("run", "--env", bare_python, TOOL[0], "-m", "vendorbox", "status").stdout


def test_what_is_no_interpreter(lab, flow):
    assert "no interpreter" in lab.refuses("sync", "--env", "/no/such/python", status=2)
    assert "does not run as a Python" in lab.refuses("sync", "--env", "true", status=2)
    assert "--link needs --env" in lab.refuses("sync", "--link", status=2)


@pytest.mark.parametrize("first", [(), pytest.param(("--no-sync",), marks=pytest.mark.slow)], ids=["synced", "no-sync"])
def test_every_command_keeps_to_the_environment(lab, upstream, index, bare_python, tmp_path, first):
    lab("add", upstream().url, "--env", bare_python, *first)
    lab.write({"mine/net.py": "", "external/copied/model.py": ""})
    for command in (
        ["sync"],
        ["add", "./mine"],
        ["add", "--package", "scipy"],
        ["adopt"],
        ["lock"],
        ["lock", "--check"],
        ["update"],
        ["edit", "flow"],
        ["patch", "flow"],
        ["remove", "mine"],
        ["smoke", "flow"],
        ["smoke", "flow", "--fix"],
        ["ide"],
        ["bundle", tmp_path / "lab.zip"],
        ["sync", "--from", tmp_path / "lab.zip"],
        ["snapshot", tmp_path / "frozen"],
    ):
        lab(*command)
        assert (command, index.requests, "sets" in lab.lock) == (command, [], False)
    assert lab.json("status")["synced"]
    assert lab.python("import sys; print(sys.executable)") == str(bare_python)
    assert lab.json("doctor", status=1)["environment"]["python"] == str(bare_python)
    assert not (lab.root / ".venv").exists()


def test_managed_leaves_the_environment_for_good(lab, upstream, bare_python):
    lab("add", upstream().url, "--env", bare_python)
    assert "--managed cannot go with --env" in lab.refuses("sync", "--managed", "--env", bare_python, status=2)
    assert lab.json("sync", "--managed")["target"] == "default"
    lab("sync", "--env", bare_python)
    assert lab.json("sync")["target"] == "default"
    assert lab.python("import torch; " + WHO) == "flow"


def test_packages_are_locked_for_others_only_when_asked(lab, upstream, index, bare_python):
    index.wheel("scipy", "1.0")
    lab("add", upstream().url, "--env", bare_python)
    assert "`vendorbox lock --managed`" in lab.refuses("export", "--format", "requirements")
    assert "`vendorbox lock --managed`" in lab.refuses("lock", "--upgrade", status=2)
    lab("lock", "--managed")
    lab("add", "--package", "scipy")
    lab("lock")
    assert "scipy==" in lab("export", "--format", "requirements").stdout
    assert lab.json("sync")["python"] == str(bare_python)


def test_environment_that_is_gone_is_not_replaced_unasked(lab, upstream, index, bare_python):
    lab("add", upstream().url, "--env", bare_python)
    shutil.rmtree(bare_python.parents[1])
    for command in (["sync"], ["add", "--package", "scipy"], ["run", "python"]):
        assert "`vendorbox sync --managed`" in lab.refuses(*command)
    assert "which is not there" in lab.json("status")["problems"][0]
    assert index.requests == []
