"""Whether a box is at its pin when a process first uses it, and whether it has stayed there since.

A file that is older than the last sync is as the process would have found it, so only a newer one leads here.
"""

from __future__ import annotations

import os
import sys

from vendorbox.runtime import layout
from vendorbox.runtime.errors import BoxError, BoxMoved, VendorboxError
from vendorbox.runtime.pins.heads import has_only_committed_since, head_of, is_tracked, is_writing_files
from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    from vendorbox.runtime.boxes import Box
    from vendorbox.runtime.edits import Inventory

_RESTART = (
    "start the job, or the notebook's kernel, again. A job that runs from a `vendorbox snapshot` is safe from this"
)

_states: dict[tuple[str, int], dict[str, Any]] = {}  # by file and time


def heads_of(box: Box) -> dict[str, str]:
    """The commit of a git box and of each of its submodules, by path.

    One with no history is where `sync` has found it, and otherwise counts as at its pin.
    """
    heads = {path: head_of(os.path.join(box.checkout, path)) for path in box.commits}
    found = {} if all(heads.values()) else inventory_of_copy(box).commits
    return {path: heads[path] or found.get(path, pinned) for path, pinned in box.commits.items()}


def inventory_of_copy(box: Box) -> Inventory:
    """What `sync` has found in a git box with no history."""
    from vendorbox.runtime.edits import Inventory

    return Inventory.read(layout.copy_record(os.path.dirname(box.state_file), box.name))


def require_at_pin(box: Box) -> dict[str, str]:
    """Raises unless a git box and its submodules are at their locked commits. Gives the commits that they are at.

    A check takes a box as it is, and one that is being edited may have commits of the user's.
    """
    heads = heads_of(box)
    for path, head in heads.items():
        folder = os.path.normpath(os.path.join(box.checkout, path))
        pinned = box.commits[path]
        if path and not (os.path.isdir(folder) and os.listdir(folder)):
            raise BoxError(f"a submodule of box `{box.name}` is missing from {folder}", hint="run `vendorbox sync`")
        if head == pinned or os.environ.get(layout.CHECK_VARIABLE):
            continue
        if not (_is_being_edited(box) and has_only_committed_since(folder, pinned)):
            keep = "" if path else f", or `vendorbox update {box.name} --from-checkout` to pin this commit"
            raise BoxMoved(
                f"box `{box.name}` has moved: {folder} is at {head[:10]}, and the lock has {pinned[:10]}",
                hint=f"run `vendorbox sync` to go back{keep}",
            )
    return heads


def _is_being_edited(box: Box) -> bool:
    return os.path.isfile(layout.editing_record(os.path.dirname(box.state_file), box.name))


def require_as_handed_over(box: Box, root: str) -> None:
    """Raises if the process that started this one has another version of the box."""
    name, _, checksum = box.version_word(root).rpartition("=")
    handed = dict(word.rpartition("=")[::2] for word in os.environ.get(layout.VERSIONS_VARIABLE, "").split())
    if handed.get(name, checksum) != checksum:
        raise _refusal(box, "it was synced anew")


def require_same_record(box: Box) -> None:
    """Raises if a sync has changed the box since this process read the project."""
    reason = _change_in_record(box)
    if reason:
        raise _refusal(box, reason)


def require_unmoved(box: Box, written: int = 0) -> None:
    """Raises unless the box is still the one that this process first used. `written` is the time of a file of it."""
    reason = why_moved(box)
    if reason:
        error = _refusal(box, reason)
    elif any(is_writing_files(os.path.join(box.checkout, path), written) for path in box.heads):
        error = BoxMoved(
            f"git is changing the files of box `{box.name}`",
            hint=f"start again when it has ended. If it was killed, `git -C {box.checkout} reset` says what to do",
        )
    else:
        if written != layout.NEVER:
            box.unmoved_until = max(box.unmoved_until, written)
        return
    callers = _frames_of(box)
    if callers:  # research code catches much, and falls back on something else without a word
        print(f"error: {error}", file=sys.stderr)
    if any("ImportError" in frame.f_code.co_names for frame in callers):
        raise VendorboxError(error.message, hint=error.hint)
    raise error


