"""Where a box's outputs go."""

from __future__ import annotations

import os

from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json

FOLDER_VARIABLE = "VENDORBOX_OUTPUTS"
IGNORE_ALL = "# Written by vendorbox: what boxes write is not for git.\n*\n"


def path_from(root: str, written: str) -> str:
    """A path as the manifest has it, with `~` and variables filled in. A variable that is empty or not set stays."""
    if unset_variable(written):
        return os.path.join(root, written)
    return os.path.normpath(os.path.join(root, os.path.expanduser(os.path.expandvars(written))))


def unset_variable(written: str) -> str | None:
    """The first variable in a path that has no value here."""
    for rest in written.split("$")[1:]:
        name = "".join(each if each.isalnum() or each == "_" else " " for each in rest.lstrip("{")).partition(" ")[0]
        if name and not os.environ.get(name):
            return name
    return None


def as_written(in_manifest: str | None) -> str:
    """The folder for all boxes' outputs, as the user has named it."""
    return os.environ.get(FOLDER_VARIABLE) or in_manifest or layout.DEFAULT_OUTPUTS


def outputs_folder(root: str, in_manifest: str | None, box: str) -> str:
    """The real path of a box's outputs folder, which may not exist yet.

    A snapshot's lies beside that of its original, so that it outlives the snapshot, under a name of its own.
    """
    usual = usual_folder(root, in_manifest, box)
    frozen = read_json(os.path.join(layout.state_folder(root), layout.FROZEN))
    if frozen is None:
        return os.path.realpath(usual)
    parent = os.path.dirname(usual)
    if layout.is_inside(parent, root):
        if os.path.isdir(usual):
            return os.path.realpath(usual)
        if not os.access(frozen["original"], os.W_OK):
            return usual
        parent = os.path.dirname(usual_folder(frozen["original"], in_manifest, box))
    return os.path.join(parent, f"{box}@{frozen.get('label') or layout.state_name(root)}")


def usual_folder(root: str, in_manifest: str | None, box: str) -> str:
    """Where a user looks for a box's outputs. In a snapshot that may be a link to them."""
    return os.path.join(os.path.realpath(path_from(root, as_written(in_manifest))), box)


def is_outputs_folder(folder: str) -> bool:
    """Whether `run --box` has worked in a folder."""
    return os.path.isdir(os.path.join(folder, layout.COPY_RECORDS))


def make_parent(folder: str) -> None:
    """Makes the folder above a box's outputs. One that the lab has already is left as it is."""
    parent = os.path.dirname(folder)
    if not os.path.isdir(parent):
        os.makedirs(parent, exist_ok=True)
        with open(os.path.join(parent, layout.GIT_IGNORE), "w") as file:  # for a script that writes to ../logs
            file.write(IGNORE_ALL)


def link_from_snapshot(root: str, usual: str, folder: str) -> None:
    """Lets a snapshot show its outputs where any project has them."""
    if layout.is_inside(usual, root) and os.path.realpath(usual) != folder:
        make_parent(usual)
        try:
            if os.path.islink(usual):  # its target has gone
                os.unlink(usual)
            os.symlink(folder, usual)
        except (FileExistsError, FileNotFoundError):
            pass  # another job was quicker
