import json
import subprocess

import pytest

from tests.helpers.lab import TOOL
from vendorbox.diagnosis import CAUSES

LOG = "epoch 1 loss 0.9\n\x1b[31mRuntimeError\x1b[0m: CUDA out of memory.\x07\n"


def test_cause_line_and_fix(lab):
    lab.write({"run.log": LOG})
    cause = CAUSES["out-of-memory"]
    assert lab("explain", "run.log").stdout == (
        f"cause: out-of-memory\n  {cause.meaning}\n\n"
        "line 2:\n  RuntimeError: CUDA out of memory.\\x07\n\n"
        f"fix: {cause.fix}\n"
    )


def test_json_from_a_pipe():
    done = subprocess.run(
        [*TOOL, "explain", "-", "--json"], input=LOG.encode("utf-16"), capture_output=True, check=True
    )
    document = json.loads(done.stdout)
    assert (document["cause"], document["line_number"]) == ("out-of-memory", 2)
    assert document["fix"] == CAUSES["out-of-memory"].fix


def test_no_cause_is_no_failure(lab):
    lab.write({"run.log": "epoch 1 loss 0.9\n"})
    assert lab("explain", "run.log").stdout.startswith("cause: none\n")
    nothing = {"cause": "none", "meaning": None, "fix": None, "line": None, "line_number": None, "warnings": []}
    assert lab.json("explain", "run.log") == nothing


@pytest.mark.parametrize(("path", "reason"), [("gone.log", "No such file"), (".", "Is a directory")])
def test_unreadable_log(lab, path, reason):
    assert f"cannot read {path}: {reason}" in lab.refuses("explain", path, status=2)
