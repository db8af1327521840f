"""What the folder of a package says of itself: the lab's own, or one that the lab depends on."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from vendorbox.project.manifest.dependencies.places import Places, joined
from vendorbox.project.manifest.dependencies.requirement_files import Declared, read_listed
from vendorbox.project.tables import Table
from vendorbox.support.files import parse_toml

PYPROJECT = "pyproject.toml"
BUILD_FILES = (PYPROJECT, "setup.py", "setup.cfg")
_READ_BY_SCRIPTS = ("*requirements*.txt", "*requirements*.in", "requirements/*.txt", "requirements/*.in")


class PackageFolder:
    """A folder with its pyproject.toml, which may be absent."""

    def __init__(self, path: Path, places: Places) -> None:
        self.path = path
        self.places = places
        self.file = places.from_project(path / PYPROJECT)
        self.document = Table(parse_toml(places.read(path / PYPROJECT) or "", self.file), self.file)
        self.project = self.document.table("project")
        self.uv = self.document.table("tool").table("uv")

    @property
    def name(self) -> str | None:
        """The normal form of its name, if pyproject.toml states one."""
        name = self.project.get("name", str)
        return name and canonicalize_name(name)

    @property
    def build_requires(self) -> tuple[Requirement, ...]:
        """What building it takes."""
        system = self.document.table("build-system")
        return system.requirements("requires") if "requires" in system else (Requirement("setuptools"),)

    @cached_property
    def requires(self) -> tuple[Declared, ...] | None:
        """Its dependencies. None where only its build backend can tell them."""
        if "dependencies" in self.project.strings("dynamic"):
            listed = self._dynamic.table("dependencies")
            return read_listed(listed, self.path, self.places) if "file" in listed else None
        return tuple(map(Declared, self.project.requirements("dependencies"))) if "project" in self.document else None

    @cached_property
    def extras(self) -> Mapping[str, tuple[Declared, ...]] | None:
        """The dependencies of each extra. None where only its build backend can tell them."""
        if "optional-dependencies" in self.project.strings("dynamic"):
            listed = self._dynamic.table("optional-dependencies")
            files = {name: listed.table(name) for name in listed.values}
            return {canonicalize_name(k): read_listed(v, self.path, self.places) for k, v in files.items()} or None
        table = self.project.table("optional-dependencies")
        return {canonicalize_name(name): tuple(map(Declared, table.requirements(name))) for name in table.values}

    @property
    def _dynamic(self) -> Table:
        return self.document.table("tool").table("setuptools").table("dynamic")

    def digest(self) -> str:
        """A hash of the files from which a build backend usually takes the dependencies, whatever their line ends."""
        folder = self.places.find(self.path)
        self.places.find(self.path / "requirements")
        lists = {file.relative_to(folder).as_posix() for pattern in _READ_BY_SCRIPTS for file in folder.glob(pattern)}
        texts = [(self.places.read(self.path / name) or "").splitlines() for name in (*BUILD_FILES, *sorted(lists))]
        return hashlib.sha256(ascii(texts).encode()).hexdigest()[:16]

    @cached_property
    def workspace(self) -> "PackageFolder | None":
        """The root of the uv workspace that it belongs to, which may be itself."""
        if "workspace" in self.uv:
            return self
        above = next((each for each in self.path.parents if self.places.find(each / PYPROJECT).is_file()), None)
        if above is None or "workspace" not in (self.places.read(above / PYPROJECT) or ""):
            return None
        root = PackageFolder(above, self.places)
        return root if self.path in root.member_paths else None

    @cached_property
    def member_paths(self) -> list[Path]:
        """The folders of the other members, if it is the root of a workspace."""
        table = self.uv.table("workspace")
        members, excluded = (self._matching(table.strings(key)) for key in ("members", "exclude"))
        return sorted(path for path in members - excluded if self.places.find(path / PYPROJECT).is_file())

    @cached_property
    def members(self) -> Mapping[str, "PackageFolder"]:
        """The packages of the workspace of which it is the root, by name."""
        folders = [self, *(PackageFolder(path, self.places) for path in self.member_paths)]
        return {each.name: each for each in folders if each.name}

    def _matching(self, patterns: tuple[str, ...]) -> set[Path]:
        found = set()
        for pattern in patterns:
            parts = joined(self.path, pattern).parts
            plain = next((place for place, part in enumerate(parts) if set(part) & set("*?[")), len(parts))
            start = Path(*parts[:plain])
            folder = self.places.find(start)
            matches = folder.glob("/".join(parts[plain:])) if parts[plain:] else [folder]
            found |= {start / each.relative_to(folder) for each in matches}
        return found
