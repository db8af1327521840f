"""Which boxes a project has: from the state that `sync` wrote, and the manifest if that is newer."""

from __future__ import annotations

import os
import sys
import zlib

from vendorbox.runtime import layout
from vendorbox.runtime.boxes import Box, Overlay, needed_by, require_known_cures
from vendorbox.runtime.errors import BoxError, nearest
from vendorbox.runtime.stored_json import read_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

HALF_CHANGED = "the last command here did not finish"

# Keys that only `lock` and `smoke` read: with or without them, a box imports the same.
_TOOL_KEYS = {"requires", "exclude", "constraints", "build-constraints", "smoke", "licence", "brought-along"}
# With only these, a `path` box needs no sync.
_PLAIN_FOLDER_KEYS = {
    "path",
    "roots",
    "needs",
    "cures",
    "inferred-cures",
    "uncured",
    "stubs",
    "side-effects",
    "targets",
}
_SYNC = "run `vendorbox sync`"
_SYNC_OR_TOMLI = f"{_SYNC}, or install tomli"


def table_checksum(table: Mapping[str, Any]) -> int:
    """A checksum of a box's table in the manifest, over the keys that decide what is imported.

    The state holds this and not the keys, which may have a login in them.
    """
    deciding = sorted((key, repr(value)) for key, value in table.items() if key not in _TOOL_KEYS)
    return zlib.crc32(ascii(deciding).encode())


