"""The commands that stand in front of git and uv, against git and uv by hand."""

import os
import shutil
import sys
import time

from uv import find_uv_bin

from tests.benchmarks.timing import TOOL, Figure, compare, peak_megabytes, wall_time
from tests.helpers.files import Upstream, write_tree
from tests.helpers.index import Index
from tests.helpers.lab import Lab

BOXES = 10


def figures(folder):
    index = Index(folder / "index")
    os.environ.update(UV_DEFAULT_INDEX=index.url, UV_CACHE_DIR=str(folder / "uv-cache"))
    lab = a_lab(folder, BOXES)
    pyproject = '[project]\nname = "lab"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["torchvision"]'
    by_hand = write_tree(folder / "by-hand", {"pyproject.toml": pyproject})
    uv = [find_uv_bin(), "--project", by_hand]
    wall_time([*uv, "sync", "--python", sys.executable], cwd=by_hand)()

    def versus(what, ours, theirs, goal):
        return compare(what, wall_time(ours, cwd=lab.root), wall_time(*theirs, cwd=lab.root), goal, rounds=30)

    git_and_uv = [["git", "submodule", "update", "--init", "--recursive"], [*uv, "sync"]]
    nothing = ["python", "-c", "pass"]
    yield versus(f"sync with nothing to do, {BOXES} boxes / git and uv", [TOOL, "sync"], git_and_uv, 1)
    yield versus("run python -c pass / uv run", [TOOL, "run", *nothing], [[*uv, "run", *nothing]], 1.25)
    yield versus("--help / a bare Python start", [TOOL, "--help"], [[sys.executable, "-c", "pass"]], 6)
    yield fresh_clone(lab, by_hand, folder)
    yield from growth(lab, folder)
    index.stop()


def fresh_clone(lab, by_hand, folder):
    """By hand, git clones from this machine's disk, which stands for a warm cache."""
    lab.commit()

    def in_a_clone(*commands, files=()):
        def measure():
            shutil.rmtree(folder / "clone", ignore_errors=True)
            clone = lab.clone(folder / "clone").root
            for name in files:
                shutil.copy(by_hand / name, clone)
            return wall_time(*commands, cwd=clone)()

        return measure

    git = ["git", "-c", "protocol.file.allow=always", "submodule", "update", "--init", "--recursive"]
    uv = [find_uv_bin(), "sync", "--compile-bytecode", "--python", sys.executable]
    theirs = in_a_clone(git, uv, files=["pyproject.toml", "uv.lock"])
    return compare(
        f"sync of a fresh clone, {BOXES} boxes / git and uv", in_a_clone([TOOL, "sync"]), theirs, 1.2, rounds=9
    )


def growth(small, folder):
    """Linear growth is a ratio of 1 at most, against ten times the small project's figure."""
    large = a_lab(folder / "large", 10 * BOXES)
    large.commit()

    def cost(lab):
        shutil.rmtree(folder / "clone", ignore_errors=True)
        clone, started = lab.clone(folder / "clone").root, time.perf_counter()
        peak = peak_megabytes([TOOL, "sync"], clone)
        return time.perf_counter() - started, wall_time([TOOL, "status"], cwd=clone)(), peak

    rounds = [(cost(large), cost(small)) for _ in range(3)]
    for place, what in enumerate(["sync of a fresh clone", "status"]):
        yield Figure.of(f"{what}, 100 boxes / ten times 10", [(big[place], 10 * few[place]) for big, few in rounds], 1)
    yield "memory of that sync: {:.0f} MB at 100 boxes, {:.0f} MB at 10".format(*(each[2] for each in rounds[0]))


def a_lab(folder, boxes):
    repos = [Upstream(folder / f"box{n}", {f"m{i}.py": "" for i in range(50)}) for n in range(boxes)]
    lab = Lab(folder / "lab")
    lab.write({"vendorbox.toml": "".join(f'[boxes.{repo.folder.name}]\ngit = "{repo.url}"\n' for repo in repos)})
    lab("sync")
    return lab
