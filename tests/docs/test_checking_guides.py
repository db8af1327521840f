"""The how-tos on checks and extensions, followed as a reader would."""

import json
from xml.etree import ElementTree

import pytest

from tests.docs.reader import follow
from tests.gpu import pretend_cuda
from tests.helpers.native import GPU_TARGET, answer_of, module_source
from tests.smoke import slurm_clusters

NET = """\
from torch import nn


class Net(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.features = nn.Conv2d(3, 8, 3)
        self.head = nn.Linear(8, classes)

    def forward(self, images):
        return self.head(self.features(images).mean((2, 3)))
"""
CHECK = """
    [[boxes.flow.smoke]]
    name = "train-step"
    model = "models.net:Net"
    kwargs = { classes = 10 }
    inputs = [{ shape = [2, 3, 32, 32] }]
    skip = ["gpu"]  # the pretend card keeps its tensors on the CPU
"""
SETUP = """
    from setuptools import Extension, setup
    setup(name="flow", ext_modules=[Extension("ops._C", ["csrc/warp.cpp"])])
"""


@pytest.fixture
def with_flow(with_torch):
    with_torch.git("init", "--quiet")
    with_torch.write({"flow/models/net.py": NET})
    with_torch.append('[boxes.flow]\npath = "flow"')
    return with_torch


@pytest.mark.torch
@pytest.mark.slow
def test_write_a_check(with_flow):
    follow("how-to/write-a-check.md", with_flow.root)
    recorded = json.loads(with_flow.git("show", "HEAD:fingerprints/flow.json"))
    assert list(recorded["checks"]) == ["train-step", "wide-images"]
    assert len(list(ElementTree.parse(with_flow.root / "smoke.xml").iter("testcase"))) == 2
    assert "train-step" in with_flow.read("smoke.html")

    with_flow.edit("flow/models/net.py", ".mean(", ".sum(")
    assert {result["cause"] for result in with_flow.json("smoke", status=1)["results"]} == {"output-drift"}


@pytest.mark.torch
@pytest.mark.slow
def test_check_on_a_cluster(with_flow, tmp_path, gpus, monkeypatch):
    monkeypatch.delenv("VENDORBOX_TARGET")
    monkeypatch.setenv("CUDA_CACHE_PATH", str(tmp_path / "cuda-cache"))
    with_flow.edit("vendorbox.toml", "[targets.laptop]", GPU_TARGET)
    with_flow.append(CHECK)
    for name, value in slurm_clusters.install(tmp_path / "slurm").items():
        monkeypatch.setenv(name, value)
    cards = {**gpus(), **pretend_cuda.install(tmp_path / "pretence")}

    printed = follow("how-to/check-on-a-cluster.md", with_flow.root, **cards)
    report = printed.rpartition("Submitted job")[2].splitlines()
    for partition in ("a100", "v100"):
        assert any(partition in line and "passed" in line for line in report), printed


@pytest.mark.torch
@pytest.mark.slow
def test_build_extensions(with_torch, upstream):
    source = module_source("_C", "sizes.size()", "std::deque<int> sizes(3);")
    repo = upstream("flow", {"setup.py": SETUP, "ops/__init__.py": "", "csrc/warp.cpp": source})
    with_torch.git("init", "--quiet")
    follow("how-to/build-extensions.md", with_torch.root, stand_ins={"https://example.org/lab/flow.git": repo.url})
    assert 'build = "setup.py"' in with_torch.read("vendorbox.toml")
    assert "+#include <deque>" in with_torch.git("show", ":patches/flow/01-include-deque.patch")
    assert answer_of(with_torch, "flow", "ops._C") == "3"