class Lab:
    """A project's boxes. One that cannot be used keeps its reason until someone asks for it."""

    def __init__(self, root: str, prefix: str | None = None) -> None:
        self.root = root
        self.state_folder = layout.state_folder(root)
        self.environment = layout.environment_name(self.state_folder, prefix or layout.own_prefix())
        self._owner = layout.owner_of(self.environment)
        self.boxes: dict[str, Box] = {}
        self.unready: dict[str, BoxError] = {}

        self._state_file = os.path.join(self.state_folder, layout.STATE)
        self._synced_at = layout.change_time(self._state_file)
        state = read_json(self._state_file) or {}
        records = state.get("boxes", {})
        self._submodules = state.get("submodules", {})
        self._targets = state.get("targets", {})
        self.libraries = [os.path.join(root, folder) for folder in state.get("libraries", ())]
        # The pinned files that stand in for downloads, and the folder that their places start from.
        self.downloads: tuple[list[dict[str, Any]], str] = (state.get("downloads", []), self.state_folder)
        self.outputs: str | None = state.get("outputs")  # project.outputs, as the manifest has it
        self.lock_fingerprint = layout.fingerprint(os.path.join(root, layout.LOCK))
        lock_matches = state.get("lock") == self.lock_fingerprint
        self.lock_sha256: str | None = state.get("lock-sha256") if lock_matches else None
        is_current = lock_matches and state.get("manifest") == layout.fingerprint(os.path.join(root, layout.MANIFEST))
        tables = None if is_current else self._read_manifest(state.get("tool-python"))
        self._manifest_unread = not is_current and tables is None
        is_half_changed = layout.is_half_changed(self.state_folder)
        for name in records if tables is None else tables:
            if is_half_changed:
                self.unready[name] = BoxError(f"box `{name}` may be half changed: {HALF_CHANGED}", hint=_SYNC)
                continue
            try:
                self.boxes[name] = self._make_box(name, tables and tables[name], records.get(name), lock_matches)
            except BoxError as error:
                self.unready[name] = error

    def box(self, name: str, *, any_environment: bool = False) -> Box:
        """A box that is ready, or an error that says why it is not.

        With `any_environment` its files need only be there, whether or not this interpreter could use them.
        """
        if name in self.boxes:
            box = self.boxes[name]
            if not any_environment:
                _require_target(box)
            if not box.is_in_place:  # it looks once, since `use` may stand in a loop
                _require_files(box, self.root, any_environment=any_environment or box.python is not None)
            if not any_environment and box.private_versions is None:
                _require_private_packages(box)
            return box
        if name in self.unready:
            raise BoxError(self.unready[name].message, hint=self.unready[name].hint)
        if self._manifest_unread:
            raise BoxError(
                f"box `{name}` has not been synced, and this Python cannot read {layout.MANIFEST} by itself",
                hint=_SYNC_OR_TOMLI,
            )
        known = sorted([*self.boxes, *self.unready])
        listing = f"its boxes are {', '.join(known)}; " if known else ""
        raise BoxError(
            f"there is no box `{name}` in {self.root}",
            hint=nearest(str(name), known, f"{listing}add one with `vendorbox add SOURCE`"),
        )

    def outputs_of(self, name: str) -> str:
        """The folder for a box's outputs."""
        from vendorbox.runtime.outputs.place import outputs_folder

        return outputs_folder(self.root, self.outputs, name)

    def _make_box(
        self, name: str, table: dict[str, Any] | None, record: dict[str, Any] | None, lock_matches: bool
    ) -> Box:
        """The box as it was synced, or as a plain folder stands in the manifest.

        `table` is None where the manifest was not read.
        """
        if table and "path" in table and table.keys() <= _PLAIN_FOLDER_KEYS | _TOOL_KEYS:
            record = _record_of_plain_folder(name, {key: table[key] for key in table.keys() & _PLAIN_FOLDER_KEYS})
        elif record is None:
            raise BoxError(f"box `{name}` has not been synced", hint=_SYNC)
        elif not lock_matches:
            raise BoxError(f"{layout.LOCK} has changed since box `{name}` was synced", hint=_SYNC)
        elif self._manifest_unread:
            problem = f"{layout.MANIFEST} has changed since the last sync, and this Python cannot read it by itself"
            raise BoxError(problem, hint=_SYNC_OR_TOMLI)
        elif table is not None and table_checksum(table) != record["table"]:
            raise BoxError(f"box `{name}` has changed in {layout.MANIFEST} since it was synced", hint=_SYNC)
        base = self.root if record["kind"] in ("git", "path") else self.state_folder
        is_elsewhere = record.get("isolated") and self._owner != name
        environment = layout.isolated_name(self.environment, name) if is_elsewhere else self.environment
        overlay = None
        if record.get("overlay"):
            overlay = self._overlay(name, environment, plan=record["overlay"], is_built=record["built"])
        box = Box(name, os.path.join(base, os.path.expanduser(record["folder"])), record, overlay)
        box.commits.update(self._submodules.get(name, {}) if box.commit else {})
        box.state_file = self._state_file
        box.find_outputs = self.outputs_of
        box.synced_at = box.unmoved_until = self._synced_at
        for label, (place, to) in record.get("files", {}).items():
            from vendorbox.runtime.pinned.copies import copy_at

            is_linked = to and overlay and (not overlay.is_live or (overlay.record and to in overlay.record.links))
            seen_at = to and os.path.normpath(os.path.join(box.folder, to))
            box.files[label] = seen_at if is_linked else os.path.join(self.state_folder, place)
            box.pinned_copies[label] = copy_at(self.state_folder, place, seen_at)
        if is_elsewhere:
            box.python = layout.interpreter_in(layout.environment_folder(self.state_folder, environment))
        elif self._owner and box.cures:
            box.cures = _cures_for_this_torch(box.cures, box.cures)
        elif box.inferred_cures and _torch_version().startswith(("0.", "1.")):  # the catalogue is slow to load
            box.cures = _cures_for_this_torch(box.cures, box.inferred_cures)
        if box.private and not layout.owner_of(environment):  # a box's own environment holds them itself
            box.private_folder = layout.private_folder(self.state_folder, environment, name)
        return box

    def _overlay(self, name: str, environment: str, *, plan: str, is_built: bool) -> Overlay:
        from vendorbox.runtime.overlay_record import OverlayRecord

        folder = layout.overlay_folder(self.state_folder, environment if is_built else None, name)
        is_live = os.path.isfile(layout.editing_record(self.state_folder, name))
        overlay = Overlay(self.root, folder, OverlayRecord.read(folder), plan=plan, is_built=is_built, is_live=is_live)
        needs = self._targets.get(environment.partition("+")[0])
        if overlay.is_built and needs and not layout.owner_of(environment):
            _platform, _glibc, _macos, capabilities, *_ = needs
            overlay.architectures = capabilities
        return overlay

    def needed_boxes(self, name: str) -> list[str]:
        """The names of the boxes that a box needs, directly or not."""
        needs: dict[str, list[str]] = {name: [] for name in self.unready}
        return needed_by(name, {**needs, **{box.name: box.needs for box in self.boxes.values()}})

    def versions_variable(self, name: str) -> dict[str, str]:
        """The variable that holds a new interpreter of a box to the versions which this process has."""
        names = [each for each in (name, *self.needed_boxes(name)) if each in self.boxes]
        return {layout.VERSIONS_VARIABLE: " ".join(self.boxes[each].version_word(self.root) for each in names)}

    def _read_manifest(self, tool_python: str | None) -> dict[str, dict[str, Any]] | None:
        from vendorbox.runtime.pythons.toml_files import read_toml

        path = os.path.join(self.root, layout.MANIFEST)
        try:
            manifest = read_toml(path, tool_python)
            if manifest is None:
                return None
            self.outputs = str(manifest.get("project", {}).get("outputs") or "") or None
            return {name: {**table} for name, table in manifest.get("boxes", {}).items()}
        except (ValueError, TypeError, AttributeError) as error:
            raise BoxError(f"{path} cannot be read: {error}", hint=_SYNC) from None


