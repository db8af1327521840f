"""Makes the boxes on disk match the lock, and loses nothing of the user's."""

import logging
from collections.abc import Container, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from vendorbox.engine.change import Change
from vendorbox.engine.lfs import tell_of_lfs_files
from vendorbox.engine.locking import LockResult
from vendorbox.engine.options import Options
from vendorbox.errors import ManifestError, VendorboxError
from vendorbox.project.discarding import Discards
from vendorbox.project.lock import Lock, Pin
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state import read_state
from vendorbox.sources.condition import Condition
from vendorbox.sources.git.checkout import Checkout
from vendorbox.sources.git.no_history import repository_and_copies
from vendorbox.sources.git.plain_copy import PlainCopy
from vendorbox.sources.git.plain_git import prepare_box
from vendorbox.sources.git.recorded import RecordedPins
from vendorbox.sources.git.repository import Repository
from vendorbox.sources.overlay.live import LiveTree
from vendorbox.sources.trees import BoxTree, tree_of
from vendorbox.support.text import first_few

log = logging.getLogger(__name__)

_AT_ONCE = 8


@dataclass(frozen=True)
class BoxOnDisk:
    """A locked box, and what is in its place now."""

    name: str
    pin: Pin
    tree: BoxTree
    condition: Condition


def look_at_boxes(
    project: Project, lock: Lock, repository: Repository | None, known: Iterable[str] = (), copies: Container[str] = ()
) -> list[BoxOnDisk]:
    """Finds out how each locked box stands. Commits that are `known`, like the lock's, are not the user's work.

    The git boxes among `copies` are to have no history, whatever their folders hold now.
    """
    commits = [*known, *_commits(lock)]

    def look(name: str) -> BoxOnDisk:
        pin = lock.boxes[name]
        tree = tree_of(project, name, pin.origin.kind, str(pin.origin), repository, commits)
        if name in copies:
            tree = PlainCopy(project, name)
        return BoxOnDisk(name, pin, tree, tree.condition(pin))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(look, lock.boxes))


def _commits(lock: Lock) -> list[str]:
    pins = lock.boxes.values()
    return [pin.commit for pin in pins if pin.commit] + [inner.commit for pin in pins for inner in pin.submodules]


def place_boxes(change: Change, locked: LockResult) -> Repository | None:
    """Puts each box at its pin, and removes those that have left. Gives the lab's repository, if there is one.

    All that could stop the work is found out first.
    """
    project = change.project
    forced = change.options.force
    state = read_state(project)
    synced = state.boxes if state else {}
    known = [*_commits(locked.previous), *(record["commit"] for record in synced.values() if record["commit"])]
    repository, copies = repository_and_copies(
        project, locked.lock, change.undo, locked=change.options.locked, offline=change.options.offline
    )
    boxes = look_at_boxes(project, locked.lock, repository, known, copies)

    pending = [box for box in boxes if _needs_placing(box, change.options, synced.get(box.name, {}).get("commit"))]
    for box in pending:
        if box.condition.moved and box.name not in forced:
            _require_movable(project, box, is_asked=box.name in locked.updated)
    _fetch_and_check_out(change, pending, repository)
    for box in boxes:
        if box in pending and not isinstance(box.tree, Checkout):
            _place(change, box)
        edits = box.condition.edits if not (box in pending and box.name in forced) else ()
        if box in pending and isinstance(box.tree, PlainCopy):  # which only now has been compared with its pin
            edits = box.tree.condition(box.pin).edits
        if edits and box.name != change.options.editing:
            message = "box `%s` is edited: %s. `vendorbox patch %s` keeps the edits as a patch"
            log.warning(message, box.name, first_few(edits), box.name)
        _require_roots(box, locked.manifest)
        if repository and isinstance(box.tree, Checkout) and not box.tree.is_recorded(box.pin):
            box.tree.record(box.pin, change.undo)
        if isinstance(box.tree, Checkout) and (box in pending or box.condition.state in ("ok", "edited")):
            box.tree.trim(box.pin, change.undo)
            if repository:
                prepare_box(repository, box.tree.folder, box.pin, change.undo)
            is_new = box.name in locked.updated or box.name not in locked.previous.boxes
            if box in pending or (box.name not in synced and not is_new):
                tell_of_lfs_files(box.name, box.pin, box.tree.folder, is_new=is_new)

    before = {(name, record["kind"]) for name, record in synced.items()}
    before |= {(name, pin.origin.kind) for name, pin in locked.previous.boxes.items()}
    for name, kind in sorted(before):
        tree = tree_of(project, name, kind, "", repository, known)
        if kind != "path" and not any(box.tree.folder == tree.folder and box.name == name for box in boxes):
            _remove_departed(change, name, tree, boxes, repository, was_locked=name in locked.previous.boxes)
    return repository


