"""What the lab's git has recorded of a box, for when a merge has left the lock behind."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Pin, parse_lock
from vendorbox.sources.repository import Repository

# What git keeps while the other side is being brought in.
_OTHER_SIDES = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_SIGNS_OF_A_MERGE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG", "rebase-merge", "rebase-apply")


class Records:
    """A *decision* is a commit that moves a submodule and the lock together, as one after `update` does."""

    def __init__(self, repository: Repository, lock_path: Path) -> None:
        self._repository, self._git, self._lock_path = repository, repository.git, lock_path

    def outranks_lock(self, name: str, folder: Path, locked: str) -> bool:
        """Whether a merge has brought the submodule's commit. If not, it was staged by accident or by hand."""
        recorded, path = self._repository.commit_of(folder), self._repository.path_of(folder)
        if recorded in (None, locked):
            return False
        if not self._is_merging:
            committed = self._pin_at("HEAD", name)
            if self._git.ask("rev-parse", f"HEAD:{path}") != recorded or not committed or committed.commit != locked:
                return False
        theirs, ours = self._decision(name, path, recorded), self._decision(name, path, locked)
        if theirs is None:  # a conflict between two commits may be resolved with a third
            last = self._git.ask("log", "-1", "--format=%p", "--", f":(literal){path}") or ""
            return self._is_merging or len(last.split()) > 1
        # `git commit -a` records a checkout that has not followed a pull, and so a pin that was left earlier.
        return ours is None or self._git.ask("merge-base", "--is-ancestor", theirs, ours) is None

    def pins_of(self, name: str, folder: Path) -> list[Pin]:
        """The entries that committed locks have for the submodule's commit."""
        recorded, path = self._repository.commit_of(folder), self._repository.path_of(folder)
        pins = [*self.pins_of_both_sides(name), self._pin_at("HEAD", name)]
        if decision := self._decision(name, path, recorded):
            pins.append(self._pin_at(decision, name))
        return [pin for pin in pins if pin and pin.commit == recorded]

    def pins_of_both_sides(self, name: str) -> list[Pin]:
        """Those of the merge that is under way, or was just committed."""
        if self._is_merging:
            sides = ["HEAD", *self._other_sides]
        else:
            sides = ["HEAD^1", "HEAD^2"] if self._git.commit_of("HEAD^2") else []
        return [pin for side in sides if (pin := self._pin_at(side, name))]

    def _decision(self, name: str, path: str, commit: str | None) -> str | None:
        """The latest for that commit. The reflog has those of a branch that was rebased or deleted."""
        for each, link in self._moves_of(path):
            if link == commit and (pin := self._pin_at(each, name)) and pin.commit == commit:
                return each
        return None

    def _moves_of(self, path: str) -> Iterator[tuple[str, str]]:
        """Each of the lab's commits that moves the submodule, newest first, with where to."""
        starts = ["--all", "--reflog", *self._other_sides]
        form = ["--format=%H", "--raw", "--no-abbrev", "--no-renames", "--root", "--ignore-submodules=none"]
        log = self._git.ask("log", *starts, "--full-history", "--date-order", *form, "--", f":(literal){path}")
        commit = ""
        for line in (log or "").splitlines():
            if line.startswith(":"):
                yield commit, line.split()[3]
            elif line:
                commit = line

    def _pin_at(self, rev: str, name: str) -> Pin | None:
        text = self._git.ask("cat-file", "blob", f"{rev}:{self._repository.path_of(self._lock_path)}")
        try:
            return parse_lock(text).boxes.get(name) if text else None
        except VendorboxError:  # it was committed with its conflict
            return None

    @cached_property
    def _is_merging(self) -> bool:
        store = self._git.git_path(".")
        return any((store / sign).exists() for sign in _SIGNS_OF_A_MERGE) or bool(self._git("ls-files", "--unmerged"))

    @cached_property
    def _other_sides(self) -> list[str]:
        return [side for side in _OTHER_SIDES if self._git.commit_of(side)] if self._is_merging else []
