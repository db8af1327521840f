"""The search for inputs, on a model for each kind. One process serves all, since torch is slow to import."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import pythons
from tests.helpers.lab import REPOSITORY

pytestmark = pytest.mark.torch

EXPECTED = {
    "FixedSize": {"x": [2, 1, 28, 28]},
    "AssertsItsSize": {"x": [2, 3, 48, 48]},
    "TwoFrames": {"first": [2, 3, 64, 64], "second": [2, 3, 64, 64]},
    "Denoiser": {"x": [2, 4, 64, 64], "t": [2], "y": [2]},
    "Clips": {"x": [2, 3, 8, 64, 64]},
    "Skeleton": {"x": [2, 3, 8, 17, 3]},
    "Points": {"xyz": [2, 3, 1024]},
    "Graph": {"data.x": [40, 9], "data.edge_index": [2, 60]},
    "Views": {"batch.image": [2, 3, 64, 64], "batch.pose": [2, 7]},
    "Forecaster": {"x_enc": [2, 24, 5], "x_mark": [2, 24, 4]},
    "NeedsAnOptionalInput": {"x": [2, 6], "context": [2, 11]},
    "Masked": {"tokens": [2, 40], "mask": [2, 40]},
    "Policy": {"obs": [2, 6], "action": [2, 3]},
    "Language": {"words": [2, 40]},
    "PoolsWidely": {"x": [2, 3, 224, 224]},
    "Heavy": {"image": [2, 3, 32, 32]},
    "Splits": {"x": [2, 90]},
    "DenseAdjacency": {"x": [40, 5], "adj": [40, 40]},
}


def test_inputs_of_each_kind_are_found():
    script = Path(__file__).with_name("input_cases.py")
    code = f"import runpy, sys; sys.path.insert(0, {str(REPOSITORY)!r}); runpy.run_path({str(script)!r})"
    done = subprocess.run([pythons.torch_python(), "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)

    assert {name: found[name]["shapes"] for name in EXPECTED} == EXPECTED
    assert [name for name in found if found[name]["error"]] == ["Greedy"] * (sys.platform == "linux") + [
        "Broken",
        "Frozen",
    ]
    assert found["TakesArrays"]["kwinputs"]["item_ids"]["make"] == "array"
    assert [each["make"] for each in found["Detector"]["kwinputs"]["targets"]] == ["boxes", "boxes"]
    assert "ZeroDivisionError" in found["Broken"]["error"]
    assert (found["Policy"]["method"], found["Policy"]["loss"]) == ("compute_loss", "output")