def _cures_for_this_torch(cures: tuple[str, ...], optional: tuple[str, ...]) -> tuple[str, ...]:
    """The cures, without those of the optional ones that this environment's torch has no use for.

    On a torch from before what a cure undoes, the code is right as it stands.
    """
    from vendorbox.runtime.cures.by_torch_release import comes_after

    torch = _torch_version()
    return tuple(cure for cure in cures if not (torch and cure in optional and comes_after(cure, torch)))


def _torch_version() -> str:
    from vendorbox.runtime.abi import abi_of

    return abi_of()["torch"] or ""


def current_target() -> str | None:
    """The target that this environment was made for.

    One that the user brought has none, unless VENDORBOX_TARGET gives it.
    """
    record = read_json(os.path.join(layout.own_prefix(), layout.ENVIRONMENT_RECORD)) or {}
    return record.get("target") or os.environ.get("VENDORBOX_TARGET") or None


def _require_files(box: Box, project: str, *, any_environment: bool) -> None:
    """Raises unless the box's files are in place, and are the pinned ones."""
    _require_same_sync(box, project)
    if box.kind == "path" and not os.path.isdir(box.checkout):
        raise BoxError(
            f"the folder of box `{box.name}` does not exist: {box.checkout}",
            hint=f"correct boxes.{box.name}.path in vendorbox.toml",
        )
    # git leaves an empty folder for a submodule that was never checked out.
    if not os.path.isdir(box.checkout) or (box.kind == "git" and not os.listdir(box.checkout)):
        raise BoxError(f"box `{box.name}` is missing from {box.checkout}", hint="run `vendorbox sync`")
    if box.commit and not box.heads:
        box.heads = _require_at_pin(box)
    if box.overlay:
        from vendorbox.runtime import overlays

        if any_environment and os.path.isdir(box.folder):
            overlays.show_new_files(box.name, box.overlay, box.checkout)
        else:
            overlays.require_current(box.name, box.overlay, box.checkout)
    for label, copy in box.pinned_copies.items():
        if copy.seen_at or os.path.exists(box.files[label]):
            copy.require_at(box.files[label], label, box.name)
        if copy.seen_at not in (None, box.files[label]):
            copy.require_not_hidden(label, box.name)
    # A copy has its links already, and a check may not change any.
    if box.data and not any_environment and box.folder == box.home and layout.CHECK_VARIABLE not in os.environ:
        from vendorbox.runtime.outputs.data import show_data

        show_data(project, box)
    for root in box.root_folders():
        if not os.path.isdir(root):
            raise BoxError(
                f"a root of box `{box.name}` does not exist: {root}",
                hint=f"correct boxes.{box.name}.roots in vendorbox.toml",
            )
        box.names_in_roots.update(name.partition(".")[0] for name in os.listdir(root))
    box.is_in_place = not any_environment


def _require_same_sync(box: Box, project: str) -> None:
    """Raises if the box was synced to another version since this process, or the one that started it, began."""
    if layout.change_time(box.state_file) != box.synced_at or os.environ.get(layout.VERSIONS_VARIABLE):
        from vendorbox.runtime.pins import moves

        moves.require_same_record(box)
        moves.require_as_handed_over(box, project)


def _require_at_pin(box: Box) -> dict[str, str]:
    """The commits that a git box is at. The usual case, a detached HEAD at the pin, takes two small reads."""
    if len(box.commits) == 1 and layout.text_of(os.path.join(layout.git_store(box.checkout), "HEAD")) == box.commit:
        return box.commits
    from vendorbox.runtime.pins import moves

    return moves.require_at_pin(box)


