"""Differences between two trees: finding them, writing them as a patch, and carrying a patch to another commit."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.builds import Patch
from vendorbox.runtime import edits, trees
from vendorbox.runtime.overlays import LARGE_FILE
from vendorbox.sources.git.command import Git
from vendorbox.sources.overlay.patches import PatchError, apply_patch
from vendorbox.support.file_steps import CopiedFile
from vendorbox.support.files import decode
from vendorbox.support.moving import copy_whole, is_file_or_link, remove_if_empty
from vendorbox.support.undo import ChangedMeanwhile, Undo

FileState = tuple[str, bool] | None  # a file's hash, and whether it can be run

# Whatever the user's git configuration says.
_DIFF = "diff --no-index --no-prefix --binary --no-ext-diff --no-textconv --no-color --no-renames --unified=3"


def copy_of(tree: Path, scratch: Path) -> Path:
    """A new copy of a tree inside `scratch`, with its large files only linked."""
    copy = Path(tempfile.mkdtemp(dir=scratch), "tree")
    trees.copy_tree(str(tree), str(copy), LARGE_FILE)
    return copy


def state_of(path: Path) -> FileState:
    """All that a patch can change of a file. None if there is no file."""
    if not is_file_or_link(path):
        return None
    is_executable = not path.is_symlink() and bool(path.stat().st_mode & 0o100)
    return edits.content_hash(str(path)), is_executable


def apply_all(patches: Iterable[Patch], tree: Path, box: str) -> set[str]:
    """Applies the patches to a tree, and gives the names of the files that changed."""
    before = {name: state_of(tree / name) for name in edits.files_in(str(tree))}
    for patch in patches:
        apply_patch(patch, tree, box)
    return {name for name in {*before, *edits.files_in(str(tree))} if before.get(name) != state_of(tree / name)}


def diff(before: Path, after: Path, names: Iterable[str]) -> bytes:
    """The patch that makes these files of the tree `before` as they are in `after`."""
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as folder:
        scratch = Path(folder)
        for side in "ab":
            (scratch / side).mkdir()
        for name in names:
            for side, tree in (("a", before), ("b", after)):
                if state_of(tree / name):
                    (scratch / side / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(tree / name, scratch / side / name, follow_symlinks=False)
        # It exits with 1 for a difference. Its output goes to a file, to keep every byte.
        Git(scratch).ask("-c", "core.autocrlf=false", *_DIFF.split(), "--output=patch", "a", "b")
        return (scratch / "patch").read_bytes()


def transplant(
    names: Iterable[str],
    source: Path,
    tree: Path,
    parking: Path,
    undo: Undo,
    known: Mapping[str, FileState] | None = None,
) -> None:
    """Makes these files in `tree` as they are in `source`. It stops at one that is no longer as `known` has it."""
    for name in sorted(names, key=lambda name: state_of(source / name) is not None):
        path = tree / name
        if state_of(path) == state_of(source / name):
            continue
        if known and state_of(path) != known[name]:
            raise ChangedMeanwhile(path)
        if path.is_dir() and not path.is_symlink() and any(edits.files_in(str(path))):
            message = f"{path} holds files of yours, and the box has a file of that name"
            raise VendorboxError(message, hint="move them elsewhere")
        if os.path.lexists(path):
            undo.set_aside(path, parking)
        if state := state_of(source / name):
            undo.make_folder(path.parent)
            undo.record(CopiedFile(path, state[0]))
            copy_whole(source / name, path)
        else:
            for parent in Path(name).parents[:-1]:
                remove_if_empty(tree / parent)


def carry(patches: Sequence[Patch], old: Path, new: Path, box: str, scratch: Path) -> Iterator[tuple[Patch, bytes]]:
    """New texts, by a three-way merge, for the patches that fit `old` and no longer `new`. Both trees are used up."""
    for patch in patches:
        base = copy_of(old, scratch)
        before = copy_of(new, scratch)
        touched = apply_all([patch], old, box)
        try:
            apply_patch(patch, new, box)
        except PatchError as conflict:
            merged = all(_merge(name, base, old, new) for name in touched) and diff(before, new, touched)
            if not merged:
                raise conflict from None
            yield patch, re.split(r"(?m)^(?:diff |--- \S)", decode(patch.read()))[0].encode() + merged


def _merge(name: str, base: Path, patched: Path, new: Path) -> bool:
    """Merges what a patch did to one file into the tree `new`, and says whether that went with no conflict."""
    paths = [tree / name for tree in (new, base, patched)]
    if state_of(new / name) == state_of(base / name):
        transplant([name], patched, new, new.with_name("discarded"), Undo())
        return True
    return all(map(state_of, paths)) and Git(new).ask("merge-file", "--quiet", *paths) is not None
