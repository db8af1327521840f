"""A project's copies of its pinned files. With them it needs neither the cache nor the network."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path

from vendorbox.project.hard_links import link_or_copy
from vendorbox.project.paths import Project
from vendorbox.project.pinned_files import PinnedFile

_AS_FETCHED = 1_000_000_000  # as its time, so that a write into it shows without a hash of gigabytes


def is_in_place(project: Project, file: PinnedFile) -> bool:
    path = project.state_folder / file.place
    return path.is_file() and path.stat().st_mtime == _AS_FETCHED


def place_files(project: Project, files: Iterable[PinnedFile], *, offline: bool) -> None:
    for file in (each for each in files if not is_in_place(project, each)):
        from vendorbox.sources.download import provide
        from vendorbox.sources.release import address_of

        _place(
            provide(address_of(file.url, project.root), file.sha256, offline=offline), project.state_folder / file.place
        )


def _place(fetched: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{path.name}.new")
    staged.unlink(missing_ok=True)
    link_or_copy(fetched, staged)
    staged.chmod(0o444)
    os.utime(staged, (_AS_FETCHED, _AS_FETCHED))
    staged.replace(path)


def remove_other_files(project: Project, files: Iterable[PinnedFile]) -> None:
    wanted = {file.sha256 for file in files}
    for folder in project.state_folder.glob("files/*"):
        if folder.name not in wanted:
            shutil.rmtree(folder)
