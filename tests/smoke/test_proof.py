"""A check that has proved nothing does not pass."""

import sys

import pytest

from tests.helpers.lab import Lab

PLAIN = {
    "def check(device):\n    assert 0\n    yield": "never-ran",
    "async def check(device): assert 0": "never-ran",
    "async def check(device):\n    yield": "never-ran",
    "async def case(): assert 0\ndef check(device): return [case()]": "never-ran",
    "def check(device): return map(int, 'x')": "never-ran",
    "def check(device): return 1 == 2": "returned-false",
    "def check(device): return {'shape': True, 'sum': False, 'why': 'unknown'}": "returned-false",
    "def check(device): return {'losses': (1.0, float('nan'))}": "returned-nan",
    "import sys\nsys.exit(0)\ndef check(device): pass": "error",
    "def check(device): assert 0": "error",
    "from threading import *\ndef f(): assert 0\ndef check(device): t = Thread(target=f); t.start(); t.join()": "error",
    "def check(device): return True": None,
    "def check(device): return 0": None,
    "def check(device): return {'training': False, 'least': float('-inf')}": None,
}
TENSORS = {
    "torch.tensor(1) == 2": "returned-false",
    "torch.zeros(3) > 0": "returned-false",
    "{1.0, nan}": "returned-nan",
    "{'a': nan}.values()": "returned-nan",
    "ValueError('too large')": "returned-false",
    "__import__('subprocess').run(['false'])": "returned-false",
    "__import__('unittest').TestResult()": "returned-false",
    "__import__('contextlib').contextmanager(lambda: (yield))()": "never-ran",
    "numpy.float32(1) == 2": "returned-false",
    "torch.tensor([1, nan]).bfloat16()": "returned-nan",
    "[{'a': numpy.array([[1, nan]])}]": "returned-nan",
    "numpy.array([None, numpy.array([1, nan])], dtype=object)": "returned-nan",
    "torch.tensor([complex(1, nan)])": "returned-nan",
    "torch.tensor([0, nan]).to_sparse()": "returned-nan",
    "torch.arange(3) > 0": None,
    "torch.zeros(0) > 0": None,
    "torch.ones(2, device='meta'), torch.ones(2).to_sparse(), numpy.array(['a']), torch.nn.Linear(1, 1)": None,
}


def causes_of(bench, scripts, **options):
    bench.write({f"s{number}.py": text for number, text in enumerate(scripts)})
    checks = {f"s{number}": f'script = "s{number}.py"' for number in range(len(scripts))}
    results = bench.smoke(checks, "-j2", **options).values()
    return [each["cause"] or "error" if each["status"] == "failed" else None for each in results]


def test_what_a_script_returns(bench):
    assert causes_of(bench, PLAIN, python=sys.executable, PYTHONOPTIMIZE="1") == list(PLAIN.values())


@pytest.mark.slow
def test_tensors_that_a_script_returns(bench):
    scripts = [f"import numpy, torch\nfrom math import nan\ndef check(device): return {each}" for each in TENSORS]
    assert causes_of(bench, scripts) == list(TENSORS.values())


@pytest.mark.slow
def test_nan_can_be_allowed_and_a_command_must_run_a_test(bench):
    case = "import unittest\nclass T(unittest.TestCase):\n    @unittest.skip('no')\n    def test_a(self): pass\n"
    bench.write(
        {
            "nan.py": "def check(device): return float('nan')",
            "a/test_skips.py": case,
            "a/test_runs.py": case + "    def test_b(self): pass\n",
            "a/empty.py": "",
            "a/folder/net.py": "",
        }
    )
    checks = {
        f"{tool} {name}": f'command = ["python", "-m", "{tool}", "test_{name}.py"]'
        for tool in ("unittest", "pytest")
        for name in ("skips", "runs")
    }
    checks |= {"nan": 'script = "nan.py"\nskip = ["finite"]', "folder": 'import = ["folder"]'}
    checks["none"] = 'command = ["python", "-m", "unittest", "empty"]'
    results = bench.smoke(checks, python=sys.executable)
    assert {name: each["cause"] for name, each in results.items() if each["status"] == "failed"} == {
        "unittest skips": "no-test-ran",
        "pytest skips": "no-test-ran",
        "none": "no-test-ran",
        "folder": "nothing-to-check",
    }


def test_boxes_with_nothing_to_check_and_checks_that_want_a_gpu(tmp_path):
    lab = Lab(tmp_path / "lab")
    manifest = "".join(f'[boxes.{name}]\npath = "{name}"\n' for name in ("hollow", "deep", "card"))
    lab.write(
        {
            "vendorbox.toml": manifest + '[[boxes.card.smoke]]\nimport = ["net"]\nneeds_gpu = true',
            "hollow/tool/__init__.py": "# import nothing",
            "hollow/tool/train.py": "",
            "deep/lib/__init__.py": "",
            "deep/lib/models/__init__.py": "",
            "deep/lib/models/net.py": "import not_installed",
            "card/net.py": "",
        }
    )
    results = lab.json("smoke", "--env", sys.executable, status=1)["results"]
    assert [each["cause"] for each in results] == ["nothing-to-check", "missing-package", None]
    shown = lab("smoke", "card", "--env", sys.executable).stdout
    assert shown.endswith("1 skipped (1 not run for want of a GPU; give --gpu)\n")
