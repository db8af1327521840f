"""The state that `sync` leaves for the runtime, for `run`, and for the next `sync`."""

import hashlib
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name

from vendorbox.project.hashed_forms import hashed_form
from vendorbox.project.lock import Lock, PackageSet, Pin
from vendorbox.project.manifest.boxes import ALWAYS_SHARED, BoxSpec
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import layout
from vendorbox.runtime.state import table_checksum
from vendorbox.runtime.stored_json import read_json
from vendorbox.support.files import bytes_of, write_record
from vendorbox.support.urls import without_credentials


@dataclass(frozen=True)
class State:
    """What the last sync put in place."""

    lock: str | None  # the fingerprint of the lock that was synced
    boxes: Mapping[str, Mapping[str, Any]]

    def is_current(self, project: Project, manifest: Manifest, lock: Lock) -> bool:
        """Whether the boxes were synced as they now stand. A change to comments or checks does not count."""
        same_lock = self.lock == layout.fingerprint(str(project.lock_path))
        return same_lock and self.boxes == _box_records(manifest, lock)


def read_state(project: Project) -> State | None:
    """The state of the last sync, or None if there is none that this release can read."""
    record = read_json(str(project.state_entry(StateEntry.STATE)))
    return State(record["lock"], record["boxes"]) if record else None


def write_state(
    project: Project,
    manifest: Manifest,
    lock: Lock,
    targets: Mapping[str, Any],
    env: Path | None,
    read: Callable[[Path], bytes | None] = bytes_of,
    workspace: Path | None = None,
) -> None:
    """Records a finished sync, which tells the runtime that the project is ready.

    `targets` says what each needs of a machine. `read` gives the manifest and the lock as they were synced.
    `workspace` is the folder of the uv.lock that it has joined.
    """
    write_record(
        project.state_entry(StateEntry.STATE),
        {
            "lock": layout.fingerprint_of(read(project.lock_path) or b""),
            "lock-sha256": hashlib.sha256(read(project.lock_path) or b"").hexdigest(),
            "manifest": layout.fingerprint_of(read(project.manifest_path) or b""),
            "targets": targets,
            "env": str(env) if env else None,
            "tool-python": os.path.realpath(sys.executable),  # reads the manifest for a Python that cannot
            "uv": os.path.relpath(workspace, project.root) if workspace else None,
            "libraries": folders_for_boxes(manifest, lock.main_sets),
            "outputs": manifest.outputs,
            "boxes": _box_records(manifest, lock),
            "downloads": download_records(manifest),
            "submodules": {
                name: {each.path: each.commit for each in pin.submodules}
                for name, pin in lock.boxes.items()
                if pin.submodules
            },
        },
    )


def folders_for_boxes(manifest: Manifest, mains: Iterable[PackageSet]) -> list[str]:
    """The lab's editable packages that boxes need, such as its fork of a library. They count as installed."""
    required = {canonicalize_name(each.name) for box in manifest.boxes.values() for each in box.requirements.requires}
    packages = (each for main in mains for each in main.every_package if each.editable)
    return sorted({str(each.folder) for each in packages if each.name in (*required, *ALWAYS_SHARED)} - {"."})


def remember_env(project: Project, python: Path) -> None:
    """Writes down the interpreter of --env alone, for a command that syncs nothing."""
    file = project.state_entry(StateEntry.STATE)
    never_synced: dict[str, Any] = {"lock": None, "manifest": None, "targets": {}, "boxes": {}}
    write_record(file, (read_json(str(file)) or never_synced) | {"env": str(python)})


def private_lines(box: BoxSpec) -> list[str]:
    """A box's private requirements as text, which the runtime compares with what its folder was filled for."""
    return sorted(without_credentials(str(requirement)) for requirement in box.private)


def overlay_plan(box: BoxSpec, pin: Pin) -> str | None:
    """A checksum of all that the manifest and the lock ask of a box's overlay. None if it needs no overlay."""
    if not box.has_overlay:
        return None
    placed = [(file.to, file.content if file.is_tree else file.sha256) for file in box.files]
    deciding = (pin.commit, pin.submodules, pin.file, pin.patches, box.build, box.build and box.roots, placed)
    where_set = [each for each in (sorted(box.data), [file.name for file in pin.lfs_files]) if each]
    described = hashed_form((*deciding, *where_set)).encode("ascii", "backslashreplace")
    return f"{zlib.crc32(described):08x}"


def download_records(manifest: Manifest) -> list[dict[str, Any]]:
    """For each address that a pinned file stands in for, what the runtime needs to serve that file."""
    records = []
    for box, file in manifest.pinned_files():
        from vendorbox.runtime.pinned.addresses import DEFAULT_REVISION, download_key, hub_address

        place = file.content if file.is_folder else file.place
        record = {"box": box, "name": file.name, "sha256": file.sha256, "place": place}
        for url in filter(None, (file.url, file.serves)):
            if address := hub_address(url):
                revision = address.revision or DEFAULT_REVISION
                if re.fullmatch("[0-9a-f]{40}", revision):  # a commit stands for the branch that it was on
                    revisions = [revision, file.rev or DEFAULT_REVISION]
                else:  # huggingface_hub needs something like a commit, and that comes first
                    revisions = [file.sha256[:40], revision]
                hub = {"kind": address.kind, "repo": address.repo, "revisions": revisions, "path": address.path}
                records.append({**record, "hub": hub})
            if url.startswith(("http://", "https://")) and not file.is_folder:
                records.append({**record, "key": download_key(url)})
    return records


def _box_records(manifest: Manifest, lock: Lock) -> dict[str, dict[str, Any]]:
    return {name: box_record(box, lock.boxes[name]) for name, box in manifest.boxes.items()}


def box_record(box: BoxSpec, pin: Pin) -> dict[str, Any]:
    """All that the runtime needs to know of a box, as the state holds it."""
    # Folders are relative, to the project or to the state's folder, so that a project can be moved.
    folders = {"git": f"external/{box.name}", "path": str(box.origin)}
    unpacked = (StateEntry.SOURCES.path_in(Path()) / box.name).as_posix()
    return {
        "kind": box.origin.kind,
        "source": str(box.origin),
        "folder": folders.get(box.origin.kind, unpacked),
        "roots": list(box.roots),
        "commit": pin.commit,
        "sha256": pin.file.sha256 if pin.file else None,
        "private": private_lines(box),
        "isolated": box.isolation is not None,
        "device": box.isolation and box.isolation.device,
        "needs": list(box.needs),
        "cures": list(box.cures),
        # Only where a box has them: a snapshot's state cannot be written anew, and must still compare as equal.
        **{key: list(ids) for key, ids in (("inferred-cures", box.inferred_cures), ("uncured", box.uncured)) if ids},
        **({"data": dict(box.data)} if box.data else {}),
        "stubs": list(box.stubs),
        "side-effects": box.side_effects,
        "targets": box.targets and list(box.targets),
        "patches": {patch.name: patch.sha256 for patch in pin.patches},
        "files": {file.name: [file.content, file.to] for file in box.files},
        "overlay": overlay_plan(box, pin),
        "built": box.build is not None,
        "table": table_checksum(box.written),
    }
