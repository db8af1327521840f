"""Makes the boxes on disk match the lock, and loses nothing of the user's."""

import logging
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from vendorbox.errors import ManifestError, VendorboxError
from vendorbox.project.lock import Lock, Pin
from vendorbox.project.manifest import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state import read_state
from vendorbox.project.undo import Undo
from vendorbox.sources.checkout import Checkout
from vendorbox.sources.condition import Condition, some
from vendorbox.sources.repository import Repository
from vendorbox.sources.trees import Tree, tree_of
from vendorbox.workflows.session import Options

log = logging.getLogger(__name__)

_AT_ONCE = 8


@dataclass(frozen=True)
class Placed:
    """A locked box, and what is in its place now."""

    name: str
    pin: Pin
    tree: Tree
    condition: Condition


def look_at_boxes(
    project: Project, lock: Lock, repository: Repository | None, known: Iterable[str] = ()
) -> list[Placed]:
    commits = [*known, *_commits(lock)]

    def look(name: str) -> Placed:
        pin = lock.boxes[name]
        tree = tree_of(project, name, pin.origin.kind, str(pin.origin), repository, commits)
        return Placed(name, pin, tree, tree.condition(pin))

    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(look, lock.boxes))


def _commits(lock: Lock) -> list[str]:
    pins = lock.boxes.values()
    return [pin.commit for pin in pins if pin.commit] + [inner.commit for pin in pins for inner in pin.submodules]


class BoxPlan:
    """Making one finds out all that could stop the work, and changes nothing but the cache."""

    def __init__(self, project: Project, lock: Lock, previous: Lock, options: Options, undo: Undo) -> None:
        self._project, self._options, self._undo = project, options, undo
        state = read_state(project)
        records = state.boxes if state else {}
        before = {(name, record["kind"]) for name, record in records.items()}
        before |= {(name, pin.origin.kind) for name, pin in previous.boxes.items()}
        known = [*_commits(previous), *(record["commit"] for record in records.values() if record["commit"])]

        self.repository = Repository.around(project.root)
        if self.repository is None and any(pin.commit for pin in lock.boxes.values()):
            self.repository = Repository.around_or_new(project.root, undo)
        self.boxes = look_at_boxes(project, lock, self.repository, known)
        self._pending = [box for box in self.boxes if self._needs_placing(box)]
        trees = {
            name: tree_of(project, name, kind, "", self.repository, known)
            for name, kind in sorted(before)
            if kind != "path"
        }
        in_use = [box.tree.folder.resolve() for box in self.boxes]
        self._departed = {
            name: tree
            for name, tree in trees.items()
            if not any(f.is_relative_to(tree.folder.resolve()) for f in in_use)
        }

        for box in self._pending:
            if box.condition.moved and box.name not in options.force:
                require_nothing_held(box.name, box.tree, f"moved to {box.pin}")
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(lambda box: box.tree.fetch(box.pin, offline=options.offline), self._pending))

    def place_missing(self, manifest: Manifest) -> None:
        """First, since it can be taken back and shows a wrong root before gigabytes are installed."""
        for box in self._pending:
            if box.condition.state == "missing" and not box.condition.edits:
                self._place(box, manifest)

    def finish(self, manifest: Manifest) -> None:
        """Last, since what --force discards does not come back."""
        for box in self.boxes:
            if box not in self._pending:
                _require_roots(box, manifest)
            elif box.condition.state != "missing" or box.condition.edits:
                self._place(box, manifest)
            if isinstance(box.tree, Checkout) and not box.tree.is_recorded(box.pin):
                box.tree.record(box.pin, self._undo)
            if box.condition.edits and box.name not in self._options.force:
                log.warning("box `%s` is edited: %s", box.name, some(box.condition.edits))
        for name, tree in self._departed.items():
            held = [] if name in self._options.force else tree.holdings()
            if held:
                log.warning("`%s` is no longer a box, but %s stays; it holds %s", name, tree.folder, "; ".join(held))
            else:
                tree.remove(self._undo)

    def _needs_placing(self, box: Placed) -> bool:
        resets = self._options.reset and box.name in self._options.force and bool(box.condition.edits)
        return box.condition.missing or box.condition.moved or resets

    def _place(self, box: Placed, manifest: Manifest) -> None:
        log.info("Placing %s at %s", box.name, box.pin)
        box.tree.place(box.pin, self._undo, force=box.name in self._options.force)
        _require_roots(box, manifest)


def require_nothing_held(name: str, tree: Tree, fate: str) -> None:
    if held := tree.holdings():
        raise VendorboxError(
            "\n  ".join([f"box `{name}` cannot be {fate}, because {tree.folder} holds work of yours:", *held]),
            hint="push it or move it out of the box, or run the command again with --force",
        )


def _require_roots(box: Placed, manifest: Manifest) -> None:
    for root in manifest.boxes[box.name].roots:
        if not (box.tree.folder / root).is_dir():
            folders = sorted(path.name for path in box.tree.folder.iterdir() if path.is_dir() and path.name[0] != ".")
            hint = f"its folders are {', '.join(folders)}" if folders else "it has no folders: leave the root out"
            raise ManifestError(f"box `{box.name}` has no folder `{root}` to use as a root", hint=hint)
