"""`edit` and `patch`: a box's checkout as a live tree, and its changes as a patch."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from vendorbox.engine.boxes import BoxOnDisk, look_at_boxes
from vendorbox.engine.change import Change, changing
from vendorbox.engine.locking import lock_project
from vendorbox.engine.options import Options
from vendorbox.engine.sync import SyncResult, sync_to
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.discarding import Discards
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.builds import Patch
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import overlays_of
from vendorbox.runtime import edits, overlays, trees
from vendorbox.sources.git.placing import unstage
from vendorbox.sources.git.worktree import UNCOMMIT_HINT, Worktree
from vendorbox.sources.overlay import diffs, sorting
from vendorbox.sources.overlay.files import inventory_of
from vendorbox.sources.overlay.live import LiveTree
from vendorbox.sources.overlay.patches import PatchError, apply_patch
from vendorbox.sources.pristine import pristine_tree
from vendorbox.support.text import first_few
from vendorbox.support.undo import ChangedMeanwhile


@dataclass(frozen=True)
class Patched:
    """What `patch` saved and what it left, with the sync that followed."""

    patch: str | None  # from the project's folder; None if nothing was changed
    files: list[str]
    left: dict[str, str]  # files that stay in the checkout, and why
    synced: SyncResult


def edit(project: Project, name: str, options: Options) -> tuple[Path, SyncResult]:
    """Applies a box's patches to its checkout, and has the lab import from there. Gives that folder."""
    with _editing(project, name, options) as box:
        box.make_live()
        return box.checkout, box.sync()


def patch(project: Project, name: str, title: str | None, included: Sequence[Path], options: Options) -> Patched:
    """Saves the changes in a box's checkout as a new patch, and makes the checkout pristine again."""
    with _editing(project, name, options) as box:
        if box.spec.origin.kind == "path" and not box.live.is_on():
            hint = f"changes in it are kept as they are; to keep them apart, run `vendorbox edit {name}` first"
            raise UsageError(f"box `{name}` is a folder of your own, with nothing to compare it with", hint=hint)
        box.make_live()
        return box.save(title, included)


@contextmanager
def _editing(project: Project, name: str, options: Options) -> Iterator["_EditedBox"]:
    options = replace(options, keep_moved=True, editing=name)
    with changing(project, options) as change, tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
        yield _EditedBox(change, name, Path(scratch))


