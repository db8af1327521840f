"""The files of a repo that are worth reading. It follows no link out of it, and does not wade through data."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from vendorbox.runtime.sandbox.compiling import decode
from vendorbox.support.files import read_text

NATIVE_SUFFIXES = (".cu", ".cpp", ".cc", ".c", ".pyx")

_OF_A_PROJECT = re.compile(r"(?i)readme.*|requirements.*\.txt|setup\.py|pyproject\.toml|environment\.ya?ml")
_FEWEST_OF_A_COLLECTION = 4  # one project's `tools`, `demo` and `docs` may each have a README too
_LARGEST_FILE = 2 << 20
_MOST_BARREN_ENTRIES = 3000  # in a row, with no code among them
_DEEPEST = 40
_NEVER_READ = ("__pycache__", "node_modules", "site-packages")


@dataclass
class RepoFiles:
    """A repo's files by kind, and the notes on what could not be read."""

    top: Path
    python: list[str] = field(default_factory=list)  # from the top, with `/`
    native: list[str] = field(default_factory=list)
    configs: list[str] = field(default_factory=list)  # YAML and JSON, at any depth
    shallow: list[str] = field(default_factory=list)  # every file, down to two folders deep
    submodules: list[str] = field(default_factory=list)  # the folders of other repos, each with a `/` at its end
    notes: list[str] = field(default_factory=list)

    def note(self, name: str, what: str) -> None:
        """Tells the user something about a file."""
        self.notes.append(f"{name}: {what}")

    def holds(self, name: str) -> bool:
        """Whether a name is a plain file, and inside the repo after every link is followed."""
        path = os.path.realpath(self.top / name) if "\0" not in name else ""
        return os.path.isfile(path) and Path(path).is_relative_to(self.top)

    def is_in_submodule(self, name: str) -> bool:
        """Whether a file belongs to another repo that this one holds."""
        return name.startswith(tuple(self.submodules))

    def read(self, name: str) -> str:
        """A file's text. Empty, with a note, if it cannot be read."""
        path = f"{self.top}/{name}"
        try:
            if os.path.getsize(path) > _LARGEST_FILE:
                self.note(name, f"skipped, since the file is over {_LARGEST_FILE >> 20} MiB")
                return ""
            if not name.endswith(".py"):
                return "\n".join(read_text(Path(path)).splitlines())
            return decode(Path(path).read_bytes())
        except (OSError, SyntaxError, ValueError, LookupError) as error:
            self.note(name, f"skipped, since the file cannot be read: {getattr(error, 'strerror', None) or error}")
            return ""


def list_repo_files(top: Path, roots: Sequence[str] = ()) -> RepoFiles:
    """Walks a repo, and lists its files with the shallowest first.

    If the `roots` choose one project of a collection, the files of the others are left out.
    """
    repo = RepoFiles(top.resolve())
    _walk(repo, "", 0)
    if repo.holds(".gitmodules"):
        repo.submodules = [f"{path}/" for path in re.findall(r"(?m)^\s*path *= *(\S+)", repo.read(".gitmodules"))]
    others = _other_projects(repo, roots)
    for names in (repo.python, repo.native, repo.configs, repo.shallow):
        names[:] = [name for name in names if not name.startswith(others)]
        names.sort(key=lambda name: (name.count("/"), name))
    return repo


def is_project(folder: Path) -> bool:
    """Whether a folder has a README, or says what it requires, as a project of its own does."""
    return folder.is_dir() and any(_OF_A_PROJECT.fullmatch(entry.name) for entry in folder.iterdir())


def _other_projects(repo: RepoFiles, roots: Sequence[str]) -> tuple[str, ...]:
    """The folders of the projects apart from the roots, each with a `/` at its end, if there are several."""
    roots = [Path(root).as_posix() for root in roots]
    if not roots or "." in roots or not is_project(repo.top / roots[0]):
        return ()
    folders = {parent for name in repo.python for parent in PurePosixPath(name).parents}
    apart = [each for each in folders if not any(_overlap(each, PurePosixPath(root)) for root in roots)]
    others = [f"{each}/" for each in apart if is_project(repo.top / each)]
    return tuple(others) if len(others) >= _FEWEST_OF_A_COLLECTION else ()


def _overlap(one: PurePosixPath, other: PurePosixPath) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _walk(repo: RepoFiles, folder: str, depth: int) -> int:
    """Lists one folder, and gives how many entries it has passed since the last code."""
    barren = 0
    try:
        with os.scandir(repo.top / folder) as entries:
            for entry in entries:
                code_so_far = len(repo.python) + len(repo.native)
                barren += 1 + _visit(repo, entry, folder + entry.name, depth)
                if len(repo.python) + len(repo.native) > code_so_far:
                    barren = 0
                if barren > _MOST_BARREN_ENTRIES and depth and not os.path.exists(repo.top / folder / "__init__.py"):
                    repo.note(folder, "the rest of this folder is skipped, since the folder seems to hold data")
                    return 0
    except OSError as error:
        repo.note(folder, f"skipped, since the folder cannot be read: {error.strerror}")
    return barren


def _visit(repo: RepoFiles, entry: os.DirEntry[str], name: str, depth: int) -> int:
    if entry.name.startswith(".") or entry.name in _NEVER_READ:
        return 0
    if entry.is_symlink() and not repo.holds(name):
        if depth <= 2:
            repo.note(name, "skipped, since this link does not lead to a file inside the repo")
    elif entry.is_dir():
        is_environment = any(os.path.exists(f"{entry.path}/{mark}") for mark in ("pyvenv.cfg", "conda-meta"))
        return 0 if is_environment or depth >= _DEEPEST else _walk(repo, f"{name}/", depth + 1)
    elif entry.is_file():
        if name.endswith(".py"):
            repo.python.append(name)
        elif name.endswith(NATIVE_SUFFIXES):
            repo.native.append(name)
        elif name.endswith((".yaml", ".yml", ".json")):
            repo.configs.append(name)
        if depth <= 2:
            repo.shallow.append(name)
    return 0


def folder_of(name: str) -> str:
    """The folder of a path in a repo, which is `.` at the top."""
    return name.rpartition("/")[0] or "."


def folders_above(name: str) -> list[str]:
    """The folders that hold a path, from its own up to `.`."""
    parts = name.split("/")
    return [*("/".join(parts[:end]) for end in range(len(parts) - 1, 0, -1)), "."]


def join_within_repo(folder: str, relative: str) -> str | None:
    """Joins a folder and a relative path. None if that leaves the repo."""
    path = PurePosixPath(os.path.normpath(PurePosixPath(folder, relative.replace("\\", "/"))).replace(os.sep, "/"))
    return None if path.is_absolute() or ".." in path.parts or ":" in str(path) else str(path)
