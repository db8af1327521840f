"""The entries of `files` in a change's manifest."""

from collections.abc import Mapping
from typing import Any

from vendorbox.engine.change import Change
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.file_editing import set_files
from vendorbox.project.manifest.pinned_files import PinnedFile


def files_of(manifest: Manifest, box: str | None) -> tuple[PinnedFile, ...]:
    """The pinned files of a box, or with none the lab's own."""
    return manifest.box(box).files if box else manifest.files


def write_entry(change: Change, box: str | None, name: str, entry: Mapping[str, Any] | None) -> None:
    """Sets an entry, or takes it out for None. A box's `files` replace its recipe's, so those are written out first."""
    spec = change.manifest.box(box) if box else None
    from_recipe = change.manifest.recipes[spec.recipe].box.written.get("files", {}) if spec and spec.recipe else {}
    with change.editing_manifest() as text:
        if spec and "files" not in spec.written:
            set_files(text, box, from_recipe)
        set_files(text, box, {name: entry})
        if spec and from_recipe and not text.has_key(spec.name, "files"):
            text.set_box_keys(spec.name, {"files": {}})
