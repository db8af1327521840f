"""`model` checks on real torch: each planted fault is found, and each healthy look-alike passes."""

import json

import pytest

pytestmark = pytest.mark.torch

STEPS = "import build forward backward finite optimise modes checkpoint spawn memory placement".split()  # noqa: SIM905
# With the steps that cannot say anything about it.
HEALTHY = {
    "Mixed": (
        """kwargs = { classes = 3 }
        inputs = [{ shape = [2], dtype = "int64", high = 5 }, { shape = [9], low = 2, high = 3 }]
        loss = "cross_entropy"
        target = { shape = [2], dtype = "int64", high = 3 }""",
        [],
    ),
    "Structured": (
        """inputs = [[{ shape = [2, 4] }, { shape = [1] }], { objects = { make = "boxes" } }]
        kwinputs = { mask = { shape = [2], dtype = "bool" }, mode = "sum" }""",
        [],
    ),
    "by-keyword": ('model = "nets:Base"\ninputs.x = { shape = [2, 4] }\nloss = "nets:own_loss"', []),
    "Unseeded": ("", ["checkpoint"]),
    "BranchesOnAValue": ("", ["placement"]),
    "Recurrent": ("", ["placement"]),
    "Differentiates": ("", ["placement"]),
    "DecodesInEval": ("", []),
    "lazy": ('reference = "nets:lazy"', ["placement"]),
    "StartsAtZero": ("", []),
    "parametrized": ("", ["spawn"]),
    **dict.fromkeys(["dropout_and_batch_norm", "CacheFillsOnce", "BoundedQueue", "KeepsLastOutput"], ("", [])),
    **dict.fromkeys(["Samples", "MovesItsConstants", "ChangesItsInput", "UnusedLayer", "ChoosesItsDevice"], ("", [])),
}
FAULTY = {
    "Mixed": ("build", None, "classes"),
    "WrongType": ("forward", "dtype-mismatch", "dtype"),
    "BadIndex": ("forward", None, "`input` holds 0 to 12"),
    "InPlace": ("backward", None, "inplace"),
    "nan_output": ("finite", "non-finite-loss", "first in `1` (Log)"),
    "nan_gradient": ("finite", "non-finite-loss", "backward pass of `1` (Root)"),
    "Detached": ("optimise", "no-gradient", "no parameter got a gradient"),
    "ZeroGradient": ("optimise", "no-gradient", "the gradients are zero"),
    "BrokenInEval": ("modes", None, "invalid for input"),
    "KeepsItsGraph": ("modes", None, "a second time"),
    "UnsavedConstant": ("checkpoint", "checkpoint-mismatch", "not in the state_dict: `projection`"),
    "UnsavedCounter": ("checkpoint", "checkpoint-mismatch", "`steps`"),
    "Lambda": ("spawn", "unpicklable-spawn", "`linear.activation`"),
    "Leaks": ("memory", "memory-leak", "2,800 bytes a step, for 300 steps; each step leaves 1 of float32[100, 7]"),
    "LeaksInItsGraph": ("memory", "memory-leak", "float32[100, 4]"),
    "StrayTensor": ("placement", "device-mismatch", "return y + torch.ones(4)"),
}


@pytest.mark.slow
def test_healthy_look_alikes_pass(bench):
    results = bench.smoke({name: keys for name, (keys, _) in HEALTHY.items()})
    assert {name: (each["status"], each["message"]) for name, each in results.items()} == dict.fromkeys(
        HEALTHY, ("passed", "")
    )
    for name, (_, may_skip) in HEALTHY.items():
        assert [step["name"] for step in results[name]["steps"] if step["name"] != "reference"] == STEPS
        assert set(results[name].steps("skipped")) <= set(may_skip), results[name]["steps"]
    assert [name for name, each in results.items() if each["warnings"]] == ["ChoosesItsDevice"]
    assert all(text in results["ChoosesItsDevice"]["warnings"][0] for text in ("not on a second", str(bench.root)))


def test_planted_faults_are_named(bench):
    results = bench.smoke(dict.fromkeys(FAULTY, "timeout = 600"))
    found = {name: (*each.steps("failed"), each["cause"]) for name, each in results.items()}
    assert found == {name: (step, cause) for name, (step, cause, _) in FAULTY.items()}
    for name, (_, cause, said) in FAULTY.items():
        assert said in results[name]["message"]
        assert bool(results[name]["hint"]) == bool(cause)
    assert results["Leaks"]["memory"]["growth_per_step"] == 2800


