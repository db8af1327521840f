"""What the router costs. Every figure is taken in fresh processes, with one box and with fifty."""

import os
import subprocess
import sys

from tests.benchmarks.timing import Figure, compare, wall_time
from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.helpers.index import Index
from tests.helpers.lab import Lab
from vendorbox.runtime.layout import SHIM

MODULES = 200
MODULE = '''
import math
import os
from collections import OrderedDict

from models import {previous}

SIZES = OrderedDict(small=1, large=2)

class Layer:
    """A docstring."""

    def __init__(self, size="small"):
        self.size = SIZES[size]

    def forward(self, x):
        return math.sqrt(x) * self.size

class Block(Layer):
    def save(self, folder):
        return os.path.join(folder, "block")

def build(*sizes):
    return [Block(size) for size in sizes]
'''
NET = """
import torch
from torch import nn

class Net(nn.Sequential):
    def __init__(self):
        super().__init__(*(module for _ in range(8) for module in (nn.Linear(32, 32), nn.ReLU())))

    def forward(self, x):
        from utils import scale
        return scale(super().forward(x))
"""
REPO = {
    "models/__init__.py": "m0 = None\n" + "".join(f"import models.m{n}\n" for n in range(1, MODULES)),
    **{f"models/m{n}.py": MODULE.format(previous=f"m{n - 1}") for n in range(1, MODULES)},
    "utils.py": "def scale(x):\n    return x * 2\ndef late():\n    import utils\ndef library():\n    import os",
    "net.py": NET,
}

# Each side defines `load`. A script prints the seconds that it measured.
PLAIN = "import sys; sys.path.insert(0, 'box0'); load = __import__\n"
BOXED = """
import os, vendorbox
for name in os.listdir():
    if name.startswith("box"):
        vendorbox.load(name, "utils")
def load(module):
    return vendorbox.load("box0", module)
"""
ONCE = "import collections, math, time\nstart = time.perf_counter()\n{}\nprint(time.perf_counter() - start)"
# These are too short for two processes to be compared, so the sides take turns in one.
IN_TURNS = """
import builtins, sys, timeit
plain_import = builtins.__import__
{boxed}
routed_import = builtins.__import__
def plain(module):
    return __import__(module)
{work}
sys.path.insert(0, "plain")
sides = [(make_work(load), routed_import, []), (make_work(plain), plain_import, [])]
for _ in range(300):
    for work, builtins.__import__, times in sides:
        times.append(timeit.timeit(work, number={calls}) / {calls})
print(*sides[0][2], *sides[1][2])
"""
FORWARD = """
import torch
torch.set_num_threads(1)
def make_work(load):
    net, x = load("net").Net(), torch.ones(8, 32)
    return lambda: net(x)
"""
FUNCTIONS = {
    "import of its own in a box's function": "make_work = lambda load: load('utils').late",
    "import of a library in a box's function": "make_work = lambda load: load('utils').library",
    "import in a function of the lab's": "def work():\n    import os\nmake_work = lambda load: work",
}


def figures(folder):
    index = Index(folder / "index")
    os.environ.update(UV_DEFAULT_INDEX=index.url, UV_CACHE_DIR=str(folder / "uv-cache"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    for count in (1, 50):
        lab = Lab(folder / f"lab{count}")
        lab.write({"vendorbox.toml": "".join(f'[boxes.box{n}]\npath = "box{n}"\n' for n in range(count))})
        for n in range(count):
            write_tree(lab.root / f"box{n}", {"utils.py": "", f"kit{n}.py": ""} if n else REPO)
        write_tree(lab.root / "plain", {name: REPO[name] for name in ("utils.py", "net.py")})
        lab("sync")
        yield from _figures_of(lab, folder / "bare/bin/python", f", {count} box{'es' * (count > 1)}")
    index.stop()


def _figures_of(lab, bare, suffix):
    python, with_torch = lab.root / ".venv/bin/python", pythons.torch_python()

    def output(interpreter, code):
        env = os.environ | ({"PYTHONPATH": SHIM} if interpreter == with_torch else {})
        return [*map(float, subprocess.check_output([interpreter, "-c", code], cwd=lab.root, env=env).split())]

    def once(what, interpreter, statement, goal, rounds, before=""):
        boxed, plain = (before + start + ONCE.format(statement) for start in (BOXED, PLAIN))
        sides = (lambda: output(interpreter, boxed)[0], lambda: output(interpreter, plain)[0])
        return compare(what + suffix, *sides, goal, rounds)

    def in_turns(what, interpreter, work, goal, calls):
        times = output(interpreter, IN_TURNS.format(boxed=BOXED, work=work, calls=calls))
        half = len(times) // 2
        return Figure.of(what + suffix, list(zip(times[:half], times[half:], strict=True)), goal)

    first_use = wall_time([python, "-c", "import vendorbox\nwith vendorbox.use('box0'): pass"], cwd=lab.root)
    yield compare(
        f"import vendorbox and use{suffix}", first_use, wall_time([bare, "-c", "pass"], cwd=lab.root), 2.5, 60
    )
    yield once(f"warm import of {MODULES} modules", python, "load('models')", 1.15, 40)
    yield once("the same, with torch loaded", with_torch, "load('models')", 1.15, 15, before="import torch\n")
    for what, work in FUNCTIONS.items():
        yield in_turns(what, python, work, 2, calls=2000)
    yield once("import torch", with_torch, "import torch", 1.05, 20)
    yield in_turns("a model's forward", with_torch, FORWARD, 1.02, calls=20)
