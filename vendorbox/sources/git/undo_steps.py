"""Changes to git's settings and index, entry by entry, since the user may change others while a command runs."""

import logging
from dataclasses import dataclass
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.sources.git.command import Git
from vendorbox.support.file_steps import put_bytes
from vendorbox.support.files import bytes_of
from vendorbox.support.journal import Step
from vendorbox.support.moving import clear_transit, delete_whole
from vendorbox.support.undo import Undo

log = logging.getLogger(__name__)


class ConfigFile:
    """A file in the form of git's configuration."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self._git = Git(Path(file.anchor))  # outside any repository, since a damaged one would stop git

    def values(self, key: str) -> list[str]:
        """Every value that the file gives a key."""
        return (self._git.ask("config", "-z", "--file", self.file, "--get-all", key) or "").split("\0")[:-1]

    def keys_in(self, section: str) -> list[str]:
        """The full names of the keys in a section."""
        keys = dict.fromkeys(entry.partition("\n")[0] for entry in self.entries())
        return [key for key in keys if key.rpartition(".")[0] == section]

    def entries(self) -> list[str]:
        """Every entry, as its key and its value with a newline between."""
        return (self._git.ask("config", "-z", "--file", self.file, "--list") or "").split("\0")[:-1]

    def change(self, key: str, value: str | None, undo: Undo) -> None:
        """Sets a key, as a step. None takes the key out."""
        before = self.values(key)
        after = [] if value is None else [value]
        if before != after:
            undo.record(ChangedSetting(self.file, key, before, after))
            self.put(key, after)

    def keep_layout(self, undo: Undo) -> None:
        """Records the text of a tracked file, which must not look changed once its keys are put back."""
        undo.record(KeptLayout(self.file, bytes_of(self.file), sorted(self.entries())))

    def put(self, key: str, values: list[str]) -> None:
        """Replaces the values of a key, with no step to take that back."""
        how = ["--replace-all", key, values[0]] if values else ["--unset-all", key]
        self._git("config", "--file", self.file, *how)
        for value in values[1:]:
            self._git("config", "--file", self.file, "--add", key, value)


@dataclass(frozen=True)
class ChangedSetting(Step):
    """A key in one of git's configuration files was changed."""

    file: Path
    key: str
    before: list[str]
    after: list[str]

    def take_back(self) -> None:
        settings = ConfigFile(self.file)
        if self.file.parent.is_dir() and settings.values(self.key) == self.after:
            settings.put(self.key, self.before)


@dataclass(frozen=True)
class KeptLayout(Step):
    """The text of a configuration file before its keys were changed, to restore if they are the same again."""

    file: Path
    text: bytes | None
    entries: list[str]

    def take_back(self) -> None:
        found = bytes_of(self.file) or b""
        are_keys_alike = sorted(ConfigFile(self.file).entries()) == self.entries
        if are_keys_alike and _remarks(found) == _remarks(self.text or b""):
            put_bytes(self.file, self.text)


def _remarks(text: bytes) -> list[bytes]:
    """Comments, and the marks of a conflict."""
    return sorted(line for line in text.splitlines() if b"#" in line or b";" in line or line.startswith(b"<"))


def stage(git: Git, path: str, entry: str | None, undo: Undo) -> None:
    """Sets a path's entry in the index, as a step.

    `entry` is a mode and an object, as in "160000 COMMIT". None takes the path out of the index.
    """
    before = staged_entry(git, path)
    if before != entry:
        undo.record(ChangedIndexEntry(git.folder, path, before, entry))
        _put_entry(git, path, entry)


def staged_entry(git: Git, path: str) -> str | None:
    """The mode and the object that the index has for a path. Raises for a merge conflict."""
    entries = _entries(git, path)
    if any(not entry.endswith(" 0") for entry in entries):
        hint = f"resolve it, run `git add {path}`, and then this command again"
        raise VendorboxError(f"{path} has a merge conflict", hint=hint)
    return entries[0].removesuffix(" 0") if entries else None


@dataclass(frozen=True)
class ChangedIndexEntry(Step):
    """A path's entry in the index was changed. None stands for no entry."""

    top: Path
    path: str
    before: str | None
    after: str | None

    def take_back(self) -> None:
        git = Git(self.top)
        if (self.top / ".git").exists() and _entries(git, self.path) == ([f"{self.after} 0"] if self.after else []):
            _put_entry(git, self.path, self.before)


def _entries(git: Git, path: str) -> list[str]:
    listed = git.entries("--literal-pathspecs", "ls-files", "--stage", "-z", "--", path)
    return [entry.partition("\t")[0] for entry in listed if entry.partition("\t")[2] == path]


def _put_entry(git: Git, path: str, entry: str | None) -> None:
    if entry is None:
        git("update-index", "--force-remove", "--", path)
    else:
        git("update-index", "--add", "--cacheinfo", *entry.split(), path)


@dataclass(frozen=True)
class ResetIndex(Step):
    """A checkout's index, which held `tree`, is about to be reset."""

    folder: Path
    head: str
    tree: str

    def take_back(self) -> None:
        git = Git(self.folder)
        if self.folder.is_dir() and git.commit_of("HEAD") == self.head and not has_staged(git):
            git("read-tree", self.tree)


def has_staged(git: Git) -> bool:
    """Whether the index differs from HEAD."""
    return git.ask("diff-index", "--quiet", "--cached", "HEAD", "--") is None


@dataclass(frozen=True)
class StartedRepository(Step):
    """A repository was started in a folder that had no `.git`. Taking that back keeps one that was used since."""

    root: Path

    def take_back(self) -> None:
        store = self.root / ".git"
        clear_transit(store)
        if store.is_dir() and self._is_in_use(store):
            log.warning("the git repository that was started in %s has been used since, so it stays", self.root)
        elif store.is_dir():
            delete_whole(store)

    def _is_in_use(self, store: Path) -> bool:
        git = Git(self.root)
        if any(store.glob("modules/*")):
            return True
        if git.ask("rev-parse", "--git-dir") is None:  # `git init` was cut off, or it has been damaged since
            return any(store.glob("objects/*/*"))
        settings = [each for each in ConfigFile(store / "config").entries() if not each.startswith(("core.", "ext"))]
        return bool(settings or git("for-each-ref") or git.commit_of("HEAD") or git("ls-files"))


@dataclass(frozen=True)
class HeadAtStart(Step):
    """The lab's commit when a change began, which tells later whether the user has committed or pulled since."""

    head: str | None
