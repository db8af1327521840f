"""The lab's own git repository: its .gitmodules, its index and its ignore rules."""

import itertools
import logging
import shutil
from functools import cached_property
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.undo import Undo
from vendorbox.sources.git import Git, GitError

log = logging.getLogger(__name__)

_GITLINK = "160000"


class Repository:
    """A project may lie anywhere in it."""

    def __init__(self, top: Path) -> None:
        self.top, self.git = top, Git(top)

    @classmethod
    def around(cls, root: Path) -> "Repository | None":
        try:
            return cls(Path(Git(root, exact=False)("rev-parse", "--show-toplevel")))
        except GitError as error:
            if "not a git repository" in error.reason:
                return None
            raise

    @classmethod
    def around_or_new(cls, root: Path, undo: Undo) -> "Repository":
        if found := cls.around(root):
            return found
        Git(root)("init", "--quiet")
        undo.on_failure(lambda: shutil.rmtree(root / ".git"))
        undo.on_success(lambda: log.info("Started a git repository in %s", root))
        return cls(root)

    def store_of(self, folder: Path) -> Path:
        """Where git keeps the history of the submodule in that folder."""
        return self._modules / self._name(folder)

    def is_registered(self, folder: Path, url: str, commit: str) -> bool:
        return self.url_of(folder) == url and self._links.get(self._path(folder)) == commit

    def url_of(self, folder: Path) -> str | None:
        return self._sections.get(self._path(folder), {}).get("url")

    def knows(self, folder: Path) -> bool:
        return self._path(folder) in self._sections or self._path(folder) in self._links

    def register(self, folder: Path, url: str, commit: str, undo: Undo) -> None:
        """Leaves what `git submodule add` would: the section and the link staged, and the submodule active."""
        path, section = self._path(folder), f"submodule.{self._name(folder)}"
        self._keep(path, undo)
        if self.url_of(folder) != url:
            self.git("config", "--file", ".gitmodules", f"{section}.path", path)
            self.git("config", "--file", ".gitmodules", f"{section}.url", url)
        if self._staged_sections().get(path, {}).get("url") != url:
            self.git("update-index", "--add", "--", ".gitmodules")
        self.git("config", f"{section}.url", url)
        self.git("config", f"{section}.active", "true")
        self.git("update-index", "--add", "--cacheinfo", _GITLINK, commit, path)  # last, as it marks the rest as done
        self._forget()

    def unregister(self, folder: Path, undo: Undo) -> None:
        path, section = self._path(folder), f"submodule.{self._name(folder)}"
        self._keep(path, undo)
        if path in self._links:
            self.git("update-index", "--force-remove", "--", path)
        if path in self._sections:
            self.git("config", "--file", ".gitmodules", "--remove-section", section)
        if path in self._sections or path in self._staged_sections():
            if (file := self.top / ".gitmodules").exists() and not file.read_bytes().strip():
                file.unlink()
            self.git("update-index", "--add", "--remove", "--", ".gitmodules")
        self.git.ask("config", "--remove-section", section)
        self._forget()

    def ignores(self, path: Path) -> bool:
        return self.git.ask("check-ignore", "--quiet", "--", self._path(path)) is not None

    def ignore(self, path: Path) -> None:
        """In info/exclude, so that a sync changes no tracked file."""
        if not self.ignores(path):
            pattern = "".join(f"\\{letter}" if letter in "*?[\\" else letter for letter in self._path(path))
            append_line(self.git.git_path("info/exclude"), f"/{pattern}")

    def _keep(self, path: str, undo: Undo) -> None:
        """Entry by entry: the user may stage other work while a long install runs."""
        undo.keep(self.top / ".gitmodules")
        undo.keep(self.git.git_path("config"))
        staged = self.git.entries("--literal-pathspecs", "ls-files", "--stage", "-z", "--", ".gitmodules", path)

        if unmerged := [entry.partition("\t")[2] for entry in staged if entry.split()[2] != "0"]:
            hint = f"resolve it, run `git add {unmerged[0]}`, and then this command again"
            raise VendorboxError(f"{unmerged[0]} has a merge conflict", hint=hint)

        def restore() -> None:
            self.git("update-index", "--force-remove", "--", ".gitmodules", path)
            for entry in staged:
                facts, _, name = entry.partition("\t")
                self.git("update-index", "--add", "--cacheinfo", *facts.split()[:2], name)

        undo.on_failure(restore)

    def _staged_sections(self) -> dict[str, dict[str, str]]:
        return self.git.submodules("--blob", ":.gitmodules")

    def _path(self, folder: Path) -> str:
        return (folder.parent.resolve() / folder.name).relative_to(self.top).as_posix()

    def _name(self, folder: Path) -> str:
        return submodule_name(self._sections, self._path(folder))

    @cached_property
    def _modules(self) -> Path:
        return self.git.git_path("modules")

    @cached_property
    def _sections(self) -> dict[str, dict[str, str]]:
        return self.git.submodules("--file", ".gitmodules")

    @cached_property
    def _links(self) -> dict[str, str]:
        entries = self.git.entries("ls-files", "--stage", "-z", "--", ":(glob)**/external/*")
        return {entry.partition("\t")[2]: entry.split()[1] for entry in entries if entry.startswith(_GITLINK)}

    def _forget(self) -> None:
        vars(self).pop("_sections", None)
        vars(self).pop("_links", None)


def submodule_name(sections: dict[str, dict[str, str]], path: str) -> str:
    """It becomes a folder under .git/modules, so it must neither leave that nor be another submodule's."""
    name = sections.get(path, {}).get("name")
    if name and ".." not in name.replace("\\", "/").split("/") and not Path(name).anchor:
        return name
    taken = {section["name"] for section in sections.values()}  # `git mv` changes the path, and keeps the name
    return next(
        each for each in itertools.chain([path], (f"{path}-{n}" for n in itertools.count(2))) if each not in taken
    )


def append_line(file: Path, line: str) -> None:
    before = file.read_bytes() if file.exists() else b""
    if line.encode() not in before.splitlines():
        file.parent.mkdir(exist_ok=True)
        with file.open("ab") as stream:
            stream.write((b"" if before.endswith(b"\n") or not before else b"\n") + line.encode() + b"\n")
