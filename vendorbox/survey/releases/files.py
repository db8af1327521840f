"""The files of one release, read from its wheel or its source archive. None of them is run."""

import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from vendorbox.errors import VendorboxError

_COMPILED_SOURCES = (".c", ".cc", ".cpp", ".cu", ".pyx", ".rs", ".f", ".f90")
_SOURCE_FOLDERS = ("src", "lib", "python")
_BINARIES = (".so", ".pyd")
_TEXTS = (".py", ".pyi", "pyproject.toml", "setup.cfg")
_CALLS_A_COMPILER = re.compile(r"ext[-_]modules|Extension|maturin|meson|scikit.build|cmake|numpy\.distutils", re.I)
_LARGEST_FILE = 4 << 20


class ReleaseFiles:
    """A release's Python files, by the paths that they would be installed at."""

    def __init__(self, archive: Path, name: str) -> None:
        """`name` is the archive's own."""
        try:
            members = dict(_tar_members(archive) if tarfile.is_tarfile(archive) else _zip_members(archive))
        except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error) as error:
            raise VendorboxError(f"{name} is not a whole archive", hint="check your package index") from error
        wrapper = r"^[^/]+\.data/p\w+lib/" if name.endswith(".whl") else r"^(\./)?[^/]+/"
        self._contents = {re.sub(wrapper, "", path): content for path, content in members.items()}
        roots = tuple(f"{folder}/" for folder in _SOURCE_FOLDERS if not self.is_package(folder))
        self._contents |= {
            path.partition("/")[2]: each for path, each in self._contents.items() if path.startswith(roots)
        }

    @property
    def compiles(self) -> bool:
        """Whether building this source archive would call a compiler."""
        scripts = "".join(self._text(name) for name in ("setup.py", "setup.cfg", "pyproject.toml"))
        has_sources = any(path.lower().endswith(_COMPILED_SOURCES) for path in self._contents)
        return has_sources and _CALLS_A_COMPILER.search(scripts) is not None

    def has_module(self, module: str) -> bool:
        """Whether it has a module or a package of this name, compiled or not."""
        stem = module.replace(".", "/")
        return any(
            path == f"{stem}.py" or path.startswith(f"{stem}/") or _is_binary_of(stem, path) for path in self._contents
        )

    def source_of(self, module: str) -> str:
        """A module's text. Empty if it has none."""
        stem = module.replace(".", "/")
        return self._text(f"{stem}.py") or self._text(f"{stem}/__init__.py") or self._text(f"{stem}.pyi")

    def is_package(self, module: str) -> bool:
        """Whether a module has an `__init__.py`."""
        return f"{module.replace('.', '/')}/__init__.py" in self._contents

    def sources_with(self, pattern: str) -> Iterator[str]:
        """The texts that have a match for a pattern, apart from tests."""
        wanted = re.compile(pattern.encode())
        return (self._text(path) for path in self._modules if wanted.search(self._contents[path]))

    @cached_property
    def _modules(self) -> list[str]:
        return [path for path in self._contents if path.endswith((".py", ".pyi")) and not re.search(r"\btests?/", path)]

    def _text(self, path: str) -> str:
        return self._contents.get(path, b"").decode("utf-8-sig", "replace")


def _is_binary_of(stem: str, path: str) -> bool:
    return path.startswith(f"{stem}.") and path.endswith(_BINARIES)


def _is_read(path: str, size: int) -> bool:
    return path.endswith(_TEXTS) and size <= _LARGEST_FILE


def _zip_members(archive: Path) -> Iterator[tuple[str, bytes]]:
    with zipfile.ZipFile(archive) as opened:
        for member in opened.infolist():
            yield member.filename, opened.read(member) if _is_read(member.filename, member.file_size) else b""


def _tar_members(archive: Path) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(archive) as opened:
        for member in opened:
            content = opened.extractfile(member) if member.isfile() and _is_read(member.name, member.size) else None
            yield member.name, content.read() if content else b""
