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
