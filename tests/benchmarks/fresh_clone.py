"""A fresh clone's `sync` with real torch, against uv installing the same packages with their bytecode.

Both take the packages from uv's own cache, which `make bench` has filled.
"""

import itertools
import os
import sys
from statistics import median

from uv import find_uv_bin

from tests.benchmarks.timing import TOOL, Figure, in_turn, wall_time
from tests.helpers import pythons
from tests.helpers.files import Upstream
from tests.helpers.lab import Lab

ROUNDS = 5
COLD_ROUNDS = 2
IMPORTS = 4  # in each round


def figures(folder):
    lab = a_lab(folder)
    # Nothing is deleted between rounds, since ext4 is slow to make files where it has just deleted some.
    places = (folder / f"try{number}" for number in itertools.count())

    def ours(**variables):
        clone = lab.clone(next(places)).root
        return clone, timed([TOOL, "sync"], cwd=clone, env=os.environ | variables)

    def theirs():
        (place := next(places)).mkdir()
        wall_time([find_uv_bin(), "venv", "--no-project", "--python", sys.executable], cwd=place)()
        install = ["pip", "install", "--python", ".venv/bin/python", "--compile-bytecode", "--no-deps"]
        return place, timed([find_uv_bin(), *install, "-r", folder / "requirements.txt"], cwd=place)

    warm, cold, imports = [], [], []
    for turn in range(ROUNDS):
        (clone, our_time), (by_hand, their_time) = in_turn(turn, ours, theirs)
        warm.append((our_time, their_time))
        # With -B each import is a first one: it finds only what the install has compiled.
        first = [wall_time([".venv/bin/python", "-B", "-c", "import torch"], cwd=each) for each in (clone, by_hand)]
        imports += [in_turn(turn + again, *first) for again in range(IMPORTS)]
        if turn < COLD_ROUNDS:
            cold.append((ours(VENDORBOX_CACHE_DIR=str(next(places)))[1], their_time))

    for what, pairs, goal in (("", warm, 0.25), (", cold", cold, 1.2)):
        yield Figure.of(f"sync of a fresh clone with torch{what} / uv", [(a[0], b[0]) for a, b in pairs], goal)
        yield f"  the same in CPU time: {median(a[1] / b[1] for a, b in pairs):.2f}"
    yield Figure.of("the first import torch / in uv's environment", imports, 1)


def a_lab(folder):
    repo = Upstream(folder / "net", {f"m{number}.py": "" for number in range(50)})
    lab = Lab(folder / "lab")
    project = f'[project]\ntorch = "=={pythons.torch_version()}"\nrequires = ["torchvision"]\n'
    lab.write({"vendorbox.toml": f'{project}[boxes.net]\ngit = "{repo.url}"\n'})
    lab("sync")
    lab.commit()
    lab("export", "--format", "requirements.txt", "-o", folder / "requirements.txt")
    return lab


def timed(command, **options):
    """The seconds that a command takes on the clock, and on the CPUs."""
    os.sync()  # or it would pay for writing what the last one has left in memory
    before = os.times()
    wall = wall_time(command, **options)()
    after = os.times()
    return wall, after.children_user + after.children_system - before.children_user - before.children_system
