import pytest

from tests.helpers import pythons
from tests.helpers.lab import Lab

NET = """
    import torch
    from torch import nn
    from torch.nn import functional as F

    class Warp(nn.Module):
        def __init__(self):
            super().__init__()
            self.shift, self.after = torch.rand(1, 2, 3) / 10, nn.ReLU()

        def forward(self, x):
            theta = (torch.eye(2, 3) + self.shift).repeat(len(x), 1, 1)
            return self.after(F.grid_sample(x, F.affine_grid(theta, x.size())))

    class Noise(nn.Module):
        def forward(self, x):
            return x + torch.rand_like(x)

    def net():
        return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU(inplace=True), Warp(), Noise())
"""
BOX = """
    [boxes.old]
    path = "old"
    smoke = [{ model = "net:net", inputs = [{ shape = [2, 3, 8, 8] }], skip = ["checkpoint"] }]  # `shift` is no buffer
"""


def test_what_cannot_be_compared_is_refused(lab):
    lab.write({"old/net.py": "", "bare/m.py": ""})
    lab.append(BOX + '[boxes.bare]\npath = "bare"')
    assert "no `model` check" in lab.refuses("compare", "bare", status=2)
    assert "not a release" in lab.refuses("compare", "old", "--torch", "old", status=2)


@pytest.fixture
def real(tmp_path, monkeypatch):
    monkeypatch.setenv("VENDORBOX_ENV", str(pythons.torch_python()))
    lab = Lab(tmp_path / "lab")
    lab.write({"old/net.py": NET, "old/requirements.txt": "torch==1.3.1"})
    lab.append(BOX)
    return lab


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.index
def test_it_finds_the_changed_default_and_nothing_once_that_is_cured(real):
    (found,) = real.json("compare", "old", status=1)["results"]
    assert (found["same"], found["module"], found["origin"], found["cure"]) == (False, "3.after", "3", "grid-corners")
    assert found["difference"] > 0.01
    assert found["torch"][0] == "1.3.1"
    real.append('cures = ["grid-corners"]')
    (found,) = real.json("compare", "old")["results"]
    assert (found["same"], found["module"]) == (True, None)
    assert "`4` is random" in found["warnings"][0]


@pytest.mark.slow
@pytest.mark.torch
@pytest.mark.index
def test_an_isolated_box_passes_every_step_on_old_torch_and_compares_with_todays(real):
    real.append('isolation = "process"\ntorch = "==1.3.1"\ndevice = "cpu"\ncures = ["torch-fft", "torch-six"]')
    (result,) = real.json("smoke")["results"]
    assert result["torch"] == "1.3.1"
    assert {step["name"] for step in result["steps"] if step["status"] != "passed"} <= {"placement", "checkpoint"}
    assert real.json("compare", "old", status=1)["results"][0]["cure"] == "grid-corners"
    code = """
        import torch, vendorbox
        model = torch.nn.Sequential(vendorbox.load("old", "net:net")(), torch.nn.Conv2d(4, 1, 1))
        model(torch.rand(2, 3, 8, 8)).sum().backward()
        print(all(each.grad is not None for each in model.parameters()))
    """
    assert real.python(code) == "True"
