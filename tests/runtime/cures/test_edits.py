import ast
import subprocess
import warnings
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.helpers import pythons
from tests.runtime.cures.write_reference import PAGE, reference
from vendorbox.runtime import cures
from vendorbox.runtime.cures.edits import REPLACEMENTS
from vendorbox.runtime.cures.source import SourceText


def cured(text):
    return cures.apply(cures.CURES, text).replace(REPLACEMENTS, "R")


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
        "import jax.numpy as np\nnp.float",
        "import numpy as np\ndef f(np): return np.float",
        "import numpy as np\ndef f():\n    np = g()\n    return np.float\nh = lambda np: np.int",
        "import numpy as np\nnp.float = float\nnp.float32, x.np.float, f().np.int, np.floating",
        "import numpy as np\n'''\nnp.float\n'''",
        "import torch\nclass A:\n    def f(self): self.stft(x)",
        "import torch.nn.functional as F\nF.grid_sample(a, b, align_corners=False); F.grid_sample(a, **options)",
        "import torch\ntorch.load(f, map_location=None, weights_only=True); torch.stft(x, 4, return_complex=True)",
        "import torch\nclass A(torch.autograd.Function):\n    @staticmethod\n    def forward(self, x): 0",
        "a.view(np.uint8); a.data[0] = 1; a.data[1]; a.next(1)",
        "async def f():\n    async with a: pass",
        "import yaml\nyaml.load(f, Loader=L); json.load(f)",
        "from distutils.core import setup",
        "try:\n    from apex import amp\nexcept ImportError:\n    amp = None",
        "import cv2\nfound, tree = cv2.findContours(a, b, c)\nresults = cv2.findContours(a, b, c)",
        "from sklearn.metrics import precision_recall_curve\nprecision_recall_curve(truth, y_score=scores)",
        "y = (1 - a\n            * b)",
        "import torch\nmap(lambda x, device=d: x, xs); f(lambda x, device=d, y=1: x)",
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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import numpy\nxp = numpy\nxp.int", "__cured__.moved.numpy__int"),
        ("import numpy as np\nx = 1.\nnp.int", "__cured__.moved.numpy__int"),
        ("return -f(a)[1].b .cuda()", "return -__cured__.cpu.staying(f(a)[1].b) .cuda()"),
        ("y = (x.t().\n  contiguous().cuda())", "  contiguous()).cuda())"),
        ("y = 1.\nx.cuda()", "__cured__.cpu.staying(x).cuda()"),
        ("x = not (a\n  .b).cuda()", "  .b)).cuda()"),
        (
            "import torch\nf(a, device=b.cuda().device)",
            "f(a, device=__cured__.cpu.place(__cured__.cpu.staying(b).cuda().device))",
        ),
        (
            "import torch\ny = a + b * -c ** 2 / d[1] ** -e * f",
            "y = a + __cured__.old_torch.divide(b * -c ** 2 , d[1] ** -e) * f",
        ),
    ],
)
def test_extent_of_an_edit(text, expected):
    assert cured(text).splitlines()[-1] == expected


@pytest.mark.parametrize(
    ("cure", "text", "is_certain"),
    [
        ("scalar-index", "total += loss.data[0]", True),
        ("scalar-index", "first = batch.data[0]", False),
        ("view-reshape", "y = x.t().view(-1)", True),
        ("view-reshape", "y = x.view(-1)", False),
        ("numpy-aliases", "import numpy as np\nnp.bool", False),
        ("torch-six", "try:\n    from torch._six import inf\nexcept ImportError:\n    inf = 9", False),
        ("apex-amp", "try:\n    from apex import amp\nexcept ImportError:\n    raise ImportError('get it')", True),
        ("opencv-contours", "import cv2\n(_, found, tree) = cv2.findContours(a, b, c)", True),
        ("integer-division", "import torch\nscores, order = x.topk(3)\nrow = order / width", True),
        ("integer-division", "import torch\nmean = total / count", False),
    ],
)
def test_only_a_certain_edit_shows_a_need(cure, text, is_certain):
    edits = list(cures.CURES[cure].detect(SourceText(text)))
    assert edits
    assert any(edit.certain for edit in edits) == is_certain


def lines_of_definitions(text):
    with warnings.catch_warnings(action="ignore"):
        return [node.lineno for node in ast.walk(ast.parse(text)) if isinstance(node, (ast.FunctionDef, ast.ClassDef))]


@pytest.mark.torch
@pytest.mark.parametrize("library", ["torchvision", "timm"])
def test_real_code_still_parses_with_every_line_in_its_place(library):
    code = f"import importlib.util; print(importlib.util.find_spec({library!r}).origin)"
    folder = Path(subprocess.check_output([pythons.torch_python(), "-c", code], text=True).strip()).parent
    changed = 0
    for path in sorted(folder.rglob("*.py")):
        text = path.read_text("utf-8")
        after = cured(text)
        if after != text:
            changed += 1
            assert lines_of_definitions(after) == lines_of_definitions(text), path
    assert changed > 5


def test_replacements_that_a_saved_model_can_name_keep_their_paths():
    for name in [
        "algebra",
        "amp",
        "autograd",
        "cffi",
        "cpu",
        "distutils",
        "fourier",
        "loaders",
        "operators",
        "pictures",
        "torch_six",
        "vision",
    ]:
        assert find_spec(f"vendorbox.runtime.cures.replacements.{name}"), name


def test_reference_is_up_to_date():
    assert PAGE.read_text("utf-8") == reference(), "run `python -m tests.runtime.cures.write_reference`"
