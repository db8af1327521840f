"""`inspect` against `ast.parse`, on real files of torch's that are copied until there are enough."""

import itertools
import shutil
import sys

from tests.benchmarks.timing import TOOL, compare, wall_time
from tests.helpers import pythons

PARSE = "import ast, pathlib\nfor path in pathlib.Path().rglob('*.py'): ast.parse(path.read_bytes())"
LARGEST = 30_000  # bytes; research code has few files that are longer


def repo_of(folder, count):
    site = next(pythons.torch_python().parents[1].glob("lib/*/site-packages"))
    files = [path for name in ("torchvision", "torch") for path in sorted((site / name).rglob("*.py"))]
    usable = [path for path in files if path.stat().st_size < LARGEST and "py312" not in path.name]
    for number, path in zip(range(count), itertools.cycle(usable)):
        copy = folder / f"part{number // len(usable)}" / path.relative_to(site)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, copy)
    (folder / "requirements.txt").write_text("torch==1.0.0")  # so that every silent change is looked for
    return folder


def figures(folder):
    small, large = repo_of(folder / "small", 2000), repo_of(folder / "large", 20_000)
    inspect = [TOOL, "inspect", ".", "--json"]
    parse = wall_time([sys.executable, "-Wignore", "-c", PARSE], cwd=small)
    yield compare("inspect 2,000 files / ast.parse", wall_time(inspect, cwd=small), parse, 1.5, rounds=5)
    ten_small = wall_time(*[inspect] * 10, cwd=small)
    yield compare("inspect 20,000 files / ten times 2,000", wall_time(inspect, cwd=large), ten_small, 1.1, rounds=1)
