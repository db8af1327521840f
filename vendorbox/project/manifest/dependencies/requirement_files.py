"""The requirements files that setuptools' `dynamic` table names."""

import ast
import configparser
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qs, urlencode

from packaging.requirements import Requirement

from vendorbox.project.manifest.dependencies.places import Places, joined, path_in
from vendorbox.project.tables import Table
from vendorbox.support.files import parse_toml
from vendorbox.support.urls import is_url, without_credentials

_UNNAMED = re.compile(r"(?P<place>.+?)(?P<extras>\[[^\]]*\])?(?P<marker>\s*;.*)?")


class Declared(NamedTuple):
    """A requirement as a project states it, before any source applies."""

    requirement: Requirement
    editable: bool = False


def read_listed(table: Table, folder: Path, places: Places) -> tuple[Declared, ...]:
    """The requirements in the files under a table's key `file`. Their paths start from the project's `folder`."""
    file = table.values.get("file")
    reader = _Reader(table, folder, places)
    names = [file] if isinstance(file, str) else table.strings("file")
    return tuple(each for name in names for each in reader.read(joined(folder, name)))


class _Reader:
    def __init__(self, table: Table, folder: Path, places: Places) -> None:
        self._table = table
        self._folder = folder
        self._places = places
        self._seen: set[Path] = set()

    def read(self, file: Path) -> Iterator[Declared]:
        if file in self._seen:
            return
        self._seen.add(file)
        text = self._places.read(file)
        if text is None:
            name = self._places.from_project(file)
            raise self._table.error("file", f"names {name}, which does not exist", "correct the path")
        for written in re.sub(r"\\\r?\n", " ", text).splitlines():
            line = re.sub(r"(^|\s)#.*|\s--hash[=\s]\S+", "", written).strip()
            if included := re.fullmatch(r"(?:-r|--requirement)[\s=]*(.+)", line):
                yield from self.read(joined(file.parent, included[1].strip("\"'")))
            elif editable := re.fullmatch(r"(?:-e|--editable)[\s=]*(.+)", line):
                yield Declared(self._requirement(editable[1].strip("\"'"), is_path=True), editable=True)
            elif line.startswith("-"):
                hint = "name an index under [[tool.uv.index]], and bounds under tool.uv.constraint-dependencies"
                raise self._table.error("file", f"holds {without_credentials(line)!r}, which is an option of pip", hint)
            elif line:
                yield Declared(self._requirement(line, is_path=line.startswith((".", "/", "file:", "$"))))

    def _requirement(self, line: str, *, is_path: bool) -> Requirement:
        found = _UNNAMED.fullmatch(line)
        if found is None or re.match(r"[\w.-]+\s*(\[[^\]]*\])?\s*@", line) or not (is_path or is_url(line)):
            return self._table.requirement("file", line)
        address, _, fragment = found["place"].partition("#")
        keys = {key: values[0] for key, values in parse_qs(fragment).items()}
        name = keys.pop("egg", None)
        if (path := path_in(address)) is not None:
            name = name or self._name_at(joined(self._folder, path))
            address = "file:" + path.replace("%", "%25").replace(" ", "%20")
        if not name:
            problem = f"holds {without_credentials(line)!r}, whose package cannot be named without running code"
            raise self._table.error("file", problem, "check the path, or add #egg=NAME to it")
        address += f"#{urlencode(keys, safe='/')}" if keys else ""
        return self._table.requirement("file", f"{name}{found['extras'] or ''} @ {address} {found['marker'] or ''}")

    def _name_at(self, path: Path) -> str | None:
        """The name that a package's file has, or that its folder states."""
        if self._places.find(path).is_file():
            return re.split(r"-\d", path.name)[0]
        file = path / "pyproject.toml"
        stated = parse_toml(self._places.read(file) or "", self._places.from_project(file))
        settings = configparser.ConfigParser(interpolation=None)
        with suppress(configparser.Error):
            settings.read_string(self._places.read(path / "setup.cfg") or "")
        name = stated.get("project", {}).get("name") or stated.get("tool", {}).get("poetry", {}).get("name")
        return name or settings.get("metadata", "name", fallback=None) or self._name_in_script(path / "setup.py")

    def _name_in_script(self, script: Path) -> str | None:
        with suppress(SyntaxError):
            for node in ast.walk(ast.parse(self._places.read(script) or "")):
                if isinstance(node, ast.Call) and ast.unparse(node.func).endswith("setup"):
                    for keyword in node.keywords:
                        if keyword.arg == "name" and isinstance(keyword.value, ast.Constant):
                            return str(keyword.value.value)
        return None
