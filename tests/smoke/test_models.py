"""`model` checks on real torch: each planted fault is found, and each healthy look-alike passes."""

import pytest

from tests.support import pythons
from tests.support.lab import Lab

pytestmark = pytest.mark.torch

NETS = """
    import torch
    from torch import nn

    class Healthy(nn.Module):
        '''Integer inputs, a frozen layer, -inf on the way, tiny gradients, and a dict of outputs.'''
        def __init__(self, classes):
            super().__init__()
            self.frozen = nn.Embedding(5, 4).requires_grad_(False)
            self.mask, self.head = nn.Threshold(-1e9, float("-inf")), nn.Linear(4, classes)
        def forward(self, tokens, scale):
            assert tokens.dtype == torch.int64 and 2 <= scale.min() and scale.max() < 3
            masked = self.mask(torch.tensor([0.0, -1e10], device=tokens.device)).softmax(0)[0]
            return {"logits": self.head(self.frozen(tokens)) * masked * 1e-12, "tokens": tokens}

    class Log(nn.Module):
        def forward(self, x):
            return (-x.abs()).log()

    def nan_output():
        return nn.Sequential(nn.Linear(4, 4), Log(), nn.Linear(4, 4))

    class NanGradient(nn.Linear):
        def forward(self, x):
            return (super().forward(x) * 0).sqrt()

    class Detached(nn.Linear):
        def forward(self, x):
            return super().forward(x).detach()

    class InPlace(nn.Linear):
        def forward(self, x):
            return super().forward(x).sigmoid().add_(1)

    def own_loss(output):
        return {"first": output.sum(), "second": output.mean()}
"""
LINEAR = "args = [4, 4], inputs = [{ shape = [2, 4] }]"
HEALTHY = (
    'model = "nets:Healthy", kwargs = { classes = 3 }, loss = "cross_entropy", '
    'inputs = [{ shape = [2], dtype = "int64", high = 5 }, { shape = [9], low = 2, high = 3 }], '
    'target = { shape = [2], dtype = "int64", high = 3 }'
)


def smoke(tmp_path, check, *flags, status, **variables):
    lab = Lab(tmp_path / "lab")
    lab.write({"vendorbox.toml": f'[boxes.a]\npath = "a"\nsmoke = [{{ {check} }}]', "a/nets.py": NETS})
    lab.write({"idle.py": "def check(device): pass"})
    return lab.json("smoke", "--env", pythons.torch_python(), *flags, status=status, **variables)["results"][0]


@pytest.mark.parametrize("check", [HEALTHY, f'model = "nets:nn.Linear", {LINEAR}, loss = "nets:own_loss"'])
def test_healthy_model_passes_every_step(tmp_path, check):
    steps = ["import", "build", "forward", "backward", "finite", "optimise"]
    assert smoke(tmp_path, check, status=0)["steps"] == [
        {"name": name, "status": "passed", "message": ""} for name in steps
    ]


@pytest.mark.parametrize(
    ("check", "step", "cause", "said"),
    [
        ('model = "nets:Healthy"', "build", None, "classes"),
        ('model = "nets:nan_output", inputs = [{ shape = [2, 5] }]', "forward", None, "shapes"),
        (f'model = "nets:InPlace", {LINEAR}', "backward", None, "inplace"),
        ('model = "nets:nan_output", inputs = [{ shape = [2, 4] }]', "finite", "non-finite-loss", "`1` (Log)"),
        (f'model = "nets:NanGradient", {LINEAR}', "finite", "non-finite-loss", "gradient of `bias`"),
        (f'model = "nets:Detached", {LINEAR}', "optimise", "no-gradient", "no parameter got a gradient"),
    ],
)
def test_planted_fault(tmp_path, check, step, cause, said):
    result = smoke(tmp_path, check, status=1)
    assert [each["name"] for each in result["steps"] if each["status"] == "failed"] == [step]
    assert result["cause"] == cause
    assert said in result["message"]


@pytest.mark.parametrize("check", [HEALTHY, 'import = ["nets"]'])
def test_gpu_never_falls_back(tmp_path, check):
    result = smoke(tmp_path, check, "--gpu", status=1, CUDA_VISIBLE_DEVICES="")
    assert result["cause"] in ("no-gpu", "cpu-only-torch")
    assert "passed" not in [step["status"] for step in result["steps"]]


@pytest.mark.gpu
def test_model_on_the_gpu(tmp_path):
    result = smoke(tmp_path, HEALTHY, "--gpu", status=0)
    assert (result["device"], result["steps"][-1]) == ("cuda", {"name": "gpu", "status": "passed", "message": ""})


@pytest.mark.gpu
def test_script_that_ignores_the_gpu_fails(tmp_path):
    assert smoke(tmp_path, 'script = "idle.py"', "--gpu", status=1)["cause"] == "gpu-unused"
