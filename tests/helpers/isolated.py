"""A synced project with one isolated box, and the two environments that it needs."""

import json
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path

from uv import find_uv_bin

from tests.helpers.files import write_tree
from vendorbox.environment import runtime_copy
from vendorbox.runtime import layout
from vendorbox.runtime.state import table_checksum
from vendorbox.support.files import write_record


@dataclass(frozen=True)
class Environment:
    """It has the interpreter of `python`, and with `borrows` that one's packages too."""

    python: Path | str = sys.executable
    borrows: bool = False
    requires: tuple[str, ...] = ()


@dataclass(frozen=True)
class IsolatedProject:
    root: Path
    python: Path
    box_python: Path


def make_isolated_project(root, files, *, lab, box, name="old", others=(), **keys):
    """`files` are the project's, with the box's under NAME/. `others` names ordinary boxes; `keys` are the box's."""
    own = {"path": name, "isolation": "process", **keys}
    tables = {name: own, **{other: {"path": other} for other in others}}
    lines = (
        f"[boxes.{box}]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items())
        for box, table in tables.items()
    )
    write_tree(root, {**files, layout.MANIFEST: "\n".join(lines)})
    state = root / ".vendorbox"
    runtime_copy.copy_runtime(state)
    records = {
        box: {"roots": ["."], **table, "kind": "path", "source": box, "folder": box, "table": table_checksum(table)}
        for box, table in tomllib.loads((root / layout.MANIFEST).read_text())["boxes"].items()
    }
    records[name]["isolated"] = True
    manifest = layout.fingerprint(str(root / layout.MANIFEST))
    write_record(state / layout.STATE, {"lock": None, "manifest": manifest, "env": None, "boxes": records})
    lab_python = _make_environment(state / "envs" / "here", lab)
    return IsolatedProject(root, lab_python, _make_environment(state / "envs" / f"here+{name}", box))


def site_packages(python):
    return next(Path(python).parents[1].glob("lib/*/site-packages"))


def _make_environment(folder, wanted):
    uv, python = [find_uv_bin(), "--quiet"], folder / "bin" / "python"
    subprocess.run([*uv, "venv", "--no-project", "--python", wanted.python, folder], check=True)
    if wanted.requires:
        subprocess.run([*uv, "pip", "install", "--compile-bytecode", "--python", python, *wanted.requires], check=True)
    if wanted.borrows:
        code = "import sysconfig; print(sysconfig.get_path('purelib'))"
        (site_packages(python) / "borrowed.pth").write_bytes(subprocess.check_output([wanted.python, "-c", code]))
    runtime_copy.link_to_state(site_packages(python))
    return python