def require_same_data(box: Box, path: str, written: int) -> None:
    """As `require_unmoved`, for a file that is read. One that did not come with the box, as a checkpoint, passes."""
    if not why_moved(box):
        box.unmoved_until = max(box.unmoved_until, written)
    elif _came_with(box, path):
        require_unmoved(box, written)


def _came_with(box: Box, path: str) -> bool:
    from vendorbox.runtime.edits import inventory_path

    top = box.folder if layout.is_inside(path, box.folder) else box.checkout
    name = os.path.relpath(path, top).replace(os.sep, "/")
    top = box.home if top == box.folder else top
    if box.kind != "git" or top != box.checkout:
        return name in _cached_json(inventory_path(top)).get("files", {})
    if not head_of(top):
        return name in inventory_of_copy(box).files
    part, name = box.part_with(name)
    return is_tracked(os.path.join(top, part), name)


def _refusal(box: Box, reason: str) -> BoxMoved:
    message = f"box `{box.name}` has changed under this job, which would mix two versions of it: {reason}"
    return BoxMoved(message, hint=_RESTART)


def _frames_of(box: Box) -> list[FrameType]:
    found = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if layout.is_inside(frame.f_code.co_filename, box.folder):
            found.append(frame)
        frame = frame.f_back
    return found


def why_moved(box: Box) -> str | None:
    """How a box is no longer the one that this process first used, or None. An edit is no such change."""
    return _change_in_checkout(box) or _change_in_record(box) or _change_in_overlay(box) or _change_in_packages(box)


def _change_in_checkout(box: Box) -> str | None:
    for path, first in box.heads.items():
        folder = os.path.normpath(os.path.join(box.checkout, path))
        head = head_of(folder) or first
        if head != first and not has_only_committed_since(folder, first):
            return f"{folder} has gone from {first[:10]} to {head[:10]}"
    if box.sha256:
        from vendorbox.runtime.edits import inventory_path

        if _cached_json(inventory_path(box.checkout)).get("sha256") != box.sha256:
            return "another release was unpacked"
    return None


def _change_in_record(box: Box) -> str | None:
    if box.synced_at in (layout.NEVER, layout.change_time(box.state_file)):
        return None
    records = _cached_json(box.state_file).get("boxes")
    if records is None:
        return None  # the state was deleted, which moves no box
    record = records.get(box.name, {})
    is_at_own_commit = box.heads and record.get("commit") == heads_of(box)[""]  # as after `update --from-checkout`
    if (record.get("commit") != box.commit and not is_at_own_commit) or record.get("sha256") != box.sha256:
        return "its pin has moved"
    if record.get("overlay") != (box.overlay and box.overlay.plan):
        return "its patches, its `build` or its pinned files have changed"
    return "its private packages have changed" if record.get("private", []) != box.private else None


def _change_in_overlay(box: Box) -> str | None:
    if not (box.overlay and box.overlay.record):
        return None
    from vendorbox.runtime.overlay_record import OverlayRecord

    first = box.overlay.record
    now = OverlayRecord.read(box.overlay.folder)
    if now is None or (now.plan, now.abi) != (first.plan, first.abi):
        return "its overlay was made anew"
    if _is_being_edited(box) != box.overlay.is_live:
        return "`vendorbox edit` or `vendorbox patch` has moved its patches"
    return None


def _change_in_packages(box: Box) -> str | None:
    if box.private_folder is None or box.private_versions is None:
        return None
    installed = _cached_json(os.path.join(box.private_folder, layout.PRIVATE_RECORD))
    return "its private packages have changed" if installed.get("locked") != box.private_versions else None


def _cached_json(path: str) -> dict[str, Any]:
    key = (path, layout.change_time(path))
    if key not in _states:
        _states[key] = read_json(path) or {}
    return _states[key]
