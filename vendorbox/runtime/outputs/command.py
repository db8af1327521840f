"""Turns the paths in a command of `run --box` from the box's checkout to its copy."""

from __future__ import annotations

import os

from vendorbox.runtime import layout
from vendorbox.runtime.boxes import Box

_SCRIPTS = (".py", ".sh", ".bash")


def with_scripts_in_copy(command: list[str], box: Box) -> list[str]:
    """A script in the checkout would run with no patches, and what it writes beside itself would land there."""
    return [_in_copy(word, box) if word.endswith(_SCRIPTS) else word for word in command]


def folder_to_run_in(given: str, root: str, box: Box) -> str:
    """The folder of --cwd: from where the user stands, or else from the box's top."""
    in_box = os.path.join(box.folder, given)
    if not os.path.isdir(given) and os.path.isdir(in_box):
        return in_box
    return given if layout.is_inside(root, box.checkout) else _in_copy(given, box)


def _in_copy(path: str, box: Box) -> str:
    real = os.path.realpath(path)
    top = next((top for top in (box.folder, box.home, box.checkout) if layout.is_inside(real, top)), box.folder)
    moved = os.path.normpath(os.path.join(box.folder, os.path.relpath(real, top)))
    return moved if top != box.folder and os.path.exists(real) and os.path.exists(moved) else path
