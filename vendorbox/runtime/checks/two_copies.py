"""A program that loads modules of a private package and of the environment's copy, and says how each fared."""

from __future__ import annotations

import importlib
import json
import os
import sys
import warnings

from vendorbox.runtime.boxes import Box
from vendorbox.runtime.sandbox import router
from vendorbox.runtime.sandbox.importlib_bootstrap import hooks
from vendorbox.runtime.state import Lab, set_current_lab

PRIVATE = "private"  # a module in the folder, as a box gets it
SHARED = "shared"  # the environment's
ALONE = "alone"  # a module in the folder, as it would be in an environment of its own

_BOX = "on-trial"


def main(plan_file: str, report_file: str) -> None:
    """Takes the plan's steps in the working directory, which is a temporary one.

    The report gets a line as each step begins and another as it ends, so that it shows where a crash came.
    """
    with open(plan_file) as file:
        folder, steps = json.load(file)
    warnings.simplefilter("ignore")
    if steps[0][0] == ALONE:
        sys.path.insert(0, folder)
    else:
        lab = Lab(os.getcwd())
        os.mkdir(_BOX)
        box = lab.boxes[_BOX] = Box(_BOX, _BOX, {"kind": "path", "source": _BOX, "roots": []})
        box.private_folder = folder
        box.private_versions = ""  # the folder has no record yet
        set_current_lab(lab)
    with open(report_file, "w", buffering=1) as report:
        for side, module in steps:
            print(json.dumps([side, module, "the process ends", []]), file=report)
            before = _mapped_files()
            error = _load(side, module)
            print(json.dumps([side, module, error, sorted(_mapped_files() - before)]), file=report)
    os._exit(0)  # a library's threads may never end


def _load(side: str, module: str) -> str | None:
    try:
        if side == PRIVATE:
            hooks.import_module(router.enter(_BOX), module)
        else:
            importlib.import_module(module)
    except BaseException as error:  # Rust's panics are no `Exception`
        return f"{type(error).__name__}: {error}".splitlines()[0]
    return None


def _mapped_files() -> set[str]:
    with open("/proc/self/maps", errors="surrogateescape") as maps:
        return {line[line.index("/") :].rstrip("\n") for line in maps if ".so" in line and "/" in line}