def require_unmoved(box: Box, written: int) -> None:
    """Raises if a file of the box, which has this time, may be of another version than those before it."""
    if written >= box.unmoved_until:
        from vendorbox.runtime.pins import moves

        moves.require_unmoved(box, written)


def _require_target(box: Box) -> None:
    if box.targets and not box.is_for(current_target()):
        raise BoxError(
            f"box `{box.name}` is only for {', '.join(box.targets)}, and this is target `{current_target()}`",
            hint=f"run it there, or add `{current_target()}` to boxes.{box.name}.targets and run `vendorbox sync`",
        )


def _require_private_packages(box: Box) -> None:
    if box.private_folder is not None:
        installed = read_json(os.path.join(box.private_folder, layout.PRIVATE_RECORD)) or {}
        if installed.get("requires") != box.private:
            raise BoxError(
                f"the private packages of box `{box.name}` are not installed for {sys.executable}",
                hint=f"{_SYNC}, with --env if that environment is your own",
            )
        box.private_versions = installed.get("locked")
        box.names_in_roots.update(name.partition(".")[0] for name in os.listdir(box.private_folder))


def _record_of_plain_folder(name: str, table: dict[str, Any]) -> dict[str, Any]:
    for key, value in table.items():
        if key == "side-effects":
            is_valid = value in ("keep", "restore")
            wanted = '"keep" or "restore"'
        elif key == "path":
            is_valid = isinstance(value, str)
            wanted = "a string"
        else:
            is_valid = isinstance(value, list) and all(isinstance(entry, str) for entry in value)
            wanted = "a list of strings"
        if not is_valid:
            raise BoxError(f"boxes.{name}.{key} in {layout.MANIFEST} is not valid", hint=f"give it as {wanted}")
    uncured = (entry.partition(" in ")[0] for entry in table.get("uncured", []))
    require_known_cures([*table.get("cures", []), *table.get("inferred-cures", []), *uncured])
    return {"roots": ["."], **table, "kind": "path", "source": table["path"], "folder": table["path"]}


_current: list[Lab] = []


def current_lab() -> Lab:
    """The project of this process. It is found once, so that a later `chdir` changes nothing."""
    if not _current:
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        starts = [os.getcwd()]
        if script:
            starts.append(os.path.dirname(os.path.abspath(script)))
        if os.path.basename(os.path.dirname(os.path.dirname(layout.RUNTIME))) == layout.RUNTIME_COPY:
            starts.append(layout.RUNTIME)  # a copy that `sync` made lies in its project
        lab = Lab(layout.require_project(*starts))
        _require_frozen(lab, starts)
        _current.append(lab)
    return _current[0]


def _require_frozen(lab: Lab, starts: list[str]) -> None:
    """Raises if this is a snapshot's job, and would run code that is not the snapshot's."""
    nearest = layout.nearest_project(*starts) if os.environ.get("VENDORBOX_PROJECT") else lab.root
    if nearest not in (None, lab.root) or os.path.exists(os.path.join(lab.state_folder, layout.FROZEN)):
        from vendorbox.runtime.pins.snapshots import Frozen, require_not_overruled

        require_not_overruled(nearest or lab.root, lab.root)
        frozen = Frozen(lab.root)
        frozen.require_own_path()
        frozen.require_same_packages(sys.prefix)


def set_current_lab(lab: Lab) -> None:
    """Settles the project of this process, unless it has one. A worker is handed its parent's."""
    if not _current:
        _current.append(lab)


def notice_new_files(name: str) -> None:
    """Lets a box that is in use see what has been put into its checkout since."""
    box = current_lab().boxes.get(name)
    if box and box.overlay and box.is_in_place:
        from vendorbox.runtime.overlays import look_again

        look_again(box, box.overlay)


def find_box(name: str) -> Box:
    """A box that is ready. A notebook outlives `vendorbox add`, so a miss reads the project again."""
    lab = current_lab()
    if name not in lab.boxes:
        fresh = type(lab)(lab.root)
        fresh.box(name)
        lab.boxes = {**fresh.boxes, **lab.boxes}
        lab.unready = fresh.unready
    return lab.box(name)