@pytest.mark.parametrize("start", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_one_run_shows_every_independent_fault_and_what_is_left_out(bench, start):
    results = bench.smoke({"LambdaAndLeak": 'skip = ["placement"]'}, VENDORBOX_SMOKE_START=start)
    assert results["LambdaAndLeak"].steps("failed") == ["spawn", "memory"]
    assert results["LambdaAndLeak"]["steps"][-1]["message"] == "left out by `skip`"


@pytest.mark.slow
def test_second_processes_where_nothing_is_forked(bench):
    results = bench.smoke({"StrayTensor": ""}, VENDORBOX_SMOKE_START="spawn")
    assert "spawn" in results["StrayTensor"].steps("passed")
    assert results["StrayTensor"]["cause"] == "device-mismatch"


def test_memory_figures_and_profile(bench):
    wide = 'model = "nets:nn.Linear"\nargs = [1000, 1000, false]\ninputs = [{ shape = [1, 1000] }]'
    result = bench.smoke({"wide/net": wide}, "--profile")["wide/net"]
    memory, weights = result["memory"], 4_000_000
    assert memory["at_rest"] == weights
    assert weights < memory["before_backward"] < weights * 1.02
    assert 2 * weights < memory["after_backward"] <= memory["peak"] < weights * 3.02
    assert memory["per_step"] == [weights] * 5
    with open(result["profile"]) as trace:
        assert "aten::linear" in [event.get("name") for event in json.load(trace)["traceEvents"]]


@pytest.mark.slow
def test_distributed(bench):
    checks = dict.fromkeys(["dropout_and_batch_norm", "UnusedLayer", "ChoosesItsDevice"], "multi_gpu = true")
    checks["allowed"] = 'model = "nets:UnusedLayer"\nmulti_gpu = { find_unused_parameters = true }'
    results = bench.smoke(checks)
    assert [each["cause"] for each in results.values()] == [None, "unused-parameters", "device-mismatch", None]
    assert "`spare.weight`, `spare.bias` got no gradient" in results["UnusedLayer"]["message"]
    assert (results["allowed"].steps("passed")[-1], results["allowed"].steps("skipped")) == (
        "distributed",
        ["data-parallel"],
    )


@pytest.mark.slow
def test_reference(bench):
    checks = dict.fromkeys(["Fused", "WrongOutput", "WrongGradient"], 'reference = "nets:Base"')
    checks["tolerant"] = 'model = "nets:WrongOutput"\nreference = "nets:Base"\ntolerance = 0.5'
    checks["dropout_and_batch_norm"] = 'reference = "nets:dropout_and_batch_norm"'
    checks["Base"] = 'reference = "nets:UnusedLayer"'
    results = bench.smoke(checks)
    failed = {name: each["message"] for name, each in results.items() if each["cause"] == "reference-mismatch"}
    assert (
        list(failed)
        == ["WrongOutput", "WrongGradient", "Base"]
        == [name for name, each in results.items() if each["status"] != "passed"]
    )
    assert "`output` differs by 0.091" in failed["WrongOutput"]
    assert "the outputs agree, but the gradient of" in failed["WrongGradient"]
    assert "`spare.weight`" in failed["Base"]
    compared = results["Fused"]["reference"]
    assert max(compared["output_difference"], compared["gradient_difference"]) < 1e-5
    assert min(compared[key] for key in ("seconds", "reference_seconds", "peak", "reference_peak")) > 0


@pytest.mark.slow
def test_recorded_outputs(bench):
    checks = {"Base": "", "Samples": "", "dropout_and_batch_norm": "", "script": 'script = "check.py"'}
    bench.write(
        {"check.py": "def check(device):\n    import nets\n    return {'sum': nets.Base().linear.bias.sum().item()}"}
    )
    bench.smoke(checks, "--record")
    recorded = bench.read("fingerprints/a.json")
    portable = {name: each["portable"] for name, each in json.loads(recorded)["checks"].items()}
    assert portable == {"Base": True, "Samples": False, "dropout_and_batch_norm": True, "script": True}
    assert len(recorded) < 3000

    bench.edit("a/nets.py", "return self.after(self.linear(x))", "return self.after(self.linear(x)).flip(0)")
    bench.edit("a/nets.py", "nn.Dropout()", "nn.Dropout(0.1)")
    results = bench.smoke(checks | {"Samples": "inputs = [{ shape = [3, 4] }]"})
    assert [each["cause"] for each in results.values()] == ["output-drift", None, None, None]
    assert [each["steps"][-1]["name"] for each in results.values()] == ["drift", "placement", "drift", "drift"]
    assert "has changed since its outputs were recorded" in results["Samples"]["warnings"][0]
    assert bench.read("fingerprints/a.json") == recorded


@pytest.mark.slow
def test_device_side_assert_is_run_again(bench, tmp_path):
    shared = tmp_path / "shared"  # as a compiler's cache, it outlasts a run
    result = bench.smoke({"AssertsLate": ""}, TRITON_CACHE_DIR=str(shared), FIRST_RUN=str(shared / "first"))[
        "AssertsLate"
    ]
    assert result["cause"] == "device-side-assert"
    assert all(text in result["message"] for text in ("# the real line", "On the CPU: IndexError", "0 to 12"))


@pytest.mark.slow
def test_gpu_never_falls_back(bench):
    checks = {"Base": "", "imports": 'import = ["nets"]', "command": 'command = ["-m", "nets"]'}
    for result in bench.smoke(checks, "--gpu", CUDA_VISIBLE_DEVICES="").values():
        assert result["cause"] in ("no-gpu", "cpu-only-torch")
        assert not result.steps("passed")
    assert "cannot use the device abacus" in bench.smoke({"Base": ""}, "--device=abacus")["Base"]["message"]
