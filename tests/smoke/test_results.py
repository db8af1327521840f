"""A result says what it proved: the model, the modules and the cures."""

import json
import sys
from xml.etree import ElementTree

import pytest

from tests.helpers import pythons
from tests.helpers.native import add_built_box
from vendorbox.smoke.proof import model_and_size, strongest
from vendorbox.smoke.results import Result

SHORT = 'skip = ["modes", "checkpoint", "spawn", "memory", "placement"]\n'
MODELS = """
    import torch
    from torch import nn
    from utils import WIDTH

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = nn.Linear(4, WIDTH)
        def forward(self, x):
            return self.layer(x)

    class Lazy(Net):
        def __init__(self):
            super().__init__()
            self.layer = nn.LazyLinear(500)

    def factory(): return Net()
    def wrapped(): return nn.DataParallel(torch.compile(Net(), backend="eager"))
    def scripted(): return torch.jit.script(Net()) if hasattr(torch.jit, "script") else Net()
    def frozen(): return Net().requires_grad_(False)
    def plain(): return nn.Sequential(nn.Linear(4, 1))
"""
KERNELS = """
    import torch
    from models.net import Net

    @torch.library.custom_op("mine::double", mutates_args=(), device_types="cuda")
    def double(x: torch.Tensor) -> torch.Tensor:
        return 2 * x

    class Operator(Net):
        def forward(self, x):
            return double(self.layer(x))

    class HardCoded(Net):
        def forward(self, x):
            return self.layer(x.cuda())

    class Triton(Net):
        def forward(self, x):
            from triton_kernel import fill
            fill[(1,)](x)

    def check(device):
        double(torch.ones(1))
"""
TRITON_KERNEL = "import triton, triton.language as tl\n@triton.jit\ndef fill(x):\n    tl.store(x, 1.0)"
FILES = {"a/models/__init__.py": "", "a/models/net.py": MODELS, "a/utils.py": "WIDTH = 3", "a/kernels.py": KERNELS}


@pytest.mark.torch
def test_model_that_was_built_and_how_far_it_got(bench):
    bench.write(FILES | {"check.py": "from kernels import check"})
    checks = {
        "factory": f'model = "models.net:factory"\n{SHORT}',
        "lazy": f'model = "models.net:Lazy"\n{SHORT}',
        "forward": 'model = "models.net:Net"\n' + SHORT.replace("[", '["backward", '),
        "frozen": f'model = "models.net:frozen"\n{SHORT}',
        "wrong input": 'model = "models.net:Net"\ninputs = [{ shape = [2, 5] }]',
        "absent": 'model = "models.net:Absent"',
        "operator": 'model = "kernels:Operator"',
        "hard-coded": 'model = "kernels:HardCoded"',
        "script": 'script = "check.py"',
    }
    results = bench.smoke(checks, "--junit", "report.xml", "--html", "report.html")
    net = "models.net:Net (15 parameters)"
    assert {name: (each["status"], each["proved"]) for name, each in results.items()} == {
        "factory": ("passed", f"trained {net}"),
        "lazy": ("passed", "trained models.net:Lazy (2.5k parameters)"),
        "forward": ("passed", f"ran {net} forward only"),
        "frozen": ("failed", f"ran {net} forward only"),
        "wrong input": ("failed", f"built {net} only"),
        "absent": ("failed", ""),
        "operator": ("skipped", "built kernels:Operator (15 parameters) only"),
        "hard-coded": ("failed", "built kernels:HardCoded (15 parameters) only"),
        "script": ("failed", "imported only"),
    }
    facts = {
        name: [each[key] for key in ("model", "parameters", "imported", "optimizer_steps")]
        for name, each in results.items()
    }
    assert facts["factory"] == ["models.net:Net", 15, ["models", "models.net", "utils"], None]
    assert facts["absent"] == [None, None, ["models", "models.net", "utils"], None]

    operator = results["operator"]
    assert (operator["cause"], operator.steps("failed")) == ("needs-gpu", [])
    assert operator["message"] == "the operator mine::double has no CPU kernel; built kernels:Operator (15 parameters)"
    assert "needs_gpu = true" in results["script"]["hint"]

    case = ElementTree.parse(bench.root / "report.xml").find(".//testcase[@name='factory']")
    properties = {each.get("name"): each.get("value") for each in case.iter("property")}
    assert (properties["proved"], properties["parameters"]) == (f"trained {net}", "15")
    assert f"trained {net}" in bench.read("report.html")
    assert "(1 not run for want of a GPU" in bench.read("report.html")


