"""`edit` and `patch`: a box's checkout as a live tree, and its changes as a patch."""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.builds import Patch
from vendorbox.project.editing import ManifestText
from vendorbox.project.lock import Lock, read_lock
from vendorbox.project.manifest import Manifest, parse_manifest
from vendorbox.project.paths import Project
from vendorbox.project.undo import Undo
from vendorbox.runtime import edits, overlays, trees
from vendorbox.runtime.state import read_json
from vendorbox.sources import diffs
from vendorbox.sources.condition import some
from vendorbox.sources.git import Git
from vendorbox.sources.live import LiveTree
from vendorbox.sources.overlay import inventory_of
from vendorbox.sources.patches import PatchError, apply_patch
from vendorbox.sources.pristine import pristine_tree
from vendorbox.workflows.boxes import Placed, look_at_boxes
from vendorbox.workflows.locking import lock_project
from vendorbox.workflows.session import Options, changing
from vendorbox.workflows.sync import Synced, sync_to

_LARGEST_NEW_FILE = 1 << 20


@dataclass(frozen=True)
class Patched:
    patch: str | None  # from the project's folder; None if nothing was changed
    files: list[str]
    left: list[str]  # new files that are no text, and stay in the checkout
    synced: Synced


def edit(project: Project, name: str, options: Options) -> tuple[Path, Synced]:
    with _working_on(project, name, options) as work:
        work.make_live()
        return work.checkout, work.sync(work.manifest)


def patch(project: Project, name: str, title: str | None, options: Options) -> Patched:
    with _working_on(project, name, options) as work:
        if work.box.origin.kind == "path" and not work.live.is_on():
            hint = f"changes in it are kept as they are; to keep them apart, run `vendorbox edit {name}` first"
            raise UsageError(f"box `{name}` is a folder of your own, with nothing to compare it with", hint=hint)
        work.make_live()
        return work.save(title)


@contextmanager
def _working_on(project: Project, name: str, options: Options) -> Iterator["_Work"]:
    with changing(project) as undo, tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
        yield _Work(project, name, replace(options, keep_moved=True), undo, Path(scratch))


