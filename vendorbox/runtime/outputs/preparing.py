"""Readies a box's outputs folder for `run --box`."""

from __future__ import annotations

import os

from vendorbox.runtime import edits, layout, trees
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.outputs import data, place
from vendorbox.runtime.outputs.box_copy import BoxCopy
from vendorbox.runtime.outputs.contents import Contents

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from vendorbox.runtime.boxes import Box

_ELSEWHERE = f"name another folder with project.outputs in {layout.MANIFEST}, or with {place.FOLDER_VARIABLE}"


def prepare_outputs(root: str, in_manifest: str | None, box: Box, tell: Callable[[str], None]) -> str | None:
    """Brings the copy of a box in its outputs folder up to date, and gives that folder.

    It is None in a project that cannot be written, where a script can only run in the box itself.
    """
    variable = place.unset_variable(place.as_written(in_manifest))
    if variable:
        message = f"the folder for outputs is {place.as_written(in_manifest)}, and {variable} is not set"
        raise BoxError(message, hint=f"set it, or {_ELSEWHERE}")
    folder = place.outputs_folder(root, in_manifest, box.name)
    _require_apart(folder, root, box)
    try:
        is_new = _claim(folder, box)
        _refresh(folder, root, box, tell)
    except OSError as error:
        import errno

        if error.errno in (errno.EACCES, errno.EROFS) and not os.access(box.folder, os.W_OK):
            tell(f"warning: {folder} cannot be written, so the box can save nothing; {_ELSEWHERE}")
            return None
        raise BoxError(
            f"box `{box.name}` cannot be given its outputs folder, {folder}: {error}",
            hint=f"mend that, or {_ELSEWHERE}",
        ) from error
    if os.access(root, os.W_OK):
        place.link_from_snapshot(root, place.usual_folder(root, in_manifest, box.name), folder)
    if is_new and os.isatty(2):
        tell(f"What box `{box.name}` writes goes to {folder}")
    for sentence in data.missing_data(root, box.name, box.data):
        tell(f"warning: {sentence}")
    return folder


def _require_apart(folder: str, root: str, box: Box) -> None:
    holds_box = any(layout.is_inside(each, folder) for each in (root, box.checkout, box.folder))
    if holds_box or (layout.is_inside(folder, box.checkout) and box.kind != "path"):
        raise BoxError(f"the outputs of box `{box.name}` would go to {folder}, where its code is", hint=_ELSEWHERE)


def _claim(folder: str, box: Box) -> bool:
    """Makes an outputs folder, or takes one of the lab's in which nothing would have to move. True the first time."""
    if place.is_outputs_folder(folder):
        return False
    if os.path.isdir(folder):
        names = (name for name in Contents(box, folder, {}, ()).files if os.path.lexists(os.path.join(folder, name)))
        clashes = [name for name in names if not _are_alike(os.path.join(folder, name), os.path.join(box.folder, name))]
        if clashes and not place.is_outputs_folder(folder):  # or another job has just begun there
            raise BoxError(
                f"{folder} holds files of yours under names that box `{box.name}` has too: {_first_few(clashes)}",
                hint=f"move them, or {_ELSEWHERE}",
            )
    place.make_parent(folder)
    os.makedirs(os.path.join(folder, layout.COPY_RECORDS), exist_ok=True)
    return True


def _are_alike(one: str, other: str) -> bool:
    return os.path.isfile(one) and edits.content_hash(one) == edits.content_hash(os.path.realpath(other))


def _refresh(folder: str, root: str, box: Box, tell: Callable[[str], None]) -> None:
    records = os.path.join(folder, layout.COPY_RECORDS)
    lock = data.open_lock(os.path.join(records, "copy.lock"))
    try:
        data.take_lock(lock, alone=True, wait=True)
        _hide_from_git(folder)
        places = data.data_places(root, box.data)
        if places:
            links = {os.path.join(folder, name): each for name, each in places.items()}
            os.set_inheritable(data.claim_links(box.name, links, records), True)  # the job takes it over
        copy = BoxCopy(folder)
        if box.folder not in (box.checkout, copy.source):
            _take_from_overlay(box.folder, folder, edits.Inventory.read(box.folder), "")
        copy.update(Contents(box, folder, places, set(copy.links)), box.folder)
    finally:
        os.close(lock)
    for name, kept in copy.set_aside.items():
        editing = (
            f". Change a box's code with `vendorbox edit {box.name}`" if name.endswith(trees.CODE_SUFFIXES) else ""
        )
        tell(f"warning: {name} now follows box `{box.name}`; what was there is kept as {folder}/{kept}{editing}")
    if copy.left_behind:
        tell(f"warning: these have left box `{box.name}`, and stay in {folder}: {_first_few(copy.left_behind)}")
    if copy.newly_linked:
        tell(
            f"warning: these are too large to copy from {box.checkout}, so what a run writes into them goes there: "
            f"{_first_few(copy.newly_linked)}. Move data out of the box, and name it in boxes.{box.name}.data"
        )


def _hide_from_git(folder: str) -> None:
    ignore = os.path.join(folder, layout.GIT_IGNORE)
    text = layout.text_of(ignore)
    if "*" not in text.split():
        with open(ignore, "a") as file:
            file.write(f"\n{place.IGNORE_ALL}" if text else place.IGNORE_ALL)


def _take_from_overlay(overlay: str, folder: str, inventory: edits.Inventory, prefix: str) -> None:
    """Moves what runs have written in an overlay to the outputs. A link stays, for whoever still looks there."""
    if not inventory.files or inventory.on_the_way:
        return
    for entry in os.listdir(os.path.join(overlay, prefix)):
        name = prefix + entry
        path = os.path.join(overlay, name)
        moved = os.path.join(folder, name)
        if entry in trees.LEFT_OUT or name in inventory.files or os.path.islink(path) or os.path.islink(moved):
            continue
        is_boxes = name in inventory.sources or any(each.startswith(name + "/") for each in inventory.files)
        if os.path.isdir(path) and (is_boxes or os.path.isdir(moved)):
            _take_from_overlay(overlay, folder, inventory, name + "/")
        elif not (os.path.lexists(moved) or name.endswith(trees.CODE_SUFFIXES)):  # code is an edit, for `patch`
            try:
                os.makedirs(os.path.dirname(moved), exist_ok=True)
                os.rename(path, moved)
            except OSError:
                continue  # as between file systems. It is then copied with the box
            os.symlink(os.path.relpath(moved, os.path.dirname(path)), path)


def _first_few(names: Sequence[str]) -> str:
    return ", ".join(sorted(names)[:5]) + (f" and {len(names) - 5} more" if len(names) > 5 else "")
