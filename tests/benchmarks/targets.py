"""Choosing torch, and locking for four machines from the real package index, with uv's cache warm."""

import os
import sys

from uv import find_uv_bin

from tests.benchmarks.timing import TOOL, compare, wall_time
from tests.helpers.lab import Lab

REQUIRES = ["torchvision", "timm", "scipy", "matplotlib", "tensorboard"]
TARGETS = {
    "desk": ("", "x86_64-manylinux_2_28"),
    "cluster": ('gpus = ["A100", "V100"]\ndriver = "535.104.05"', "x86_64-manylinux_2_28"),
    "laptop": ('platform = "macos-arm64"', "aarch64-apple-darwin"),
    "pc": ('platform = "windows-x86_64"', "x86_64-pc-windows-msvc"),
}


def figures(folder):
    lab = Lab(folder / "lab")
    solve = [TOOL, "solve", "--gpu=A100", "--gpu=V100", "--driver=535.104.05", "--with=torchvision"]
    sides = wall_time(solve, cwd=lab.root), wall_time([sys.executable, "-c", "pass"], cwd=lab.root)
    yield compare("solve / a bare Python start", *sides, 10, rounds=30)

    tables = "".join(f"[targets.{name}]\n{keys}\n" for name, (keys, _) in TARGETS.items())
    lab.write({"vendorbox.toml": f'[project]\ntorch-index = "pypi"\nrequires = {REQUIRES}\n{tables}'})
    lab("lock")
    lab.write({"wanted.txt": "\n".join([f"torch=={lab.locked_versions['torch']}", *REQUIRES])})
    compile_for = [find_uv_bin(), "pip", "compile", "wanted.txt", "--generate-hashes", "--python-platform"]
    by_hand = wall_time(*([*compile_for, platform] for _, platform in TARGETS.values()), cwd=lab.root)

    def from_nothing():
        (lab.root / "vendorbox.lock").unlink()
        return wall_time([TOOL, "lock"], cwd=lab.root)()

    yield compare("lock four targets / four runs of uv pip compile", from_nothing, by_hand, 1.3, rounds=7)
    os.environ["UV_OFFLINE"] = "1"
    yield compare("the same, with no index to wait for", from_nothing, by_hand, 1.3, rounds=15)