class _Work:
    def __init__(self, project: Project, name: str, options: Options, undo: Undo, scratch: Path) -> None:
        self._project, self._options, self._undo, self._scratch = project, options, undo, scratch
        self.manifest = project.read_manifest()
        self.box = self.manifest.box(name)
        self.checkout = project.checkout_of(self.box)
        self.live = LiveTree(project, name, self.checkout)
        self._look()

    def sync(self, manifest: Manifest) -> Synced:
        locked = lock_project(self._project, manifest, self._options, self._undo)
        return sync_to(self._project, locked, self._options, self._undo)

    def make_live(self) -> None:
        if self.live.is_on():
            return
        is_folder, patched = self.box.origin.kind == "path", diffs.copy_of(self.checkout, self._scratch)
        saved = diffs.copy_of(self.checkout, self._scratch) if is_folder else None
        self.live.begin(self.box.patches, saved, inventory_of(self.checkout) if is_folder else {}, self._undo)
        in_overlays = list(self._edits_in_overlays())
        touched = set() if self._has_its_patches() else diffs.apply_all(self.box.patches, patched, self.box.name)
        for names, source in ((touched, patched), *in_overlays):
            diffs.transplant(names, source, self.checkout, self.live.parking, self._undo)

    def save(self, title: str | None) -> Patched:
        self.live.unlink_outputs()
        pristine, edited = self._pristine_and_edited()
        base = diffs.copy_of(pristine, self._scratch)
        names = diffs.apply_all(self.live.applied(), base, self.box.name) | edited
        new = (name for name in names if not (diffs.state_of(base / name) or diffs.state_of(pristine / name)))
        left = sorted(name for name in new if not _is_text(self.checkout / name))
        names = names.difference(left)
        changed = sorted(name for name in names if diffs.state_of(base / name) != diffs.state_of(self.checkout / name))
        place = self._write_patch(base, changed, title) if changed else None
        diffs.transplant(names, pristine, self.checkout, self.live.parking, self._undo)
        self.live.end(self._undo)
        self._unstage()
        text = ManifestText(self.manifest.text)
        if place:
            text.add_to_list(self.box.name, "patches", {place: some(changed)}, inherited=self.box.patch_places())
        left = [name for name in left if (self.checkout / name).exists()]
        return Patched(place, changed, left, self.sync(parse_manifest(str(text), self._project.root)))

    def _look(self) -> Placed:
        name, pins = self.box.name, (read_lock(self._project.lock_path) or Lock()).boxes
        placed = look_at_boxes(self._project, Lock({name: pins[name]}), None)[0] if name in pins else None
        if placed is None or placed.condition.missing or not placed.pin.answers(self.box.origin):
            raise VendorboxError(f"box `{name}` is not synced", hint="run `vendorbox sync` first")
        if placed.condition.moved:
            hint = f"pin that with `vendorbox update {name} --from-checkout`, or run `git reset {placed.pin}` in it"
            raise VendorboxError(f"box `{name}` is at another commit than its pin", hint=hint)
        return placed

    def _has_its_patches(self) -> bool:
        """As when .vendorbox/ was deleted while it was being edited."""
        if not self.box.patches or not self._look().condition.edits:
            return False
        tree = diffs.copy_of(self.checkout, self._scratch)
        try:
            for each in reversed(self.box.patches):
                apply_patch(each, tree, self.box.name, reverse=True)
        except PatchError:
            return False
        return True

    def _edits_in_overlays(self) -> Iterator[tuple[set[str], Path]]:
        """A traceback leads there, so that is where some people make their change."""
        state, name = self._project.state_folder, self.box.name
        for overlay in (*state.glob(f"overlays/{name}"), *state.glob(f"builds/*/{name}")):
            inventory = read_json(edits.inventory_path(str(overlay))) or {}
            sources, placed = inventory.get("sources", {}), inventory.get("files", {})
            code = (each for each in edits.files_in(str(overlay)) if each.endswith(trees.CODE_SUFFIXES))
            new = (each for each in code if placed and each not in placed and not (self.checkout / each).exists())
            edited = {*overlays.edited_files(str(overlay)), *new}
            for each in (each for each in edited if sources.get(each)):
                if not (self.checkout / each).is_file() or edits.differs(str(self.checkout / each), sources[each]):
                    message = f"{each} is edited both in {self.checkout} and in {overlay}"
                    raise VendorboxError(message, hint="make both changes in the first, and delete the second file")
            yield edited, overlay

    def _pristine_and_edited(self) -> tuple[Path, set[str]]:
        if self.box.origin.kind == "path":
            before, now = self.live.sources(), inventory_of(self.checkout)
            hashes = [{name: each["sha256"] for name, each in side.items() if each} for side in (before, now)]
            return self.live.saved, {name for name, _ in hashes[0].items() ^ hashes[1].items()}
        placed, offline = self._look(), self._options.offline
        pristine = pristine_tree(placed.pin, self.checkout, self._project.root, self._scratch, offline=offline)
        return pristine, set(placed.condition.edits)

    def _write_patch(self, base: Path, changed: list[str], title: str | None) -> str:
        """It is tried before anything is taken out of the checkout."""
        words = re.sub(r"[^a-z0-9]+", "-", (title or Path(changed[0]).stem).lower()).strip("-")[:60] or "change"
        folder = self._project.root / "patches" / self.box.name
        taken = [int(found[0]) for each in folder.glob("*") if (found := re.match(r"\d+", each.name))]
        path = folder / f"{max([len(self.box.patches), *taken]) + 1:02}-{words}.patch"
        self._undo.write(path, diffs.diff(base, self.checkout, changed))
        place = path.relative_to(self._project.root).as_posix()
        apply_patch(Patch(place, path), base, self.box.name)
        if lost := [name for name in changed if diffs.state_of(base / name) != diffs.state_of(self.checkout / name)]:
            hint = f"commit that in the box, and run `vendorbox update {self.box.name} --from-checkout`"
            raise VendorboxError(f"a patch cannot hold the change in {some(lost)}", hint=hint)
        return place

    def _unstage(self) -> None:
        pin = self._look().pin
        for path in ("", *(each.path for each in pin.submodules)) if pin.commit else ():
            self._undo.keep(Git(self.checkout / path).git_path("index"))
            Git(self.checkout / path)("reset", "--quiet")


def _is_text(path: Path) -> bool:
    """A new file that is not is a checkpoint or some other result."""
    return (
        path.is_file()
        and not path.is_symlink()
        and path.stat().st_size <= _LARGEST_NEW_FILE
        and b"\0" not in path.read_bytes()
    )
