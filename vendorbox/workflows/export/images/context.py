"""Which files a build of an image gets: the rules of its context, in the syntax of a .dockerignore."""

import logging
import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from vendorbox.project.paths import Project
from vendorbox.runtime import edits, layout
from vendorbox.runtime.privacy import SECRET_FILES, has_secret_name, is_secret_file
from vendorbox.sources.git.listing import FolderListing, is_project_copy, list_folder
from vendorbox.sources.git.plain_copy import PlainCopy
from vendorbox.sources.git.worktree import Worktree
from vendorbox.support.files import read_text
from vendorbox.support.logins import lists_sources
from vendorbox.workflows.export.files import OUTPUT_FOLDERS
from vendorbox.workflows.export.images.copy_context import Rules, kept_in
from vendorbox.workflows.export.images.inputs import Inputs

log = logging.getLogger(__name__)

_NEVER = (".git", ".venv", layout.DEFAULT_STATE_FOLDER, "__pycache__", ".ssh", ".aws", "*.sif")


@dataclass(frozen=True)
class Context:
    """The rules, as context.json holds them. Paths start from the context's top."""

    rules: list[str]
    needed: list[str]  # exceptions that outrank the user's own ignore file
    included: list[str]  # what --include has named, now or before


def context_of(project: Project, inputs: Inputs, included: Collection[Path]) -> Context:
    """The rules for a project: patterns, which also cover what comes later, and the names of what is there now."""
    return _Writer(project, inputs, included).context()


def literal(name: str) -> str:
    """A pattern that matches this path alone. A line cannot hold a line break, or end in a space."""
    return re.sub(r"[^\S ]|^ | $", "?", re.sub(r"[*?\[\]\\!#$()+^{|}]", r"\\\g<0>", name))


class _Writer:
    def __init__(self, project: Project, inputs: Inputs, included: Collection[Path]) -> None:
        self._project = project
        self._inputs = inputs
        self._included = sorted(included)
        self._top = inputs.top
        self._rules: list[str] = []

    def context(self) -> Context:
        inputs = self._inputs
        if self._top not in inputs.trees:
            self._rules.append("*")
        listings = {}
        for tree in sorted({*inputs.trees, *inputs.git_boxes}):  # each before those in it
            if tree != self._top:
                self._rules.append(f"!{self._pattern(tree)}")
            if tree in inputs.trees:
                self._rules += self._rules_of_tree(tree)
            listings[tree] = self._listing(tree)
        self._rules += [f"**/{name}" for name in SECRET_FILES]
        self._keep(
            each for tree in inputs.trees for each in _files_of(listings[tree]) if not has_secret_name(str(each))
        )
        self._rules += [*(f"**/{name}" for name in _NEVER), *map(self._pattern, inputs.left_out)]
        ignored = [(tree, path) for tree, listing in listings.items() for path in listing.ignored]
        self._drop(
            path for tree, path in ignored if self._tree_of(path, listings) == tree and not self._is_in_tree(path)
        )
        upstreams = {each for box in inputs.git_boxes for each in _files_of(listings[box])}
        self._keep(upstreams)  # the sync shows that they are upstream's, whatever their names
        self._drop_what_is_found(upstreams)
        needed = [f"!{self._pattern(each)}" for each in dict.fromkeys([*inputs.files, *self._included])]
        return Context([*self._rules, *needed], needed, [self._name(each) for each in self._included])

    def _rules_of_tree(self, tree: Path) -> list[str]:
        """What its .gitignore leaves out, and the folders in which programs keep their results."""
        prefix = "" if tree == self._top else f"{self._pattern(tree)}/"
        rules = [prefix + name for name in OUTPUT_FOLDERS if not (tree / name / "__init__.py").exists()]
        ignore_file = tree / ".gitignore"
        for line in read_text(ignore_file).splitlines() if ignore_file.is_file() else ():
            pattern = line.strip().removeprefix("!").rstrip("/")
            if pattern and not line.startswith("#") and _is_portable(pattern):
                anchored = pattern.lstrip("/") if "/" in pattern else f"**/{pattern}"
                rules.append(("!" if line.startswith("!") else "") + prefix + anchored.replace("[!", "[^"))
        return rules

    def _listing(self, tree: Path) -> FolderListing:
        """What git tracks and ignores there. For a git box, that takes in its submodules."""
        if tree not in self._inputs.git_boxes:
            return list_folder(tree)
        if PlainCopy(self._project, tree.name).is_known():
            names = edits.Inventory.read(layout.copy_record(str(self._project.state_folder), tree.name)).files
            return FolderListing.of([tree / name for name in names], list_folder(tree).ignored)
        if not Worktree(tree).has_history():
            return FolderListing()
        parts = [list_folder(each.folder) for each in (Worktree(tree), *Worktree(tree).submodule_trees())]
        tracked = frozenset(path for part in parts for path in part.tracked)
        return FolderListing(tracked, frozenset(path for part in parts for path in part.ignored))

    def _drop_what_is_found(self, upstreams: Collection[Path]) -> None:
        """Leaves out what no pattern can tell: other environments and snapshots, and secrets by their content."""
        copies: list[Path] = []
        secrets = []
        wanted = [*self._inputs.files, *self._included]
        for path in (self._top / name for name in kept_in(str(self._top), Rules(self._rules))):
            if path.is_symlink() or path in upstreams or any(map(path.is_relative_to, [*copies, *wanted])):
                continue
            if path.is_dir() and self._is_copy(path):
                copies.append(path)
            elif path.is_file() and not lists_sources(path) and is_secret_file(str(path)):
                secrets.append(path)
        self._drop([*copies, *secrets])
        if secrets:
            names = "\n  ".join(map(self._name, secrets))
            message = "these files are left out, as they seem to hold a secret; `--include PATH` takes one:\n  %s"
            log.warning(message, names)

    def _is_copy(self, folder: Path) -> bool:
        if any(each.is_relative_to(folder) for each in (*self._inputs.trees, *self._inputs.git_boxes)):
            return False
        return is_project_copy(folder) or any((folder / mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))

    def _is_in_tree(self, ignored: Path) -> bool:
        """Whether an ignored folder holds something that the project needs, which the patterns then decide on."""
        return any(each.is_relative_to(ignored) for each in (*self._inputs.trees, *self._inputs.git_boxes))

    def _tree_of(self, path: Path, trees: Iterable[Path]) -> Path:
        return max(filter(path.is_relative_to, trees), key=lambda each: len(each.parts))

    def _keep(self, paths: Iterable[Path]) -> None:
        rules = Rules(self._rules)
        self._rules += [f"!{self._pattern(each)}" for each in sorted(paths) if rules.leave_out(self._name(each))]

    def _drop(self, paths: Iterable[Path]) -> None:
        rules = Rules(self._rules)
        self._rules += [self._pattern(each) for each in sorted(paths) if not rules.leave_out(self._name(each))]

    def _name(self, path: Path) -> str:
        return path.relative_to(self._top).as_posix()

    def _pattern(self, path: Path) -> str:
        return literal(self._name(path))


def _files_of(listing: FolderListing) -> Iterator[Path]:
    return (path for path in listing.tracked if os.path.islink(path) or os.path.isfile(path))


def _is_portable(pattern: str) -> bool:
    """Whether builders read a line of a .gitignore as git does. What another line covers is listed by name."""
    return re.fullmatch(r"(?:[\w./*?~ ,=@%-]|\[!?(?:[a-z]-[a-z]|[A-Z]-[A-Z]|\d-\d|\w)+\])+", pattern) is not None
