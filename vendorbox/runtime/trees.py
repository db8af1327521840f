"""Copies of a box's tree. Weights and data sets are linked, which keeps a copy quick and small."""

from __future__ import annotations

import os

from vendorbox.runtime import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

FOLDER = "folder"
FILE = "file"
SYMLINK = "symlink"
LINKED = "linked"
HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".tpp", ".ipp", ".tcc", ".def", ".pxd", ".pxi")
CODE_SUFFIXES = (".py", ".pyx", ".c", ".cc", ".cpp", ".cxx", ".cu", *HEADER_SUFFIXES)
_LARGE_FOLDER = 1000  # entries
_FEWEST_CLASSES = 10
LEFT_OUT = (".git", ".vendorbox", "__pycache__")


def walk(top: str, largest: int, prefix: str = "") -> Iterator[tuple[str, str]]:
    """Each entry's path from the top, and what a copy makes of it. Code is copied, however large."""
    with os.scandir(os.path.join(top, prefix)) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        name = prefix + entry.name
        if entry.name in LEFT_OUT:
            continue
        if entry.is_symlink():
            yield name, SYMLINK
        elif not os.access(entry.path, os.R_OK):
            yield name, LINKED
        elif entry.is_dir() and not is_data(entry.path):
            yield name, FOLDER
            yield from walk(top, largest, name + "/")
        elif entry.is_file() and (name.endswith(CODE_SUFFIXES) or entry.stat().st_size <= largest):
            yield name, FILE
        else:
            yield name, LINKED


def is_data(folder: str) -> bool:
    """Whether a copy should only link a folder.

    It is so for an environment, and for many entries with no code or settings among them, in the folder or in one for
    each class.
    """
    names = os.listdir(folder)
    if "pyvenv.cfg" in names:
        return True
    if has_code(names) or len(names) < _FEWEST_CLASSES:
        return False
    if len(names) > _LARGE_FOLDER:
        return True
    count = len(names)
    classes = 0
    for name in names:
        path = os.path.join(folder, name)
        if os.path.isdir(path) and os.access(path, os.R_OK):
            inside = os.listdir(path)
            if has_code(inside):
                return False
            count += len(inside)
            classes += 1
            if count > _LARGE_FOLDER and classes >= _FEWEST_CLASSES:
                return True
    return False


def has_code(names: list[str]) -> bool:
    """Whether any of the files is source code or settings."""
    return any(name.endswith((*CODE_SUFFIXES, ".yaml", ".yml")) for name in names)


def copy_tree(source: str, copy: str, largest: int, *, relative: bool = False) -> dict[str, str]:
    """Copies a tree, and gives what `walk` found in it.

    With `relative`, the links hold when both trees are moved together.
    """
    import shutil

    top = os.path.realpath(source)
    os.makedirs(copy)
    copy = os.path.realpath(copy)
    found = dict(walk(top, largest))
    for name, kind in found.items():
        path = os.path.join(top, name)
        copied = os.path.join(copy, name)
        if kind == FOLDER:
            os.mkdir(copied)
        elif kind == FILE:
            shutil.copy(path, copied)
        elif kind == SYMLINK and layout.is_inside(os.path.realpath(path), top):
            os.symlink(os.path.relpath(os.path.realpath(path), os.path.dirname(path)), copied)
        elif relative:
            os.symlink(os.path.relpath(path, os.path.dirname(copied)), copied)
        else:
            os.symlink(os.path.realpath(path), copied)
    return found
