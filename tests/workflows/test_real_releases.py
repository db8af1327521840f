"""Real torch and real releases, through the index that this machine's uv uses."""

import shutil
import subprocess

import pytest

from tests.helpers import pythons
from tests.helpers.lab import Lab

pytestmark = pytest.mark.index


@pytest.mark.torch
@pytest.mark.slow
def test_demo_and_a_clone_of_it(tmp_path):
    version = subprocess.check_output(
        [pythons.torch_python(), "-c", "import torch; print(torch.__version__)"], text=True
    )
    release = version.strip().partition("+")[0]
    lab = Lab(tmp_path / "demo")
    demo = lab.json("demo", ".", "--torch", f"=={release}")
    assert f"torch {version.strip()}" in demo["training"]
    assert "efficientnet 0.4.0" in demo["training"]
    assert "efficientnet 0.7.1" in demo["training"]
    assert [result["status"] for result in demo["results"]] == ["passed"] * 6
    # A torchvision of another build imports, and fails only in its operators.
    code = "import torch, torchvision; print(torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5).tolist())"
    assert lab.python(code) == "[0]"

    lab.commit()
    clone = lab.clone(tmp_path / "clone")
    clone("sync", "--locked", "--env", pythons.torch_python(), VENDORBOX_CACHE_DIR=str(tmp_path / "cold"))
    assert clone("run", "--env", pythons.torch_python(), "train.py").stdout.strip() == demo["training"]


OLD_RELEASES = {
    "timm==0.3.2": 'model = "timm:create_model"\nargs = ["resnet18"]',
    "neuralnet-pytorch==0.0.3": """model = "neuralnet_pytorch:ResNetBasicBlock"
        args = [[2, 3, 32, 32], 8]
        skip = ["spawn"]  # it holds lambdas""",
    "basicsr==1.4.2": """model = "basicsr.archs.rrdbnet_arch:RRDBNet"
        args = [3, 3]
        kwargs = { num_feat = 8, num_block = 1, num_grow_ch = 4 }""",
}


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.torch
def test_old_releases_train_a_step_after_add_alone(tmp_path):
    code = "import importlib.metadata as m; print(m.version('torch'))"
    torch = subprocess.check_output([pythons.torch_python(), "-c", code], text=True).strip()
    lab = Lab(tmp_path / "lab")
    lab.write({"vendorbox.toml": f'[project]\ntorch = "{torch}"'})
    for release, check in OLD_RELEASES.items():
        lab("add", f"pypi:{release}")
        lab.append(f"[[boxes.{release.partition('=')[0]}.smoke]]\n{check}\ninputs = [{{ shape = [2, 3, 32, 32] }}]")
    assert [result["status"] for result in lab.json("smoke")["results"]] == ["passed"] * 3
    assert set(lab.states.values()) == {"ok"}
    shutil.rmtree(lab.root)
