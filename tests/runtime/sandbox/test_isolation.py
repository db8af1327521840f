"""Runs cases/*.toml, each in a fresh process and project. The expected values are model-labelled.

A case has `files` (path to text) and `stubs` (files that hold only `WHO = "@WHO@"`). A path starts with its
owner: the box `alpha` or `beta`, `each` of them, the lab as `host`, `all` three, or `site` for an installed
library. `@WHO@` becomes the owner's name. `main` is the lab's script, and starts with casekit's names.
`roots` are those of both boxes, and `manifest` adds keys to a box's table. `slow` leaves a case to `make test-all`.
"""

import json
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.helpers import pythons
from vendorbox.runtime.layout import SHIM

HERE = Path(__file__).parent
CASES = [case for file in sorted(HERE.glob("cases/*.toml")) for case in tomllib.loads(file.read_text())["case"]]
# These lean most on Python's inner workings. `make test` runs them on 3.14, too.
TELLING = {
    case["id"]
    for name in ("new_pythons", "processes", "machinery")
    for case in tomllib.loads((HERE / f"cases/{name}.toml").read_text())["case"]
    if "py315" not in case.get("needs", ())
}
OWNERS = {"each": ["alpha", "beta"], "all": ["alpha", "beta", "host"]}
# What a case `needs`: the first Python that has it, and the first that lacks it again.
VERSIONS = {"py39": (9, 99), "py314": (14, 99), "py315": (15, 99), "imp": (0, 12)}

# docs/reference/sandbox.md gives this limit.
LIMITS = {
    "dunder-names": "a contested module's __name__ is its unique name",
}


def marks(case):
    if case.get("slow"):
        yield pytest.mark.slow
    if case["id"] in LIMITS:
        yield pytest.mark.xfail(reason=LIMITS[case["id"]], strict=True)


def cases(*, with_torch):
    return [
        pytest.param(case, id=case["id"], marks=list(marks(case)))
        for case in CASES
        if ("torch" in case.get("needs", ())) == with_torch
    ]


def run_case(case, python, folder):
    project = folder / "project"
    homes = {"host": project, "site": folder / case.get("site", "env/site-packages")}
    homes |= {box: project / "external" / box for box in OWNERS["each"]}
    for home in homes.values():
        home.mkdir(parents=True, exist_ok=True)
    for name, text in {**dict.fromkeys(case.get("stubs", ()), 'WHO = "@WHO@"\n'), **case.get("files", {})}.items():
        owners, _, path = name.partition("/")
        for owner in OWNERS.get(owners, [owners]):
            file = homes[owner] / path.replace("@WHO@", owner)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text.replace("@WHO@", owner))
    roots, more = case.get("roots", ["."]), case.get("manifest", {})
    tables = [
        f'[boxes.{box}]\npath = "external/{box}"\nroots = {json.dumps(roots)}\n{more.get(box, "")}\n'
        for box in OWNERS["each"]
    ]
    (project / "vendorbox.toml").write_text("".join(tables))
    shutil.copy(HERE / "casekit.py", homes["site"])
    start = "from casekit import *" + ("" if "\nimport vendorbox\n" in "\n" + case["main"] else "; import vendorbox")
    (project / "run_case.py").write_text(f"{start}\n{case['main']}\nprint('<the end>')\n")
    variables = {
        "PYTHONPATH": os.pathsep.join([str(homes["site"]), SHIM]),
        "CASE_PROJECT": str(project),
        "CASE_ROOTS": os.pathsep.join(roots),
        "CUDA_VISIBLE_DEVICES": "",
    }
    done = subprocess.run(
        [python, project / "run_case.py"],
        cwd=project,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert "<the end>" in done.stdout


def lacked_by(python):
    is_current = python == sys.executable
    minor = sys.version_info.minor if is_current else int(python.parents[1].name.partition(".")[2])
    lacked = {need for need, (first, end) in VERSIONS.items() if not first <= minor < end}
    return lacked if is_current else {*lacked, "pickle-libraries"}


@pytest.mark.parametrize("case", cases(with_torch=False))
def test_case(case, runtime_python, tmp_path):
    if lacking := lacked_by(runtime_python).intersection(case.get("needs", ())):
        pytest.skip(f"this interpreter lacks {lacking}")
    if "gcc" in case.get("needs", ()) and not shutil.which("gcc"):
        pythons.missing("there is no gcc")
    run_case(case, runtime_python, tmp_path)


@pytest.mark.parametrize("runtime_python", ["3.14"], indirect=True)
@pytest.mark.parametrize("case", [each for each in cases(with_torch=False) if each.id in TELLING])
def test_telling_case(case, runtime_python, tmp_path):
    test_case(case, runtime_python, tmp_path)


@pytest.mark.torch
@pytest.mark.parametrize("case", cases(with_torch=True))
def test_case_with_torch(case, tmp_path):
    python = pythons.torch_python()
    if "torch.jit.script" in case["main"] and not pythons.has_torchscript():
        pytest.skip("this torch has no TorchScript")
    run_case(case, python, tmp_path)
