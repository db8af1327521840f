"""A Python with no reader of TOML still notices what has changed in the manifest."""

import json
import os
import subprocess

import pytest

from tests.helpers import pythons
from vendorbox.runtime.layout import SHIM

TRY_FLOW = """
import importlib.util, vendorbox
assert not importlib.util.find_spec("tomli")
try:
    print(vendorbox.load("flow", "utils:WHO"))
except vendorbox.BoxError as error:
    print(error)
"""


@pytest.fixture
def load(lab, flow, tmp_path):
    base = pythons.other_python("3.7") or pythons.missing("there is no Python 3.7")
    subprocess.run([base, "-m", "venv", "--without-pip", tmp_path / "old"], check=True)
    command = [tmp_path / "old/bin/python", "-c", TRY_FLOW]
    return lambda: subprocess.check_output(command, cwd=lab.root, env=os.environ | {"PYTHONPATH": SHIM}, text=True)


def test_a_comment_and_a_check_need_no_sync_and_a_root_does(lab, load):
    lab.append('# für später\n[[boxes.flow.smoke]]\nimport = ["utils"]')
    assert load() == "flow\n"
    lab.edit("vendorbox.toml", "[boxes.flow]", '[boxes.flow]\nroots = ["lib"]')
    assert "box `flow` has changed in vendorbox.toml" in load()


def test_a_malformed_manifest_is_named(lab, load):
    lab.append("[boxes.other")
    assert "vendorbox.toml cannot be read: Expected ']'" in load()


def test_without_the_python_that_synced_any_change_asks_for_a_sync(lab, load):
    state = json.loads(lab.read(".vendorbox/state.json"))
    lab.write({".vendorbox/state.json": json.dumps(state | {"tool-python": str(lab.root / "gone")})})
    assert load() == "flow\n"
    lab.append("# a comment")
    said = load()
    assert "vendorbox.toml has changed since the last sync" in said
    assert "run `vendorbox sync`, or install tomli" in said
    lab("sync")
    assert load() == "flow\n"