def _require_movable(project: Project, box: BoxOnDisk, *, is_asked: bool) -> None:
    if box.condition.edits and LiveTree(project, box.name, box.tree.folder).is_on():
        message = f"box `{box.name}` cannot be moved to {box.pin} while it is being edited"
        raise VendorboxError(message, hint=f"run `vendorbox patch {box.name}` first")
    if not isinstance(box.tree, PlainCopy):  # whose files may be the new commit's already, which `place` finds out
        require_no_unsaved_work(box.name, box.tree, f"moved to {box.pin}", is_asked=is_asked)


def _fetch_and_check_out(change: Change, pending: list[BoxOnDisk], repository: Repository | None) -> None:
    """Fetches every pending box, and then places those from git, several at a time."""
    if not pending:
        return
    undo = change.undo
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        list(pool.map(lambda box: box.tree.fetch(box.pin, offline=change.options.offline), pending))
        undo.require_unchanged(change.project.lock_path)  # fetching takes long enough for a change of branch
        for box in pending:
            log.info("Placing %s at %s", box.name, box.pin)
            if box.condition.moved or box.name in change.options.force or not box.condition.edits:
                LiveTree(change.project, box.name, box.tree.folder).end(undo)  # the checkout loses its patches
            if repository and isinstance(box.tree, Checkout):  # now, so that they are taken back after all in them
                undo.make_folder(box.tree.folder.parent)
                undo.make_folder(repository.store_of(box.tree.folder).parent)
        checkouts = [box for box in pending if isinstance(box.tree, Checkout)]
        list(pool.map(lambda box: _place(change, box), checkouts))


def _place(change: Change, box: BoxOnDisk) -> None:
    box.tree.place(box.pin, change.undo, _discards(change, box.name))


def _discards(change: Change, name: str) -> Discards | None:
    """Where the user's work in a box goes under --force. None if it must stay."""
    return Discards(change.project, name, change.undo) if name in change.options.force else None


def _remove_departed(
    change: Change, name: str, tree: BoxTree, boxes: list[BoxOnDisk], repository: Repository | None, *, was_locked: bool
) -> None:
    # A lock that came without the box, as with a change of branch, leaves git's records to git.
    if repository and isinstance(tree, Checkout) and not was_locked:
        if not repository.knows(tree.folder) and _is_free(name, tree, boxes, None):
            tree.put_away(change.undo)
        if not RecordedPins(repository, change.project.lock_path).is_left_of_a_box(name, tree.folder):
            return
    if _is_free(name, tree, boxes, _discards(change, name)):
        tree.remove(change.undo, _discards(change, name))


def _needs_placing(box: BoxOnDisk, options: Options, synced_commit: str | None) -> bool:
    if options.keep_moved and box.condition.moved and synced_commit and synced_commit == box.pin.commit:
        return False  # the pin is where it was, so it is the user who moved the box
    resets = options.reset and box.name in options.force and bool(box.condition.edits)
    return box.condition.missing or box.condition.moved or resets


def _is_free(name: str, tree: BoxTree, boxes: list[BoxOnDisk], discards: Discards | None) -> bool:
    """Whether what is no longer a box may go."""
    users = [box.name for box in boxes if box.tree.folder.resolve().is_relative_to(tree.folder.resolve())]
    held = [f"the files of box `{user}`" for user in users]
    if not held and not discards:
        held = tree.unsaved_work()
    if held:
        message = "`%s` is no longer a box. %s holds %s, so it stays, and is yours to remove"
        log.warning(message, name, tree.folder, "; ".join(held))
    return not held


def require_no_unsaved_work(name: str, tree: BoxTree, fate: str, *, is_asked: bool) -> None:
    """Refuses to move or remove a box that holds work of the user's.

    `is_asked` is for `update` and `remove`, which were given this fate for the box.
    """
    if held := tree.unsaved_work():
        if is_asked:
            forcing = f"the command again with --force, for `{name}` alone"
        else:
            forcing = f"`vendorbox sync --force {name}`"
        raise VendorboxError(
            "\n  ".join([f"box `{name}` cannot be {fate}, because {tree.folder} holds work of yours:", *held]),
            hint=f"push it or move it out of the box; or run {forcing}, which keeps a copy of what it discards",
        )


def _require_roots(box: BoxOnDisk, manifest: Manifest) -> None:
    for root in manifest.boxes[box.name].roots:
        if not (box.tree.folder / root).is_dir():
            folders = sorted(path.name for path in box.tree.folder.iterdir() if path.is_dir() and path.name[0] != ".")
            hint = f"its folders are {', '.join(folders)}" if folders else "it has no folders: leave the root out"
            raise ManifestError(f"box `{box.name}` has no folder `{root}` to use as a root", hint=hint)
