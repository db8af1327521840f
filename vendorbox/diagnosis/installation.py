"""What this machine can add to a log that was written on it. Files are read, and never run."""

import ast
import os
import re
from collections.abc import Iterable
from pathlib import Path

from vendorbox.diagnosis.frames import Frame, packages_folder_of
from vendorbox.errors import VendorboxError
from vendorbox.support.files import read_bounded

_LARGEST_SOURCE = 2  # MiB


class Installation:
    """The packages folders that a traceback names, those of the project around it, and the active environment's."""

    def __init__(self, frames: Iterable[Frame]) -> None:
        files = [each.file for each in frames]
        self._folders = list(dict.fromkeys(Path(folder) for folder in map(packages_folder_of, files) if folder))
        own = [Path(os.path.abspath(each)) for each in files if not packages_folder_of(each) and os.path.isfile(each)]
        if not own:
            return  # it may be another machine's log
        prefixes = [Path(os.environ[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if os.environ.get(name)]
        for parent in dict.fromkeys(parent for file in own for parent in file.parents):
            prefixes.append(parent / ".venv")
            self._folders += _matching(parent, ".vendorbox/private/*/*")
        self._folders += [folder for prefix in prefixes for folder in _matching(prefix, "[lL]ib/*/site-packages")]

    def file_of(self, module: str) -> str | None:
        """The source of an installed module, or its folder if it has none. None if it is not installed."""
        paths = (f"{folder}/{module.replace('.', '/')}" for folder in self._folders)
        places = (path + ending for path in paths for ending in ("/__init__.py", ".py", ""))
        return next(filter(os.path.exists, places), None)

    def words_in(self, module: str) -> set[str]:
        """The words in an installed module's source, among which are its names."""
        return set(re.findall(r"\w+", _source(self.file_of(module) or "")))


def lies_beside(file: str, module: str) -> bool:
    """Whether a top-level module is found in a file's folder, or above it. It then comes before an installed one."""
    parents = Path(os.path.abspath(file)).parents if os.path.isfile(file) else ()
    return any(os.path.isfile(f"{each}/{module}{ending}") for each in parents for ending in (".py", "/__init__.py"))


def imported_in(file: str) -> dict[str, str]:
    """For each name that a file binds by an import, its full name. That is empty if the file has it from near by."""
    try:
        nodes = list(ast.walk(ast.parse(_source(file))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return {}
    found = {}
    for node in nodes:
        if isinstance(node, ast.Import):
            for each in node.names:
                top = each.name.partition(".")[0]
                found[each.asname or top] = each.name if each.asname else top
        elif isinstance(node, ast.ImportFrom):
            found |= {
                each.asname or each.name: "" if node.level else f"{node.module}.{each.name}" for each in node.names
            }
    return found | {node.name: "" for node in nodes if isinstance(node, ast.ClassDef)}


def _source(file: str) -> str:
    try:
        return read_bounded(Path(file), _LARGEST_SOURCE) if file.endswith(".py") and os.path.isfile(file) else ""
    except (OSError, ValueError, VendorboxError):
        return ""


def _matching(folder: Path, pattern: str) -> list[Path]:
    try:
        return sorted(folder.glob(pattern))
    except OSError:
        return []
