"""The paths that need a card. docs/smoke.md says on which they have been run."""

import pytest

from tests.helpers import pythons
from tests.smoke.test_models import HEALTHY

pytestmark = [pytest.mark.gpu, pytest.mark.torch]


@pytest.fixture
def two_cards():
    if not pythons.has_two_gpus():
        pytest.skip("it needs two GPUs")


def test_healthy_look_alikes_pass(bench):
    for result in bench.smoke({name: keys for name, (keys, _) in HEALTHY.items()}, "--gpu").values():
        assert (result["status"], result["device"]) == ("passed", "cuda"), result["message"]
        assert result["card"]
        assert "gpu" in result.steps("passed")


def test_planted_faults(bench):
    causes = {
        "ComputesOnTheCpu": "gpu-unused",
        "WrongOnTheGpu": "device-disagreement",
        "StrayTensor": "device-mismatch",
        "Leaks": "memory-leak",
        "BadIndex": "device-side-assert",
        "Base": None,
    }
    results = bench.smoke(dict.fromkeys(causes, ""), "--gpu")
    assert {name: each["cause"] for name, each in results.items()} == causes
    assert all(text in results["BadIndex"]["message"] for text in ("rows = nn.functional.embedding", "0 to 12"))


def test_label_out_of_range(bench):
    keys = 'loss = "cross_entropy"\ntarget = { shape = [2], dtype = "int64", low = 7, high = 8 }'
    result = bench.smoke({"Base": keys}, "--gpu")["Base"]
    assert result["cause"] == "label-out-of-range"
    assert "Target 7" in result["message"]


def test_memory_by_the_allocator_and_by_nvml(bench):
    wide = 'model = "nets:nn.Linear"\nargs = [4000, 4000]\ninputs = [{ shape = [1, 4000] }]'
    memory = bench.smoke({"wide": wide}, "--gpu", "--profile")["wide"]["memory"]
    assert 64e6 < memory["before_backward"] < memory["after_backward"] <= memory["peak"] < memory["nvml_peak"]


def test_script_and_command_must_use_it(bench):
    bench.write(
        {"idle.py": "def check(device): pass", "a/busy.py": "import sys, torch\ntorch.ones(9, device=sys.argv[1])"}
    )
    checks = {
        "idle script": 'script = "idle.py"',
        "idle command": 'command = ["busy.py", "cpu"]',
        "busy command": 'command = ["busy.py", "{device}"]',
    }
    assert [each["cause"] for each in bench.smoke(checks, "--gpu").values()] == ["gpu-unused", "gpu-unused", None]


def test_outputs_recorded_on_the_cpu_hold(bench):
    checks = {"dropout_and_batch_norm": "", "Samples": "", "Fused": 'reference = "nets:Base"'}
    bench.smoke(checks, "--record")
    results = bench.smoke(checks, "--gpu")
    assert [each["status"] for each in results.values()] == ["passed"] * 3
    assert ["drift" in each.steps("passed") for each in results.values()] == [True, False, True]


def test_distributed(bench):
    assert "distributed" in bench.smoke({"Base": "multi_gpu = true"}, "--gpu")["Base"].steps("passed")


def test_second_card(bench, two_cards):
    results = bench.smoke(dict.fromkeys(["dropout_and_batch_norm", "ChoosesItsDevice"], "multi_gpu = true"), "--gpu")
    healthy = results["dropout_and_batch_norm"]
    assert (healthy["status"], healthy.steps("skipped"), healthy["warnings"]) == ("passed", [], [])
    assert results["ChoosesItsDevice"]["cause"] == "device-mismatch"