@pytest.mark.slow
@pytest.mark.torch
def test_wrapped_models_and_a_triton_kernel(bench):
    bench.write(FILES | {"a/triton_kernel.py": TRITON_KERNEL})
    checks = {name: f'model = "models.net:{name}"\n{SHORT}' for name in ("wrapped", "scripted", "plain")}
    results = bench.smoke(checks | {"triton": 'model = "kernels:Triton"'})
    assert [(results[name]["model"], results[name]["parameters"]) for name in checks] == [
        ("models.net:Net", 15),
        ("models.net:Net", 15),
        ("torch.nn.modules.container:Sequential", 5),
    ]
    assert results["triton"]["message"].startswith("a Triton kernel finds no GPU driver; built kernels:Triton")
    assert "trained models.net:Net (15 parameters)" in bench("status", "--env", pythons.torch_python()).stdout


@pytest.mark.slow
@pytest.mark.torch
def test_only_a_run_on_the_cpu_is_skipped(bench):
    bench.write({"a/net.py": "def refuses():\n    raise RuntimeError('x must be a CUDA tensor')"})
    results = [bench.smoke({"x": 'model = "net:refuses"'}, "--device", device)["x"] for device in ("cpu", "meta")]
    assert [(each["status"], each["steps"][1]["status"]) for each in results] == [("skipped",) * 2, ("failed",) * 2]


def test_modules_and_cures_that_a_check_reached(bench):
    old = "from collections import Mapping"
    files = {
        "a/old.py": old,
        "a/clock.py": "import imp, visdom",
        "a/new.py": "try:\n    import broken\nexcept ZeroDivisionError:\n    pass",
        "a/broken.py": "1 / 0",
        "a/dies.py": "import new, old, os; os._exit(0)",
        "a/train.py": "import new\nif __name__ == '__main__':\n    " + old,
    }
    checks = {name: f'import = ["{name}"]' for name in ("old", "clock", "new", "dies")}
    bench.write(files)
    bench.declare(checks | {"train": 'command = ["train.py"]'})
    keys = 'path = "a"\ncures = ["imp", "stdlib-moved"]\nstubs = ["visdom", "wandb"]'
    bench.write({"vendorbox.toml": bench.read("vendorbox.toml").replace('path = "a"', keys)})
    results = bench.json("smoke", "--env", sys.executable, status=1)["results"]
    assert {each["check"]: (each["proved"], each["imported"], each["cures"]) for each in results} == {
        "old": ("imported only", ["old"], ["stdlib-moved"]),
        "clock": ("imported only", ["clock"], ["imp", "stub:visdom"]),
        "new": ("imported only", ["new"], []),
        "dies": ("", ["new", "old"], ["stdlib-moved"]),
        "train": ("ran the command, with 0 optimizer steps", ["new"], ["stdlib-moved"]),
    }


@pytest.mark.slow
def test_default_check_of_a_box_whose_extension_has_cuda_sources_only(plain):
    cuda_only = '{ module = "layers.fused", sources = ["kernel.cu"] }'
    add_built_box(plain, build='{ module = "layers._C", sources = ["csrc/*.cpp"] }, ' + cuda_only)
    plain.write({"ops/kernel.cu": "", "ops/layers/__init__.py": "from . import _C, fused\nfused.prepare()"})
    plain.append("[targets.laptop]")
    plain("sync", "--target", "laptop")
    shown = plain("smoke", "--target", "laptop").stdout
    assert "needs-gpu: the extension layers.fused has CUDA sources only; compiled layers._C" in shown
    assert shown.endswith("1 skipped (1 not run for want of a GPU; give --gpu)\n")
    (saved,) = json.loads(plain.read(".vendorbox/reports/ops.json"))["results"]
    assert saved["imported"] == ["layers._C"]


@pytest.mark.slow
def test_status_tells_what_was_proved_and_reads_results_without_that(bench):
    bench.write({"a/net.py": ""})
    bench.declare({"import": 'import = ["net"]'})
    assert "passed  imported only" in bench("smoke", "--env", sys.executable).stdout
    assert "passed on cpu  imported only" in bench("status", "--env", sys.executable).stdout
    saved = json.loads(bench.read(".vendorbox/reports/a.json"))
    del saved["results"][0]["proved"]
    bench.write({".vendorbox/reports/a.json": json.dumps(saved)})
    assert "passed on cpu" in bench("status", "--env", sys.executable).stdout


def test_short_counts_and_the_strongest_proof():
    counts = {1: "1 parameter", 999: "999", 1234: "1.23k", 999_999: "1M", 25_557_032: "25.6M", 7 * 10**9: "7B"}
    for count, short in counts.items():
        assert model_and_size(Result("a", "b", "passed", model="m:N", parameters=count)).startswith(f"m:N ({short}")
    assert strongest(["", "imported only", "ran the script", "trained m:N"]) == "trained m:N"
    assert strongest(["imported only", "ran the script"]) == "ran the script"
