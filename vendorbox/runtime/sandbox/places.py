"""Whose a file is: a box's, the lab's, or an installed library's."""

from __future__ import annotations

import os
import sys

from vendorbox.runtime import layout
from vendorbox.runtime.boxes import Box
from vendorbox.runtime.state import current_lab

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec

LAB = "lab"
LIBRARY = "library"

_INSTALL_FOLDERS = ("site-packages", "dist-packages")
_owners: dict[str, Box | str] = {}


def is_plainly_installed(file: object) -> bool:
    """Whether a file's path alone shows that it is a library's.

    This spares the file system thousands of questions about torch's modules.
    """
    return isinstance(file, str) and any(folder + os.sep in file for folder in _INSTALL_FOLDERS)


def owner_of_file(path: str) -> Box | str:
    """The box that a file belongs to, or else LAB or LIBRARY."""
    return owner_of_folder(os.path.dirname(path))


def owner_of_folder(folder: str) -> Box | str:
    """The box that a folder belongs to, or else LAB or LIBRARY."""
    if not os.path.isabs(folder):
        folder = os.path.abspath(folder)
    owner = _owners.get(folder)
    if owner is None:
        owner = _owners[folder] = _nearest_owner(os.path.realpath(folder))
    return owner


def _nearest_owner(folder: str) -> Box | str:
    """The owner of the nearest known folder at or above this one.

    They nest: an environment or a box in the project, a project in a library's folder.
    """
    owners = _owned_folders()
    below = None
    while folder != below:
        if folder in owners:
            return owners[folder]
        if os.path.basename(folder) in _INSTALL_FOLDERS:
            break
        below = folder
        folder = os.path.dirname(folder)
    return LIBRARY


_known_owned_folders: dict[int, dict[str, Box | str]] = {}
_script_folder: list[str] = []


def script_folder(inherited: str | None = None) -> str | None:
    """The main script's folder, which is the lab's even outside the project. A worker inherits its parent's."""
    main = sys.modules.get("__main__")
    file = getattr(main, "__file__", None) if getattr(main, "__spec__", None) is None else None
    if not _script_folder and (inherited or file):
        _script_folder.append(inherited or os.path.dirname(os.path.realpath(str(file))))
    return _script_folder[0] if _script_folder else None


def _owned_folders() -> dict[str, Box | str]:
    lab = current_lab()
    if len(lab.boxes) not in _known_owned_folders:  # boxes are only ever added
        owners: dict[str, Box | str] = {}
        if script_folder():
            owners[str(script_folder())] = LAB
        installed = [entry for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
        for folder in map(os.path.realpath, installed):
            if not layout.is_inside(folder, lab.root):
                owners.setdefault(folder, LIBRARY)
        for folder in (os.path.dirname(os.__file__), os.path.dirname(layout.RUNTIME), lab.state_folder, *lab.libraries):
            owners[os.path.realpath(folder)] = LIBRARY
        for box in lab.boxes.values():
            folders = [box.checkout, box.home, box.folder, os.path.realpath(box.private_folder or box.folder)]
            owners.update(dict.fromkeys(folders, box))
        owners[lab.root] = LAB
        _known_owned_folders[len(lab.boxes)] = owners
    return _known_owned_folders[len(lab.boxes)]


def is_installed(spec: ModuleSpec | None) -> bool:
    """Whether a module is a library's. One that has no file, such as a stub, counts as that."""
    if spec is None:
        return True
    if spec.has_location and spec.origin:
        return owner_of_file(spec.origin) is LIBRARY
    folders = list(spec.submodule_search_locations or ())
    return not folders or any(owner_of_folder(folder) is LIBRARY for folder in folders)


def is_in_box(spec: ModuleSpec | None, box: Box) -> bool:
    """Whether a module's file is one of the box's."""
    return spec is not None and spec.origin is not None and owner_of_file(spec.origin) is box


def installed_path() -> list[str]:
    """`sys.path` without the lab's folders."""
    return [entry for entry in sys.path if isinstance(entry, str) and owner_of_folder(entry) is LIBRARY]
