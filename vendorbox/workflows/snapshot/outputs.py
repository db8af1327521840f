"""A snapshot's outputs. They begin as a copy of the project's, and lie beside those, to outlive the snapshot."""

import logging
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.runtime import layout, trees
from vendorbox.runtime.outputs import place
from vendorbox.runtime.outputs.box_copy import BoxCopy
from vendorbox.runtime.outputs.contents import is_large_data_set
from vendorbox.runtime.outputs.data import data_places
from vendorbox.runtime.privacy import is_secret_file
from vendorbox.support.copying import copy_file
from vendorbox.support.destination import MadePaths

log = logging.getLogger(__name__)


def outputs_in(project: Project, manifest: Manifest) -> list[Path]:
    """What `run --box` has made in the project's folder for outputs, which is no part of the lab's own files."""
    parent = Path(place.path_from(str(project.root), place.as_written(manifest.outputs)))
    made = [path for path in parent.glob("*") if place.is_outputs_folder(str(path))]
    ignore = parent / layout.GIT_IGNORE
    return [*made, ignore] if layout.text_of(str(ignore)) == place.IGNORE_ALL.strip() else made


def data_folders(project: Project, manifest: Manifest) -> list[Path]:
    """Where the boxes' `data` is."""
    places = (data_places(str(project.root), box.data).values() for box in manifest.boxes.values())
    return [Path(path) for each in places for path in each]


def copy_outputs(project: Project, copy: Project, manifest: Manifest, made: MadePaths) -> None:
    """Gives a snapshot's jobs what earlier runs have written, such as a checkpoint to resume from."""
    for name in manifest.boxes:
        original = Path(place.outputs_folder(str(project.root), manifest.outputs, name))
        if not place.is_outputs_folder(str(original)):
            continue
        folder = Path(place.outputs_folder(str(copy.root), manifest.outputs, name))
        log.info("Copying the outputs of box `%s` to %s, where this snapshot's will go", name, folder)
        place.make_parent(str(folder))
        folder.mkdir()
        made.add_tree(folder)
        shutil.copymode(original, folder)
        for path in _written_in(original, original, BoxCopy(str(original))):
            copied = folder / path.relative_to(original)
            copied.parent.mkdir(parents=True, exist_ok=True)
            if path.is_symlink():
                inner = path.resolve().is_relative_to(original)  # as `latest.pth` is
                copied.symlink_to(os.path.relpath(path.resolve(), path.parent) if inner else path.resolve())
            elif path.is_file():
                copy_file(path, copied, owner_only=is_secret_file(str(path)))
            elif is_large_data_set(str(path)):
                log.info("  sharing %s, which is too large", path)
                copied.symlink_to(path)
            elif path.is_dir():
                copied.mkdir()
        usual = place.usual_folder(str(copy.root), manifest.outputs, name)
        place.link_from_snapshot(str(copy.root), usual, str(folder))


def _written_in(folder: Path, top: Path, box_copy: BoxCopy) -> Iterator[Path]:
    """All in an outputs folder but the box's own files, which the snapshot's first run places."""
    for path in sorted(folder.iterdir()):
        if path.name in trees.LEFT_OUT or box_copy.is_untouched(path.relative_to(top).as_posix()):
            continue
        yield path
        if path.is_dir() and not path.is_symlink() and not is_large_data_set(str(path)):
            yield from _written_in(path, top, box_copy)
