"""Gives a snapshot its own copy of each package that the lab takes from a path, wherever that lies."""

import os
from pathlib import Path

from vendorbox.engine.ready import ReadyProject
from vendorbox.environment.uv_project.environment import UvEnvironment
from vendorbox.project.manifest.dependencies.places import ORIGINAL, Places
from vendorbox.project.paths import Project
from vendorbox.support.copying import copy_file
from vendorbox.support.files import write_atomically
from vendorbox.support.logins import copy_without_logins, lists_sources


class PathPackages:
    """The folders and files behind the lab's dependencies, and their places in the snapshot."""

    def __init__(self, ready: ReadyProject, copy: Project) -> None:
        project = ready.project
        pyproject = ready.manifest.pyproject
        self._root = project.root
        self._copy = Places(copy.root)
        self._packages = pyproject.dependencies.local_packages if pyproject else []
        self._places = pyproject.dependencies.root.places if pyproject else Places(project.root)
        folders = [each.place for each in self._packages if each.folder]
        if isinstance(ready.environment, UvEnvironment):  # then uv.lock names them
            packages = ready.environment.locked.packages
            folders += [self._places.locate(each.folder) for each in packages if each.folder and each.folder != "."]
        # What a snapshot has copied before comes along with its state folder.
        self.folders = [each for each in folders if not each.is_relative_to(self._places.copies)]

    @property
    def holders(self) -> list[Path]:
        """Those folders, and the ones that hold a package's file. None may become a link to the original."""
        return [*self.folders, *(each.place.parent for each in self._packages if not each.folder)]

    @property
    def inside(self) -> set[Path]:
        """The folders in the project."""
        return {each for each in self.folders if each.is_relative_to(self._root)}

    @property
    def outside(self) -> set[Path]:
        """The outermost folders that lie elsewhere."""
        others = set(self.folders) - self.inside
        return {each for each in others if others.isdisjoint(each.parents)}

    def moves(self) -> dict[Path, Path]:
        """Where those folders go. An editable install may name one with its links resolved."""
        moves = {each: self._copy.copy_of(each) for each in self.outside}
        for folder in self.inside:
            if not folder.resolve().is_relative_to(self._root):
                moves[folder.resolve()] = self._copy.root / folder.relative_to(self._root)
        return {old.resolve(): new for old, new in moves.items()} | moves

    def copy_files(self) -> None:
        """Copies what else was read and is not there yet, such as wheels. From then on, paths lead to the copies."""
        places = self._places
        for file in places.looked_at:
            is_outside = not (file.is_relative_to(self._root) or file.is_relative_to(places.copies))
            if is_outside and file.is_file() and not os.path.lexists(copied := self._copy.copy_of(file)):
                copied.parent.mkdir(parents=True, exist_ok=True)
                if lists_sources(file):
                    copy_without_logins(file, copied)
                else:
                    copy_file(file, copied)
        if self._packages or self._copy.copies.exists():
            write_atomically(self._copy.copies / ORIGINAL, os.fsencode(places.origin))
