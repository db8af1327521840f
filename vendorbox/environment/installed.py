"""What an environment holds, read from its metadata without running it."""

import contextlib
import csv
import io
import itertools
import re
from collections import defaultdict
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from vendorbox.support.files import read_text, write_atomically


class Installed:
    """The packages in some folders. Of two with the same name the first counts, as in an import."""

    def __init__(self, folders: Iterable[str | Path]) -> None:
        import importlib_metadata  # a sync with nothing to do never gets here

        self._distributions: dict[str, Any] = {}
        self.versions: dict[str, str] = {}
        for distribution in importlib_metadata.distributions(path=[str(folder) for folder in folders]):
            # A killed installer can leave a folder with no metadata in it.
            if distribution.read_text("METADATA") or distribution.read_text("PKG-INFO"):
                name = canonicalize_name(distribution.name)
                self._distributions.setdefault(name, distribution)
                self.versions.setdefault(name, distribution.version)

    def others_than(self, names: Container[str]) -> list[str]:
        """The packages that are not among these, each as `NAME==VERSION`."""
        return [f"{name}=={version}" for name, version in sorted(self.versions.items()) if name not in names]

    def read_file(self, name: str, path: str) -> str:
        """The text of a file that a package has installed; empty if there is none."""
        file = Path(self._distributions[name].locate_file(path))
        return read_text(file) if file.is_file() else ""

    def files(self, name: str) -> dict[str, Path]:
        """The files that a package has installed, by the paths in its record."""
        distribution = self._distributions[name]
        rows = filter(None, csv.reader((distribution.read_text("RECORD") or "").splitlines()))
        return {row[0]: Path(distribution.locate_file(row[0])) for row in rows}

    def requirements(self, name: str) -> list[Requirement]:
        """All that a package requires, whatever the markers say. Lines that are not valid are left out."""
        found = []
        for line in self._distributions[name].requires or ():
            with contextlib.suppress(InvalidRequirement):
                found.append(Requirement(line))
        return found

    def installer(self, name: str) -> str:
        """The program that installed a package, such as `pip` or `conda`."""
        return (self._distributions[name].read_text("INSTALLER") or "").strip()

    def requirement(self, name: str, other: str) -> SpecifierSet:
        """The versions of `other` that a package always needs."""
        lines = [line for line in self._distributions[name].requires or () if re.match(rf"{other}(?![\w.-])", line)]
        return next((each.specifier for each in map(Requirement, lines) if each.marker is None), SpecifierSet())

    def overlaps(self) -> list[tuple[str, str]]:
        """Pairs that own the same files, such as OpenCV and its headless build. uv does not tell."""
        owners = defaultdict(list)
        for name in sorted(self._distributions):
            for path, _, size in self._record(name):
                # Old-style namespace packages all ship the same empty __init__.py.
                if size not in ("", "0") and path.endswith((".py", ".so", ".pyd")):
                    owners[path].append(name)
        return sorted({pair for names in owners.values() for pair in itertools.combinations(names, 2)})

    def give_up_shared_files(self, leaving: set[str]) -> None:
        """Strikes the files that others own too from some packages' records, so that uninstalling leaves those."""
        kept = {row[0] for name in self._distributions.keys() - leaving for row in self._record(name)}
        for name in leaving & self._distributions.keys():
            rows = self._record(name)
            own = [row for row in rows if row[0] not in kept]
            record = next((row[0] for row in rows if re.fullmatch(r"[^/]+\.dist-info/RECORD", row[0])), None)
            if record and own != rows:
                csv.writer(text := io.StringIO(), lineterminator="\n").writerows(own)
                write_atomically(Path(self._distributions[name].locate_file(record)), text.getvalue().encode())

    def _record(self, name: str) -> list[list[str]]:
        """The path, hash and size of each file that a package has installed."""
        return list(filter(None, csv.reader((self._distributions[name].read_text("RECORD") or "").splitlines())))
