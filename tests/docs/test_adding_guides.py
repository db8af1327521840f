"""The how-tos on adding a repo, repairing it, and turning it into a recipe."""

import tomllib

import pytest

from tests.docs.reader import follow
from tests.helpers import pythons
from tests.helpers.files import git
from tests.helpers.lab import Lab
from tests.recipes import upstreams

FLOW_URL = "https://example.org/lab/flow.git"
FLOW = {
    "LICENSE": "MIT License\n\nPermission is hereby granted, free of charge, to any person obtaining a copy\n",
    "models/__init__.py": "",
    "models/net.py": """
        from torch import nn

        class Net(nn.Module):
            def __init__(self):
                super().__init__()
                self.layer = nn.Linear(4, 2)

            def forward(self, x):
                return self.layer(x)
    """,
    "train.py": """
        import torch, tensorboardX
        from models.net import Net

        model = Net()
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        model(torch.rand(2, 4))
    """,
}
WARP = """
    import torch
    from torch import nn
    from torch.nn import functional as F

    class Warp(nn.Module):
        def forward(self, x):
            theta = (torch.eye(2, 3) + 0.05).repeat(len(x), 1, 1)
            return F.grid_sample(x, F.affine_grid(theta, x.size()))

    def net():
        model = nn.Sequential(nn.Conv2d(3, 4, 3))
        model.add_module("warp", Warp())
        return model
"""


def manifest_of(lab):
    return tomllib.loads(lab.read("vendorbox.toml"))


@pytest.mark.slow
@pytest.mark.torch
def test_add_a_repo(with_torch, index, upstream):
    lab = with_torch
    flow = upstream("flow", {**FLOW, "models/small.py": FLOW["models/net.py"].replace("Net", "TinyNet")})
    git(flow.folder, "tag", "v1.0")
    stand_ins = {FLOW_URL: flow.url, "git@example.org:lab/tracker.git": upstream("tracker").url}

    follow("how-to/add-a-repo.md", lab.root, stand_ins=stand_ins)

    manifest = manifest_of(lab)
    assert manifest["boxes"].keys() == {"flow", "tracker"}
    box = manifest["boxes"]["flow"]
    assert [check["model"] for check in box["smoke"]] == ["models.net:Net", "models.small:TinyNet"]
    assert [name.lower() for name in box["requires"]] == ["tensorboardx"]
    assert manifest["project"]["requires"] == ["tqdm>=4"]


@pytest.mark.slow
def test_choose_a_repair(lab, index, upstream):
    index.wheel("torch", "1.3.1", uploaded="2019-11-07")
    for name, version in [("numpy", "1.26.4"), ("numpy", "2.3.0"), ("timm", "0.3.2"), ("timm", "1.0")]:
        index.wheel(name, version, uploaded="2019-11-07")
    files = {
        "net.py": "import labviz\n",
        "sizes.py": "import numpy as np, timm\nHALF = np.float(0.5)\n",
        "loader.py": "def move(batch):\n    return batch.cuda(async=True)\n",
    }
    flow, tracker = upstream("flow", files), upstream("tracker", {"view.py": "import visdom\n"})
    lab.append(f"""
        [project]
        requires = ["numpy", "timm"]
        [boxes.flow]
        git = "{flow.url}"
        smoke = [{{ import = ["net"] }}]
        [boxes.tracker]
        git = "{tracker.url}"
        smoke = [{{ import = ["view"] }}]
    """)
    lab.git("init", "--quiet")
    lab("sync")

    follow("how-to/choose-a-repair.md", lab.root)

    code = """
        import timm, vendorbox
        with vendorbox.use("flow"):
            import loader, sizes
        print(sizes.HALF, sizes.timm.__version__, timm.__version__)
    """
    assert lab.python(code) == "0.5 0.3.2 1.0"
    assert manifest_of(lab)["boxes"]["flow"]["stubs"] == ["labviz"]
    assert "non_blocking" in lab.read("patches/flow/01-rename-async.patch")
    assert lab.python("import vendorbox; print(vendorbox.load('tracker', 'torch').__version__)") == "1.3.1"


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.index
def test_write_a_recipe(tmp_path, upstream):
    lab = Lab(tmp_path / "lab")
    upstreams.pin_torch(lab)
    flow = upstream("flow", FLOW)
    # Without --torch, `verify` would download the newest torch.
    stand_ins = {FLOW_URL: flow.url, "verify flow": f"verify flow --torch {pythons.torch_version()}"}

    follow("how-to/write-a-recipe.md", lab.root, stand_ins=stand_ins)

    recipe = tomllib.loads(lab.read("recipes/flow/recipe.toml"))
    assert recipe["rev"] == flow.first
    assert [entry["device"] for entry in recipe["verified"]] == ["cpu"]


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.index
def test_compare_with_an_old_torch(with_torch):
    lab = with_torch
    lab.write({"flow/net.py": WARP, "flow/requirements.txt": "torch==1.3.1"})
    lab.append("""
        [boxes.flow]
        path = "flow"
        smoke = [{ name = "train-step", model = "net:net", inputs = [{ shape = [2, 3, 8, 8] }] }]
    """)

    follow("how-to/compare-with-an-old-torch.md", lab.root)

    assert manifest_of(lab)["boxes"]["flow"]["cures"] == ["grid-corners"]


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.index
def test_use_two_detectors(tmp_path):
    upstreams.serve(tmp_path / "upstream")
    lab = Lab(tmp_path / "video")
    lab.write({"utils.py": ""})
    lab.git("init", "--quiet")
    upstreams.pin_torch(lab)
    # A stand-in cannot have upstream's commit.
    stand_ins = {f"add {name}": f"add {name} --rev main" for name in ("maskrcnn-benchmark", "detectron")}

    follow("how-to/use-two-detectors.md", lab.root, stand_ins=stand_ins)

    assert (lab.root / "frame.png").is_file()