class _EditedBox:
    """A box's checkout on its way to being a live tree, or back."""

    def __init__(self, change: Change, name: str, scratch: Path) -> None:
        self._change = change
        self._project = change.project
        self._undo = change.undo
        self._scratch = scratch
        self.spec = change.manifest.box(name)
        self.checkout = change.project.checkout_of(self.spec)
        self.live = LiveTree(change.project, name, self.checkout)
        self._look()

    def sync(self) -> SyncResult:
        return sync_to(self._change, lock_project(self._change), settles=True)

    def make_live(self) -> None:
        """Brings the patches, and any edits in the box's overlays, into the checkout."""
        if self.live.is_on():
            return
        is_folder = self.spec.origin.kind == "path"
        known = inventory_of(self.checkout)
        patched = diffs.copy_of(self.checkout, self._scratch)
        saved = diffs.copy_of(self.checkout, self._scratch) if is_folder else None
        self.live.begin(self.spec.patches, saved, known if is_folder else {}, self._undo)
        in_overlays = list(self._edits_in_overlays())
        touched = set() if self._has_its_patches() else diffs.apply_all(self.spec.patches, patched, self.spec.name)
        for name in touched:
            path = self.checkout / name
            if known.get(name) and os.path.lexists(path) and edits.differs(str(path), known[name]):
                raise ChangedMeanwhile(path)
        for names, source in ((touched, patched), *in_overlays):
            diffs.transplant(names, source, self.checkout, self.live.parking, self._undo)

    def save(self, title: str | None, included: Sequence[Path]) -> Patched:
        """Writes the changes as a patch, takes them out of the checkout, and syncs."""
        self.live.unlink_outputs()
        pristine, edited = self._pristine_and_edited()
        base = diffs.copy_of(pristine, self._scratch)
        patched = diffs.apply_all(self.live.applied(), base, self.spec.name)
        asked = {name for path in included for name in self._files_at(path)}
        left = {name: why for name, why in self._left_out(patched, edited, base).items() if name not in asked}
        self._require_apart(patched, left)
        taken = {name: diffs.state_of(self.checkout / name) for name in (patched | edited | asked).difference(left)}
        changed = sorted(name for name, state in taken.items() if diffs.state_of(base / name) != state)
        place = self._write_patch(base, changed, title) if changed else None
        self._unstage()
        diffs.transplant(taken, pristine, self.checkout, self.live.parking, self._undo, known=taken)
        self.live.end(self._undo)
        if place:
            with self._change.editing_manifest() as text:
                inherited = self.spec.patch_places()
                text.add_to_list(self.spec.name, "patches", {place: first_few(changed)}, inherited)
        return Patched(place, changed, left, self.sync())

    def _left_out(self, patched: set[str], edited: set[str], base: Path) -> dict[str, str]:
        def is_changed(name: str) -> bool:
            if not os.path.lexists(base / name):  # a new file may be too large to read
                return os.path.lexists(self.checkout / name)
            return diffs.state_of(base / name) != diffs.state_of(self.checkout / name)

        # A release may ship a file that its own .gitignore names. That is upstream's, and an edit of it counts.
        is_folder = self.spec.origin.kind == "path"
        ignored = [
            name
            for name in sorting.ignored_in(self._parts, self.checkout)
            if not os.path.lexists(base / name) or (is_folder and name in edited and name not in patched)
        ]
        for tree in self._worktrees():
            overlooked = ((tree.folder / each).relative_to(self.checkout).as_posix() for each in tree.overlooked())
            ignored += filter(is_changed, overlooked)
        others = [name for name in (patched | edited).difference(ignored) if is_changed(name)]
        reasons = dict.fromkeys(ignored, sorting.IGNORED) | sorting.left_out(
            others, self.checkout, base, is_upstream=not is_folder
        )
        return dict(sorted(reasons.items()))

    def _files_at(self, given: Path) -> list[str]:
        """The files that an --include names. Its path starts from the working directory, or else from the box's top."""
        top = self.checkout.resolve()
        for path in (Path(os.path.abspath(each)) for each in (given, top / given)):
            path = path.parent.resolve() / path.name
            if path.is_relative_to(top) and os.path.lexists(path):
                is_folder = path.is_dir() and not path.is_symlink()
                names = [(path / each).relative_to(top) for each in (edits.files_in(str(path)) if is_folder else ["."])]
                return [name.as_posix() for name in names if ".git" not in name.parts]
        raise UsageError(
            f"box `{self.spec.name}` has no file {given}", hint=f"give --include a path in {self.checkout}"
        )

    def _require_apart(self, patched: set[str], left: dict[str, str]) -> None:
        """A file cannot both stay as it is, and lose the patches that it has while the box is being edited."""
        if in_both := patched.intersection(left):
            name = min(in_both)
            raise VendorboxError(
                f"{name} has patches, and its new change cannot go into one: {left[name]}",
                hint=f"take that change out of it, or give --include {shlex.quote(name)}",
            )

    @cached_property
    def _parts(self) -> list[Path]:
        """The checkout, and its own submodules."""
        return [self.checkout, *(self.checkout / each.path for each in self._look().pin.submodules)]

    def _worktrees(self) -> list[Worktree]:
        trees = map(Worktree, self._parts) if self.spec.origin.kind == "git" else []
        return [tree for tree in trees if tree.has_history()]

    def _look(self) -> BoxOnDisk:
        name = self.spec.name
        pins = self._project.read_lock().boxes
        placed = look_at_boxes(self._project, Lock({name: pins[name]}), None)[0] if name in pins else None
        if placed is None or placed.condition.missing or not placed.pin.answers(self.spec.origin):
            raise VendorboxError(f"box `{name}` is not synced", hint="run `vendorbox sync` first")
        if placed.condition.moved:
            hint = f"pin that with `vendorbox update {name} --from-checkout`; or, {UNCOMMIT_HINT}, {placed.pin}"
            raise VendorboxError(f"box `{name}` is at another commit than its pin", hint=hint)
        return placed

    def _has_its_patches(self) -> bool:
        """Whether the checkout has its patches already, as when .vendorbox/ was deleted during an edit."""
        if not self.spec.patches or not self._look().condition.edits:
            return False
        tree = diffs.copy_of(self.checkout, self._scratch)
        try:
            for each in reversed(self.spec.patches):
                apply_patch(each, tree, self.spec.name, reverse=True)
        except PatchError:
            return False
        return True

    def _edits_in_overlays(self) -> Iterator[tuple[set[str], Path]]:
        """The files edited in each overlay. A traceback leads there, so that is where some people make a change."""
        for overlay in overlays_of(self._project.state_folder, self.spec.name):
            inventory = edits.Inventory.read(str(overlay))
            sources = inventory.sources
            placed = inventory.files
            code = (each for each in edits.files_in(str(overlay)) if each.endswith(trees.CODE_SUFFIXES))
            new = (each for each in code if placed and each not in placed and not (self.checkout / each).exists())
            edited = {*overlays.edited_files(str(overlay)), *new}
            for each in edited:
                if not sources.get(each):
                    continue
                if not (self.checkout / each).is_file() or edits.differs(str(self.checkout / each), sources[each]):
                    message = f"{each} is edited both in {self.checkout} and in {overlay}"
                    raise VendorboxError(message, hint="make both changes in the first, and move the second file away")
            yield edited, overlay

    def _pristine_and_edited(self) -> tuple[Path, set[str]]:
        if self.spec.origin.kind == "path":
            before = self.live.sources()
            now = inventory_of(self.checkout)
            hashes = [{name: each["sha256"] for name, each in side.items() if each} for side in (before, now)]
            large = {name for name, each in now.items() if each is False and name not in before}
            return self.live.saved, {name for name, _ in hashes[0].items() ^ hashes[1].items()} | large
        placed = self._look()
        offline = self._change.options.offline
        pristine = pristine_tree(placed.pin, self.checkout, self._project.root, self._scratch, offline=offline)
        return pristine, set(placed.condition.edits)

    def _write_patch(self, base: Path, changed: list[str], title: str | None) -> str:
        """Writes the patch and gives its path. It is tried before anything is taken out of the checkout."""
        words = re.sub(r"[^a-z0-9]+", "-", (title or Path(changed[0]).stem).lower()).strip("-")[:60] or "change"
        folder = self._project.root / "patches" / self.spec.name
        taken = [int(found[0]) for each in folder.glob("*") if (found := re.match(r"\d+", each.name))]
        path = folder / f"{max([len(self.spec.patches), *taken]) + 1:02}-{words}.patch"
        self._undo.write(path, diffs.diff(base, self.checkout, changed))
        place = path.relative_to(self._project.root).as_posix()
        apply_patch(Patch(place, path), base, self.spec.name)
        if lost := [name for name in changed if diffs.state_of(base / name) != diffs.state_of(self.checkout / name)]:
            hint = f"commit that in the box, and run `vendorbox update {self.spec.name} --from-checkout`"
            raise VendorboxError(f"a patch cannot hold the change in {first_few(lost)}", hint=hint)
        return place

    def _unstage(self) -> None:
        for tree in self._worktrees():
            unstage(tree, self._undo, Discards(self._project, self.spec.name, self._undo))
