"""Puts the runtime into a standalone release, where each of its scripts finds it with nothing installed."""

import os
from collections.abc import Sequence
from pathlib import Path
from string import Template

import importlib_metadata

from vendorbox.environment.runtime_copy import copy_runtime
from vendorbox.errors import VendorboxError
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import standalone
from vendorbox.survey.modules import read_module
from vendorbox.survey.repo_files import list_repo_files

TEMPLATES = Path(__file__).with_name("templates")

_FORWARDER = "vendorbox.py"
_START = "\nfrom vendorbox.runtime import standalone\n\nstandalone.start()\n"


def add_runtime(top: Path, boxes: Sequence[Path]) -> None:
    """Copies the runtime into a release, and writes a vendorbox.py that leads to it beside the lab's scripts."""
    folders = _script_folders(top, boxes)
    for folder in folders:
        if os.path.lexists(top / folder / _FORWARDER):
            raise VendorboxError(f"{folder / _FORWARDER} would hide vendorbox itself", hint="give it another name")
    runtime = StateEntry.RUNTIME.path_in(top / standalone.FOLDER)
    copy_runtime(runtime.parent)
    with (runtime / "vendorbox" / "__init__.py").open("a", encoding="utf-8") as package:
        package.write(_START)
    if licence := importlib_metadata.distribution("vendorbox").read_text("licenses/LICENSE"):
        (runtime / "LICENSE").write_text(licence, "utf-8")
    template = Template((TEMPLATES / "vendorbox.template").read_text("utf-8"))
    for folder in folders:
        steps = ", ".join(f'"{step}"' for step in Path(os.path.relpath(runtime, top / folder)).parts)
        (top / folder / _FORWARDER).write_text(template.substitute(runtime=steps), "utf-8")


def _script_folders(top: Path, boxes: Sequence[Path]) -> set[Path]:
    """The folders that may be all that Python has of the release on its path when vendorbox is imported."""
    tree = list_repo_files(top)
    apart = [*boxes, Path(standalone.FOLDER)]
    own = [path for path in map(Path, tree.python) if not any(map(path.is_relative_to, apart))]
    names = {"vendorbox", *(part for path in own for part in path.with_suffix("").parts)}
    notebooks = [path.relative_to(top) for path in top.rglob("*.ipynb")]
    folders = {Path(), *(path.parent for path in notebooks if not any(map(path.is_relative_to, apart)))}
    for path in own:
        module = read_module(tree, path.as_posix())
        if module and any(use.module.partition(".")[0] in names for use in module.uses):
            folders.add(next(each for each in path.parents if not each.parts or each / "__init__.py" not in own))
            if module.is_script or "__main__" in module.source.text:
                folders.add(path.parent)
    return folders
