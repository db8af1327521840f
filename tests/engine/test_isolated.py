"""A box's own environment, with stand-in wheels on a real Python 3.7. tests/runtime/bridge has the calls across."""

import sys

import pytest

from tests.helpers import pythons
from tests.helpers.native import GPU_TARGET, add_built_box, answer_of

BOX = '[boxes.old]\npath = "old"\nisolation = "process"\ntorch = "==1.3.1"\n'
REPORT = "import sys, torch; print(torch.__version__, *sys.version_info[:2])"


@pytest.fixture(autouse=True)
def old_releases(lab, index):
    if not pythons.other_python("3.7"):
        pythons.missing("there is no Python 3.7")
    files = {
        "torch/__init__.py": "from .version import *",
        "torch/version.py": "__all__ = ['__version__']\n__version__ = '1.3.1'",
    }
    index.wheel("torch", "1.3.1", files=files)
    index.wheel("torchvision", "0.4.2", ["torch==1.3.1"])
    for name in ("scipy", "six"):
        index.wheel(name, "1.0", uploaded="2019-06-01")
        index.wheel(name, "2.0", uploaded="2023-06-01")
    lab.write({"old/report.py": REPORT})
    lab("init")
    lab("lock")


def own_set(lab):
    (found,) = (each for each in lab.lock["sets"] if each["kind"] == "isolated")
    return found, {package["name"]: package["version"] for package in found["packages"]}


def test_it_gets_the_python_and_the_packages_of_its_torchs_time(lab, tmp_path):
    lab.append(BOX + 'requires = ["scipy"]')
    lab("sync")
    found, versions = own_set(lab)
    assert (found["python"], found["as-of"], found["box"]) == ("3.7", "2020-05-05", "old")
    assert versions == {"scipy": "1.0", "torch": "1.3.1", "torchvision": "0.4.2"}
    assert "scipy" not in lab.installed
    lab.commit()
    clone = lab.clone(tmp_path / "clone")
    clone("sync", "--locked")
    assert clone("run", "--box", "old", "report.py").stdout == "1.3.1 3 7\n"
    assert clone.json("status")["synced"]
    both = "import torch, vendorbox; print(torch.__version__, vendorbox.load('old', 'torch:__version__'))"
    assert clone.python(both) == "2.16.0 1.3.1"


def test_a_pin_is_taken_from_later_with_all_that_it_needs(lab, index):
    index.wheel("new", "1.0", ["six>=2"], uploaded="2024-01-01")
    lab.append(BOX + 'requires = ["scipy", "new==1.0"]')
    lab("lock")
    assert own_set(lab)[1].items() >= {"scipy": "1.0", "new": "1.0", "six": "2.0"}.items()


def test_an_index_without_dates_is_said_to_be(lab, index):
    index.wheel("undated", "1.0")
    lab.append(BOX + 'requires = ["undated"]')
    assert "gives no upload dates" in lab("lock").stderr


def test_a_card_that_it_cannot_drive_is_named_and_the_cpu_is_the_way_on(lab):
    lab.append(GPU_TARGET + BOX)
    error = lab.refuses("lock")
    assert "box `old`: no build of torch==1.3.1 fits target `cluster`" in error
    assert 'write device = "cpu" in boxes.old' in error
    lab.append('device = "cpu"')
    lab("sync", "--target", "cluster")
    hidden = "import os; print(repr(os.environ['CUDA_VISIBLE_DEVICES']))"
    assert lab("run", "--box", "old", "python", "-c", hidden).stdout == "''\n"
    (result,) = lab.json("smoke", "--gpu", "--target", "cluster", status=None)["results"]
    assert (result["status"], result["message"]) == ("skipped", 'the box has device = "cpu"')


def test_the_lock_and_the_environment_follow_the_manifest(lab):
    lab.append(BOX)
    lab("sync")
    before = lab.read("vendorbox.lock")
    lab("lock", "--offline")
    assert lab.read("vendorbox.lock") == before
    lab.append('requires = ["six"]')
    assert "the environment of box `old` has changed" in lab.refuses("sync", "--locked")
    lab("sync")
    (installed,) = lab.root.glob(".vendorbox/envs/default+old/lib/*/site-packages/six-1.0.dist-info")
    installed.rename(installed.with_name("gone"))
    assert lab.json("status")["problems"] == ["box `old` is not ready: its own environment does not match the lock"]
    lab("remove", "old")
    assert [each.name for each in (lab.root / ".vendorbox/envs").iterdir()] == ["default"]


def test_builds_cures_needed_boxes_and_checks_run_in_it(lab):
    add_built_box(lab, answer="PY_MINOR_VERSION")
    script = "import layers, legacy\ndef check(device):\n    assert (layers._C.answer(), legacy.f()) == (7, 1)"
    lab.write({"old/legacy.py": "def f(async=1): return async", "check.py": script, "ops/here.py": ""})
    lab.append(BOX + 'needs = ["ops"]\ncures = ["async-argument"]\n[[boxes.old.smoke]]\nscript = "check.py"')
    lab("sync")
    results = lab.json("smoke")["results"]
    assert [(each["box"], each["status"]) for each in results] == [("ops", "passed"), ("old", "passed")]
    assert (answer_of(lab, "old"), answer_of(lab)) == ("7", str(sys.version_info.minor))


def test_beside_an_existing_environment_it_still_has_its_own(lab, bare_python):
    lab.append(BOX)
    lab("sync", "--env", bare_python)
    assert [each["kind"] for each in lab.lock["sets"]] == ["main"]
    assert lab("run", "--env", bare_python, "--box", "old", "report.py").stdout == "1.3.1 3 7\n"
    assert lab.json("status")["synced"]
    assert "Resolving" not in lab("sync", "--env", bare_python, "--offline").stderr
