"""The boxes of a standalone release. It has no manifest and no sync: the export has put all in place."""

from __future__ import annotations

import os
import sys

from vendorbox.runtime import launch, layout, state
from vendorbox.runtime.abi import abi_of, difference
from vendorbox.runtime.boxes import Box
from vendorbox.runtime.errors import BoxError, VendorboxError, nearest
from vendorbox.runtime.stored_json import read_json

FOLDER = "_vendorbox"
RECORD = os.path.join(FOLDER, "boxes.json")


class ReleasedLab(state.Lab):
    """The boxes of a release, from the record that the export wrote."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.state_folder = os.path.join(root, layout.DEFAULT_STATE_FOLDER)
        self.environment = layout.environment_name(self.state_folder, sys.prefix)
        self.boxes = {}
        self.unready = {}
        self.lock_fingerprint = None
        self.lock_sha256 = None
        release = read_json(os.path.join(root, RECORD))
        if release is None:
            raise BoxError(f"{os.path.join(root, RECORD)} is missing or damaged", hint="get this release again")
        self.libraries = [os.path.join(root, folder) for folder in release["libraries"]]
        self.downloads = (release["downloads"], root)
        for name, record in release["boxes"].items():
            if record.get("absent"):
                self.unready[name] = BoxError(f"box `{name}` {record['absent']}", hint=f"see {root}/THIRD_PARTY.md")
            elif record.get("abi") and record["abi"] != abi_of():
                self.unready[name] = BoxError(
                    f"the extensions of box `{name}` were built for {difference(record['abi'], abi_of())}",
                    hint="install requirements.txt into a new environment, with the Python that it names",
                )
            else:
                box = self.boxes[name] = Box(name, os.path.join(root, record["folder"]), record)
                box.private_folder = record["private-folder"] and os.path.join(root, record["private-folder"])
                box.files = {label: os.path.join(root, path) for label, path in record["files"].items()}

    def box(self, name: str, *, any_environment: bool = False) -> Box:
        if name in self.unready:
            raise BoxError(self.unready[name].message, hint=self.unready[name].hint)
        if name not in self.boxes:
            hint = nearest(str(name), list(self.boxes), f"its boxes are {', '.join(self.boxes)}")
            raise BoxError(f"there is no box `{name}` in {self.root}", hint=hint)
        for folder in filter(None, [*self.boxes[name].root_folders(), self.boxes[name].private_folder]):
            if not os.path.isdir(folder):
                raise BoxError(f"box `{name}` is missing from {folder}", hint="get this release again")
        return self.boxes[name]


def start() -> None:
    """Makes the release that holds this file the project of the process, wherever Python was started."""
    root = os.path.realpath(layout.RUNTIME)
    for _ in (FOLDER, "runtime", "vendorbox", "runtime"):
        root = os.path.dirname(root)
    state.set_current_lab(ReleasedLab(root))


def run_in_box(arguments: list[str]) -> None:
    """Runs a command as a box's own: what `vendorbox run --box` does in a project."""
    lab = state.current_lab()
    try:
        if len(arguments) < 2:
            raise VendorboxError("give a box and a command", hint="write `python vendorbox.py BOX train.py`")
        box = lab.box(arguments[0])
        here = os.getcwd()
        changes = launch.variables(sys.executable, with_shim=True)
        changes.update(launch.box_variables(lab.root, box.name, {"PYTHONPATH": str(changes["PYTHONPATH"])}))
        os.chdir(box.folder)
        command = [_script(word, here) for word in arguments[1:]]
        launch.replace_process(launch.with_interpreter(command, sys.executable), {**changes, "PWD": box.folder})
    except VendorboxError as error:
        sys.exit(f"error: {error.message}\n\nhint: {error.hint}")


def _script(word: str, started_in: str) -> str:
    """The word of a command, or the full path of a script that the box lacks and the user's folder has."""
    outside = os.path.join(started_in, word)
    return outside if word.endswith(".py") and not os.path.isfile(word) and os.path.isfile(outside) else word
