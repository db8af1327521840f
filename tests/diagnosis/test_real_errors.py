"""What the real tools print today."""

import json
import os
import subprocess

import pytest
from uv import find_uv_bin

from tests.helpers import pythons
from vendorbox.diagnosis import explain_text

PRELUDE = """
import argparse, io, json, sys, traceback
import numpy as np, torch
from torch.nn import functional as F

def saved(value, **options):
    torch.save(value, file := io.BytesIO(), **options)
    return file.getvalue()

def load(data):
    with open("weights.pt", "wb") as file:
        file.write(data)
    torch.load("weights.pt")

def in_spawned_worker(collate):
    list(torch.utils.data.DataLoader([1], num_workers=1, collate_fn=collate, multiprocessing_context="spawn"))

x, logs = torch.zeros(2, 3), {}
for code in sys.argv[1:]:
    try:
        exec(code)
    except Exception:
        logs[code] = traceback.format_exc()
print(json.dumps(logs))
"""
PROVOKED = {
    "load(saved(argparse.Namespace()))": "weights-only-load",
    "load(saved({}, pickle_protocol=4))": "weights-only-load",
    "load(saved(torch.zeros(5000))[:3000])": "checkpoint-corrupt",
    "load(saved(torch.zeros(5000))[:-200])": "checkpoint-corrupt",
    "F.cross_entropy(x, torch.tensor([0, 5]))": "label-out-of-range",
    "F.cross_entropy(x, torch.zeros(2))": "dtype-mismatch",
    "torch.nn.Linear(3, 2)(x.double())": "dtype-mismatch",
    "torch.nn.LSTM(3, 2)(x.double())": "dtype-mismatch",
    "x + x.to('meta')": "device-mismatch",
    "x.sum().data[0]": "removed-python-api",
    "torch.rfft(x, 1)": "removed-python-api",
    "from torch._six import inf": "removed-python-api",
    "np.float": "removed-python-api",
    "with torch.autograd.set_detect_anomaly(True): (x - 1).requires_grad_().sqrt().sum().backward()": "non-finite-loss",
    "in_spawned_worker(lambda batch: batch)": "unpicklable-spawn",
    "x @ x": None,
    "torch.nn.Relu": None,
    "torch.load('gone.pt')": None,
    "torch.empty(10**15)": None,
}


def cause_of(log):
    finding = explain_text(log)
    return finding and finding.cause


@pytest.mark.torch
def test_torch(tmp_path):
    output = subprocess.check_output([pythons.torch_python(), "-c", PRELUDE, *PROVOKED], cwd=tmp_path)
    assert {code: cause_of(log) for code, log in json.loads(output).items()} == PROVOKED


@pytest.mark.parametrize(
    ("requirement", "cause"),
    [
        ("torch==1.3.1", "no-wheel-for-python"),
        ("numpy=1.16.4=py37h7e9f1db_0", "bad-requirement"),
        ("idna @ file:///croot/idna_1666125576474/work", "bad-requirement"),
        ("./ops", "build-isolation"),
    ],
)
def test_uv(requirement, cause, tmp_path, bare_python):
    (tmp_path / "torch-1.3.1-cp27-cp27mu-manylinux1_x86_64.whl").touch()
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/pyproject.toml").write_text('[build-system]\nrequires=[]\nbuild-backend="b"\nbackend-path=["."]')
    (tmp_path / "ops/b.py").write_text("import torch")
    (tmp_path / "requirements.txt").write_text(requirement)
    install = ["pip", "install", "--python", bare_python, "--no-index", "--find-links=.", "-r", "requirements.txt"]
    command = [find_uv_bin(), "--no-cache", "--no-config", "--color=always", *install]
    done = subprocess.run(command, cwd=tmp_path, env={**os.environ, "COLUMNS": "60"}, capture_output=True, text=True)
    assert cause_of(done.stderr) == cause, done.stderr
