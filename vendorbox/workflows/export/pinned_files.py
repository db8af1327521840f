"""The pinned files in a standalone release, where they are plain copies."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vendorbox.engine.ready import ReadyProject
from vendorbox.project.manifest.pinned_files import PinnedFile
from vendorbox.project.paths import Project
from vendorbox.project.state import download_records
from vendorbox.runtime import standalone
from vendorbox.sources.pinned_files import copies_in
from vendorbox.support.urls import without_share_keys


@dataclass(frozen=True)
class ReleasedFile:
    """A pinned file in a release, and where it came from."""

    name: str
    path: str
    url: str


def copy_pinned_file(project: Project, file: PinnedFile, place: Path, top: Path) -> ReleasedFile:
    """Copies a file or a tree into a release, unless it is there. `place` is its box's folder in the release."""
    path = place / file.to if file.to else Path(standalone.FOLDER, file.content)
    for name, copy in copies_in(project, file).items():
        if not (top / path / name).exists():
            (top / path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(copy.stored, top / path / name)
    is_published = file.url.startswith(("http://", "https://", "hf://"))
    source = without_share_keys(file.url) if is_published else "a copy that the authors keep"
    return ReleasedFile(file.name, path.as_posix(), source)


def released_downloads(
    ready: ReadyProject, released: Mapping[str | None, Sequence[ReleasedFile]]
) -> list[dict[str, Any]]:
    """The records by which a release serves downloads. An archive that was unpacked is not in it."""
    paths = {(box, file.name): file.path for box, files in released.items() for file in files}
    pinned = {(box, file.name): file for box, file in ready.manifest.pinned_files()}
    records = []
    for record in download_records(ready.manifest):
        key = record["box"], record["name"]
        if key in paths and not pinned[key].unpack:
            records.append({**record, "place": paths[key], "released": list(copies_in(ready.project, pinned[key]))})
    return records
