"""The how-tos on running, changing and isolating a box, and on setting up an editor."""

import json
import subprocess

import pytest

from tests.docs.reader import follow
from tests.helpers import pythons
from tests.helpers.files import git, write_tree

SCRIPTS = {
    "utils.py": "WHO = 'flow'\n",
    "train.py": """\
        import os, utils
        os.makedirs("checkpoints", exist_ok=True)
        with open("checkpoints/last.pth", "a") as file:
            print(utils.WHO, *os.listdir("datasets/kitti"), file=file)
    """,
    "tools/__init__.py": "",
    "tools/evaluate.py": "print('evaluated', open('checkpoints/last.pth').read())\n",
}
TORCHRUN = """\
#!python
import subprocess, sys
for _ in range(int(sys.argv[2])):
    subprocess.run([sys.executable, *sys.argv[3:]], check=True)
"""
MODEL = "WIDTH = 1\n\n\ndef flatten(x):\n    return x.view(-1)\n"
TRAIN = """\
    import inspect, vendorbox
    print(inspect.getsource(vendorbox.load("flow", "model")))
"""
NET = """\
    import os, sys, torch

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(3 * 32 * 32, 64)
            torch.nn.init.zeros_(self.layer.bias)
            print("the box runs in", os.path.basename(sys.prefix))

        def forward(self, images):
            return self.layer(images.flatten(1))
"""


def test_run_a_box_script(lab, index, upstream, tmp_path):
    index.wheel("launcher", "1.0", files={"launcher-1.0.data/scripts/torchrun": TORCHRUN})
    lab("add", upstream(files=SCRIPTS).url)
    lab("add", "--package", "launcher")
    datasets = write_tree(tmp_path / "datasets", {"kitti/000.png": ""})
    scratch = tmp_path / "scratch"

    printed = follow(
        "how-to/run-a-box-script.md", lab.root, stand_ins={"/scratch/datasets": datasets}, SCRATCH=str(scratch)
    )

    assert "evaluated flow 000.png" in printed
    assert (scratch / "runs/flow/checkpoints/last.pth").read_text() == "flow 000.png\n" * 4
    assert not (lab.root / "outputs/flow").exists()
    assert lab.states == {"flow": "ok"}


def test_change_a_box(plain, upstream, tmp_path):
    repo = upstream(files={"model.py": MODEL, "config.py": "DEBUG = True\n"})
    plain("add", repo.url)
    plain.write({"train.py": TRAIN})
    plain.commit()
    repo.commit({"model.py": MODEL.replace("WIDTH = 1", "WIDTH = 2")})
    fork = tmp_path / "fork.git"
    git(tmp_path, "clone", "--quiet", "--bare", repo.url, fork)

    printed = follow("how-to/change-a-box.md", plain.root, stand_ins={"https://example.org/me/flow.git": fork.as_uri()})

    assert "x.reshape(-1)" in printed
    assert "+frame_0001" in plain.read("patches/flow/02-add-a-split.patch")
    assert plain.lock["boxes"]["flow"]["commit"] == git(fork, "rev-parse", "main")
    source = plain("run", "train.py").stdout
    assert "WIDTH = 2" in source
    assert "x.reshape(-1)" in source


@pytest.mark.torch
@pytest.mark.slow
def test_isolate_a_box(with_torch, index, upstream):
    """The box's torch is a wheel that leads to the tests' own torch, so that nothing is downloaded."""
    code = "import sysconfig; print(sysconfig.get_path('purelib'))"
    packages = subprocess.check_output([pythons.torch_python(), "-c", code], text=True)
    index.wheel("torch", "2.14.1", files={"borrowed.pth": packages})
    with_torch("add", upstream(files={"models.py": NET}).url)
    stand_ins = {"==1.3.1": "==2.14.1", "print(torch.__version__)": "print(torch.__version__.partition('+')[0])"}

    printed = follow("how-to/isolate-a-box.md", with_torch.root, stand_ins=stand_ins)

    assert "+flow" in printed.partition("the box runs in ")[2].splitlines()[0]
    assert with_torch.python("import torch; print(bool(torch.load('model.pt')['0.layer.bias'].any()))") == "True"


def test_set_up_an_editor(lab, flow):
    follow("how-to/set-up-an-editor.md", lab.root)

    assert "external/flow" in json.loads(lab.read("pyrightconfig.json"))["extraPaths"]
    assert {"pyrightconfig.json", ".vscode/settings.json"} <= set(lab.git("ls-files").splitlines())
