"""What the lab's git has recorded of a box, for when a merge has left the lock behind."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Pin, parse_lock
from vendorbox.sources.git.history import History
from vendorbox.sources.git.repository import Repository
from vendorbox.support.files import bytes_of

# What git keeps while the other side is being brought in.
_OTHER_SIDES = ("MERGE_HEAD", "REBASE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")
_SIGNS_OF_A_MERGE = ("MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG", "rebase-merge", "rebase-apply")
_SIGNS_IN_REFTABLE = ("CHERRY_PICK_HEAD", "REVERT_HEAD")  # which are no files there


class RecordedPins:
    """Finds in the lab's history which pin a box was meant to have.

    A *decision* is a commit that moves a submodule and the lock together, as one after `update` does.
    """

    def __init__(self, repository: Repository, lock_path: Path) -> None:
        self._repository = repository
        self._git = repository.git
        self._history = History(repository.git)
        self._lock_path = lock_path

    def outranks_lock(self, name: str, folder: Path, locked: str) -> bool:
        """Whether a merge has brought the submodule's commit. If not, it was staged by accident or by hand."""
        recorded = self._repository.commit_of(folder)
        path = self._repository.path_of(folder)
        if recorded in (None, locked):
            return False
        if not self._is_merging:
            committed = self._pin_at("HEAD", name)
            if self._history.object_at("HEAD", path) != recorded or not committed or committed.commit != locked:
                return False
        theirs = self._decision_here(name, path, recorded)
        if theirs is None:
            return self._was_in_conflict(path)  # which may be resolved with a third commit
        # `git commit -a` records a checkout that has not followed a pull, and so a pin that was left earlier.
        ours = self._decision_here(name, path, locked)
        if ours is None:  # the lock was committed without the submodule
            ours = self._history.last_change_of_text(locked, self._lock, ["HEAD", *self._other_sides])
        return ours is not None and not self._history.leads_to(theirs, ours)

    def is_left_of_a_box(self, name: str, folder: Path) -> bool:
        """Whether git has a submodule there, other than one that this branch has always had as a plain one."""
        if not self._repository.knows(folder):
            return False
        heading = '^\\[boxes\\."?' + name.replace(".", "\\.") + '"?\\]'
        is_committed = self._history.object_at("HEAD", self._repository.path_of(folder)) is not None
        return not is_committed or self._history.has_had_line(heading, self._lock)

    def pins_of(self, name: str, folder: Path) -> list[Pin]:
        """The entries that committed locks have for the submodule's commit."""
        recorded = self._repository.commit_of(folder)
        path = self._repository.path_of(folder)
        pins = [*self.pins_of_both_sides(name), self._pin_at("HEAD", name)]
        if decision := next(self._decisions(name, path, recorded), None):
            pins.append(self._pin_at(decision, name))
        return [pin for pin in pins if pin and pin.commit == recorded]

    def pins_of_both_sides(self, name: str) -> list[Pin]:
        """A box's pins on both sides of the merge that is under way, or was just committed."""
        if self._is_merging:
            sides = ["HEAD", *self._other_sides]
        else:
            sides = ["HEAD^1", "HEAD^2"] if self._git.commit_of("HEAD^2") else []
        return [pin for side in sides if (pin := self._pin_at(side, name))]

    def _decisions(self, name: str, path: str, commit: str | None) -> Iterator[str]:
        """The decisions for that commit, newest first. The reflog has those of a branch that was rebased or deleted."""
        for each, link in self._history.moves_of(path, ["--all", "--reflog", *self._other_sides]):
            if link == commit and (pin := self._pin_at(each, name)) and pin.commit == commit:
                yield each

    def _decision_here(self, name: str, path: str, commit: str | None) -> str | None:
        """The newest decision for that commit that has come into this branch."""
        return next((each for each in self._decisions(name, path, commit) if self._is_brought_in(each, path)), None)

    def _is_brought_in(self, decision: str, path: str) -> bool:
        """Whether this branch has a decision: itself, a copy with its date and message, or a squash that lists it."""
        if any(self._history.leads_to(decision, side) for side in ("HEAD", *self._other_sides)):
            return True
        squash = bytes_of(self._git.git_path("SQUASH_MSG")) or b""
        return self._history.has_copy_of(decision, path) or decision.encode() in squash

    def _was_in_conflict(self, path: str) -> bool:
        """Whether both sides have moved it, in the merge that is under way or that last changed it."""
        sides = ["HEAD", self._other_sides[0]] if self._other_sides else self._history.parents_of_last_change(path)
        base = self._history.merge_base(*sides) if len(sides) == 2 else None
        return base is not None and len({self._history.object_at(each, path) for each in (base, *sides)}) == 3

    def _pin_at(self, rev: str, name: str) -> Pin | None:
        text = self._history.text_at(rev, self._lock)
        try:
            return parse_lock(text).boxes.get(name) if text else None
        except VendorboxError:  # it was committed with its conflict
            return None

    @cached_property
    def _lock(self) -> str:
        return self._repository.path_of(self._lock_path)

    @cached_property
    def _is_merging(self) -> bool:
        store = self._git.git_path(".")
        if any((store / sign).exists() for sign in _SIGNS_OF_A_MERGE):
            return True
        if (store / "reftable").is_dir() and any(map(self._git.commit_of, _SIGNS_IN_REFTABLE)):
            return True
        return bool(self._git("ls-files", "--unmerged"))

    @cached_property
    def _other_sides(self) -> list[str]:
        return [side for side in _OTHER_SIDES if self._git.commit_of(side)] if self._is_merging else []
