"""`sync --from` with real torch and empty caches, against unpacking and installing by hand."""

import itertools
import os
import shutil
import sys
import time

from uv import find_uv_bin

from tests.benchmarks.timing import TOOL, compare, peak_megabytes, wall_time
from tests.helpers import pythons
from tests.helpers.files import Upstream
from tests.helpers.lab import Lab


def figures(folder):
    lab, file, places = Lab(folder / "lab"), folder / "lab.zip", (folder / str(each) for each in itertools.count())
    lab.append(f'[project]\ntorch = "{pythons.torch_version()}"')
    lab.append(f'[boxes.flow]\ngit = "{Upstream(folder / "flow", {"utils.py": ""}).url}"')
    lab("sync")
    lab.commit()
    written = peak_megabytes([TOOL, "bundle", file], lab.root)
    read = []

    def in_a_new_place(work):
        def measure():
            (place := next(places)).mkdir()
            caches = {"UV_CACHE_DIR": str(place / "uv"), "VENDORBOX_CACHE_DIR": str(place / "cache")}
            seconds = work(place, os.environ | caches)
            shutil.rmtree(place)
            return seconds

        return measure

    def ours(place, env):
        clone = lab.clone(place / "lab")
        started = time.perf_counter()
        read.append(peak_megabytes([TOOL, "sync", "--from", file], clone.root, env))
        return time.perf_counter() - started

    def by_hand(place, env):
        install = f"{find_uv_bin()} pip install --no-index --no-deps --compile-bytecode wheels/*/*.whl"
        commands = [
            [sys.executable, "-m", "zipfile", "-e", file, "."],
            [find_uv_bin(), "venv", "--python", sys.executable],
        ]
        return wall_time(*commands, ["sh", "-c", install], cwd=place, env=env)()

    yield compare(
        "sync --from / unpacking, and uv by hand", in_a_new_place(ours), in_a_new_place(by_hand), 1.3, rounds=2
    )
    size = f"{file.stat().st_size / 1e9:.1f} GB"
    yield f"memory for a bundle of {size}: {written:.0f} MB to write, {max(read):.0f} MB to sync from; goal 300 MB"
