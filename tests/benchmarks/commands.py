"""The commands that stand in front of git and uv, against git and uv by hand."""

import os
import sys

from uv import find_uv_bin

from tests.benchmarks.timing import TOOL, compare, wall_time
from tests.support.files import Upstream, write_tree
from tests.support.index import Index
from tests.support.lab import Lab

BOXES = 10


def figures(folder):
    index = Index(folder / "index")
    os.environ.update(UV_DEFAULT_INDEX=index.url, UV_CACHE_DIR=str(folder / "uv-cache"))
    repos = [Upstream(folder / f"box{n}", {f"m{i}.py": "" for i in range(50)}) for n in range(BOXES)]
    lab = Lab(folder / "lab")
    lab.write({"vendorbox.toml": "".join(f'[boxes.{repo.folder.name}]\ngit = "{repo.url}"\n' for repo in repos)})
    lab("sync")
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
    index.stop()
