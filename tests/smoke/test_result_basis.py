"""`status` shows a result of `smoke` only while it holds."""

import json

import pytest


@pytest.fixture
def checked(lab, flow, index):
    for version in ("1.0", "2.0"):
        index.wheel("helper", version)
    index.wheel("other", "1.0")
    lab("add", "--package", "helper==1.0")
    lab.write({"check.py": "def check(device): pass"})
    lab.append('[[boxes.flow.smoke]]\nname = "own"\nscript = "check.py"')
    lab("smoke")
    return lab


def outdated(lab):
    return lab.json("status")["boxes"][0]["smoke"]["outdated"]


def test_an_edit_and_a_patch_each_outdate_a_result(checked):
    assert "passed on cpu" in checked("status").stdout
    checked.write({"external/flow/utils.py": "WHO = 1"})
    assert outdated(checked) == "the box has changed"
    checked("smoke")
    assert outdated(checked) is None
    checked.write({"external/flow/utils.py": "raise SystemExit"})
    assert outdated(checked) == "the box has changed"
    checked("patch", "flow")
    row, _, note, _ = checked("status").stdout.splitlines()[1:]
    assert row.endswith("out of date")
    assert note == "flow: its checks passed on cpu, but the box has changed since; run `vendorbox smoke flow`"


def test_another_version_of_a_package_outdates_a_result_and_a_new_package_does_not(checked):
    checked("add", "--package", "other")
    assert outdated(checked) is None
    checked.edit("vendorbox.toml", "helper==1.0", "helper==2.0")
    checked("sync")
    assert outdated(checked) == "the packages have changed"


def test_another_check_or_environment_outdates_a_result(checked, bare_python):
    elsewhere = checked.json("status", "--env", bare_python)["boxes"][0]["smoke"]
    assert elsewhere["outdated"] == "the project has moved to another environment"
    checked.write({"check.py": "def check(device): assert False"})
    assert outdated(checked) == "the box's checks have changed"


def test_result_of_an_earlier_release_is_read_and_not_trusted(checked):
    saved = json.loads(checked.read(".vendorbox/reports/flow.json"))
    del saved["basis"]
    checked.write({".vendorbox/reports/flow.json": json.dumps(saved)})
    assert outdated(checked) == "vendorbox has been upgraded"


@pytest.fixture
def plain_folders(lab, bare_python):
    manifest = """
        [boxes.net]
        path = "net"
        needs = ["base"]
        [[boxes.net.smoke]]
        import = ["model"]
        [boxes.base]
        path = "base"
    """
    files = {"net/model.py": "import layers", "net/configs/small.yaml": "width: 1", "base/layers.py": ""}
    lab.write({"vendorbox.toml": manifest, **files})
    lab("smoke", "net", "--env", bare_python)
    assert outdated(lab) is None
    return lab


@pytest.mark.parametrize("name", ["net/model.py", "net/configs/small.yaml", "base/layers.py"])
def test_an_edit_in_a_path_box_outdates_a_result(plain_folders, name):
    plain_folders.write({name: "raise SystemExit"})
    assert outdated(plain_folders) == "the box has changed"


def test_a_deleted_file_of_a_path_box_outdates_a_result_and_the_files_of_a_run_do_not(plain_folders):
    plain_folders.write({"net/runs/1/config.yaml": "width: 1", "net/runs/1/log.txt": "loss 1"})
    assert outdated(plain_folders) is None
    (plain_folders.root / "net/model.py").unlink()
    assert outdated(plain_folders) == "the box has changed"
