"""What the router costs. Every figure is taken in fresh processes, with one box and with fifty."""

import os
import subprocess
import sys

from tests.benchmarks.timing import compare, wall_time
from tests.support import pythons
from tests.support.files import write_tree
from tests.support.index import Index
from tests.support.lab import Lab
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
BEST = "import timeit\n{}\nprint(min(timeit.repeat(work, number={calls}, repeat=25)) / {calls})"
FORWARD = "import torch; torch.set_num_threads(1); net, x = load('net').Net(), torch.ones(8, 32); work = lambda: net(x)"


def figures(folder):
    index = Index(folder / "index")
    os.environ.update(UV_DEFAULT_INDEX=index.url, UV_CACHE_DIR=str(folder / "uv-cache"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "bare"], check=True)
    for count in (1, 50):
        lab = Lab(folder / f"lab{count}")
        lab.write({"vendorbox.toml": "".join(f'[boxes.box{n}]\npath = "box{n}"\n' for n in range(count))})
        for n in range(count):
            write_tree(lab.root / f"box{n}", {"utils.py": "", f"kit{n}.py": ""} if n else REPO)
        lab("sync")
        yield from _figures_of(lab, folder / "bare/bin/python", f", {count} box{'es' * (count > 1)}")
    index.stop()


def _figures_of(lab, bare, suffix):
    python, with_torch = lab.root / ".venv/bin/python", pythons.torch_python()

    def timed(interpreter, code):
        env = os.environ | ({"PYTHONPATH": SHIM} if interpreter == with_torch else {})
        return lambda: float(subprocess.check_output([interpreter, "-c", code], cwd=lab.root, env=env))

    def versus(what, interpreter, script, goal, rounds):
        return compare(
            what + suffix, timed(interpreter, BOXED + script), timed(interpreter, PLAIN + script), goal, rounds
        )

    first_use = wall_time([python, "-c", "import vendorbox\nwith vendorbox.use('box0'): pass"], cwd=lab.root)
    yield compare(
        f"import vendorbox and use{suffix}", first_use, wall_time([bare, "-c", "pass"], cwd=lab.root), 2.5, 60
    )
    yield versus(f"warm import of {MODULES} modules", python, ONCE.format("load('models')"), 1.15, 60)
    for what, work in [("its own", "load('utils').late"), ("a library", "load('utils').library")]:
        script = BEST.format(f"work = {work}", calls=20000)
        yield versus(f"import of {what} in a box's function", python, script, 2, 7)
    script = BEST.format("def work():\n    import os", calls=20000)
    yield versus("import in a function of the lab's", python, script, 2, 7)
    yield versus("import torch", with_torch, ONCE.format("import torch"), 1.05, 15)
    yield versus("a model's forward", with_torch, BEST.format(FORWARD, calls=200), 1.02, 9)
