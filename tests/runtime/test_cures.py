import subprocess

import pytest
from uv import find_uv_bin

from tests.support import pythons
from tests.support.lab import REPOSITORY, Lab
from vendorbox.runtime import cures
from vendorbox.runtime.cures.moves import REPLACEMENTS


def cured(text):
    return cures.apply(list(cures.CURES.values()), text).replace(REPLACEMENTS, "R")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from torch._six import inf as big", "from R.torch_six import inf as big"),
        ("from torch._six import *", "from R.torch_six import *"),
        ("import torch._six as six", "from R import torch_six as six"),
        ("import os, torch._six; torch._six.PY3", "import os; import torch; __cured__.torch_six.PY3"),
        ("from torch import nn, _six", "from torch import nn; from R import torch_six as _six"),
        ("import torch as T\nx = 'ä', T._six.nan", "import torch as T\nx = 'ä', __cured__.torch_six.nan"),
        (
            "from common import *\n@torch.jit.script\ndef f(): 0",
            "from common import *\n@__cured__.torch_jit.script\ndef f(): 0",
        ),
        (
            "if x: from torch.jit import script, ignore",
            "if x: from R.torch_jit import script as script; from torch.jit import ignore",
        ),
    ],
)
def test_every_spelling(text, expected):
    assert cured(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "import torch\nself.torch._six; 'torch._six'  # torch._six",
        "import torch\ntorch.jit.script_if_tracing; torch.jit.ignore; torch._sixty",
        "from mylib import torch\ntorch._six",
        "from .torch import _six",
        "import numba as jit\njit.script",
        "torch._six",
        "import torch\nx = (torch._six",
    ],
)
def test_look_alikes_stay(text):
    assert cured(text) == text


def test_lines_stay_where_they_were():
    text = (
        "from torch._six import (  # old\n  inf,\n  nan,\n); a = 1\nimport torch\nb = (torch\n  ._six.inf)\nlast = 1\n"
    )
    assert cured(text).split("\n").index("last = 1") == 7
    compile(cured(text), "cured", "exec")


def test_reference_lists_every_cure():
    rows = (REPOSITORY / "docs/cures.md").read_text()
    for cure in cures.CURES.values():
        assert f"| `{cure.id}` | {cure.summary} | {cure.broke_in} | {cure.fidelity} |" in rows


@pytest.mark.slow
@pytest.mark.index
def test_torch_six_equals_the_real_one_and_checks_run_on_torch_1_3(tmp_path):
    base = pythons.other_python("3.7") or pythons.missing("there is no Python 3.7")
    for command in (["venv", "--python", base, "old"], ["pip", "install", "--python", "old", "torch==1.3.1"]):
        subprocess.run([find_uv_bin(), "--quiet", *command], cwd=tmp_path, check=True)
    check = """
        import importlib, torch
        def check(device):
            real = importlib.import_module("torch._six")
            assert real is not torch._six
            for name in {name for name in vars(real) if name[0] != "_"} - {"types", "inspect", "itertools"}:
                ours, theirs = getattr(torch._six, name), getattr(real, name)
                assert repr(ours) == repr(theirs) or type(theirs).__name__ == "function", name
            for six in (real, torch._six):
                assert six.istuple(torch.ones(2).max(0)) and not six.istuple([])
                class Made(six.with_metaclass(type, dict)): pass
                assert Made.__bases__ == (dict,)
    """
    manifest = """
        [boxes.old]
        path = "old"
        cures = ["torch-six"]
        smoke = [{ script = "check.py" }, { model = "net:Linear", args = [2, 2], inputs = [{ shape = [1, 2] }] }]
    """
    lab = Lab(tmp_path / "lab")
    lab.write({"vendorbox.toml": manifest, "check.py": check, "old/net.py": "from torch.nn import Linear"})
    lab("smoke", "--env", tmp_path / "old")
