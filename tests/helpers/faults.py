"""Runs one command many times from the same start, with a fault planted by faults.c at a chosen point."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

from tests.helpers.files import git
from tests.helpers.lab import TOOL


def build_shim(folder):
    library = folder / "faults.so"
    source = Path(__file__).with_name("faults.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    return library


class Replay:
    """A project and its cache on the point of a command, to go back to before each fault."""

    def __init__(self, lab, arguments, shim):
        self.lab = lab
        self._arguments = arguments
        self._shim = shim
        self._folders = [lab.root, lab.root.parent / "cache"]
        for folder in self._folders:
            folder.mkdir(exist_ok=True)
            shutil.copytree(folder, f"{folder}.before", symlinks=True)

    def run(self, fault, point):
        """Gives how the command ended, and how many changes it had made."""
        for folder in self._folders:
            shutil.rmtree(folder)
            shutil.copytree(f"{folder}.before", folder, symlinks=True)
        counter = self.lab.root.parent / "counter"
        counter.write_bytes(bytes(8))
        env = os.environ | {
            "LD_PRELOAD": str(self._shim),
            "FAULT": fault,
            "FAULT_AT": str(point),
            "FAULT_COUNTER": str(counter),
        }
        done = subprocess.run(
            [*TOOL, *self._arguments], cwd=self.lab.root, env=env, capture_output=True, start_new_session=True
        )
        return done, struct.unpack("l", counter.read_bytes())[0]


def contents_after_sync(lab):
    """All that a user could tell of the project."""
    lab("sync")
    status = lab.json("status")
    assert status["synced"]
    assert not [*lab.root.glob("**/.git/**/*.lock"), *lab.root.glob(".git/vendorbox-discarded/*")]
    snapshot = lab.snapshot()
    found = {
        "/".join(parts): data
        for parts, data in snapshot["files"].items()
        if parts[0] != ".venv" and ".git" not in parts[:-1]  # git is asked below about a clone's own store
    }
    state = lab.root / ".vendorbox"
    for path in (each for kind in ("overlays", "sources") for each in state.glob(f"{kind}/[!.]*/**/*")):
        found[str(path.relative_to(lab.root))] = path.read_bytes() if path.is_file() else None
    for link in (*lab.root.glob("external/*/.git"), *lab.root.glob("third_party/*/.git")):
        found[f"git in {link.parent.name}"] = git(link.parent, "status", "--porcelain=v2", "--branch", "--show-stash")
    found["discarded"] = sorted(each.name for each in state.glob("discarded/**/*") if each.is_file())
    found["boxes"] = {box["name"]: (box["state"], box["editing"]) for box in status["boxes"]}
    if "index" in snapshot:
        found["stores"] = snapshot["stores"]
        found["index"] = snapshot["index"]
        found["config"] = sorted(snapshot["config"].splitlines())
    return {name: data for name, data in found.items() if "__pycache__" not in name}


def differences(found, expected):
    return sorted(name for name in {*found, *expected} if found.get(name, "absent") != expected.get(name, "absent"))
