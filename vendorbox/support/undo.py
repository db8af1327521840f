"""The steps of one change, each recorded before it is taken, so that all can be taken back or finished."""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import TracebackType

from vendorbox.errors import VendorboxError
from vendorbox.runtime import layout
from vendorbox.support.file_steps import MadeFolder, Moved, SetAside, WroteFile, put_bytes
from vendorbox.support.files import bytes_of
from vendorbox.support.journal import Done, Journal, Step
from vendorbox.support.moving import move_whole

log = logging.getLogger(__name__)


class ChangedMeanwhile(VendorboxError):
    """Someone else changed a file between a command's reading it and writing it."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} was changed by someone else while this command ran",
            hint="that change is kept; run the command again",
        )


@dataclass(frozen=True)
class _Warnings(Step):
    """Not in the journal. Of those on one topic, only the last are told."""

    topic: str
    texts: Sequence[str]


@dataclass(frozen=True)
class _Callbacks(Step):
    """Not in the journal, so a kill skips it."""

    on_failure: Callable[[], object] | None = None
    on_success: Callable[[], object] | None = None

    def take_back(self) -> None:
        if self.on_failure:
            self.on_failure()

    def finish(self) -> None:
        if self.on_success:
            self.on_success()


class Undo:
    """The steps of one change, as a context manager.

    On an exception, Ctrl-C included, it takes them back, the last one first. Otherwise it finishes them.
    """

    def __init__(self, journal: Journal | None = None) -> None:
        self._journal = journal
        self._steps: list[tuple[Step, int | None]] = []  # each with its place in the journal
        self._seen: dict[Path, bytes | None] = {}
        self.is_stuck = False  # that a step could not be taken back, so nothing more may be built on it
        self._recording = threading.Lock()

    @classmethod
    def left_in(cls, journal: Journal) -> "Undo":
        """The change of a command that did not finish, from its journal."""
        undo = cls(journal)
        undo._steps += journal.read()
        return undo

    @property
    def steps(self) -> list[Step]:
        return [step for step, _ in self._steps]

    @property
    def is_whole(self) -> bool:
        """Whether all is done, or all taken back."""
        return not self._steps

    @property
    def has_succeeded(self) -> bool:
        """Whether the change was marked as done, so that only finishing its steps is left."""
        return bool(self._steps) and isinstance(self._steps[-1][0], Done)

    def record(self, step: Step) -> None:
        """Adds a step to the change and its journal. Call it before the step is taken."""
        with self._recording:
            self._steps.append((step, self._journal.append(step) if self._journal else None))

    def on_failure(self, call: Callable[[], object]) -> None:
        """Has a function called if the change fails. A kill skips it, so use it only where that does no harm."""
        self._steps.append((_Callbacks(on_failure=call), None))

    def on_success(self, call: Callable[[], object]) -> None:
        """Has a function called if the change succeeds. A kill skips it."""
        self._steps.append((_Callbacks(on_success=call), None))

    def warn_at_the_end(self, topic: str, texts: Sequence[str]) -> None:
        """Has warnings told if the change succeeds, unless a later attempt gives others on the same topic."""
        self._steps.append((_Warnings(topic, texts), None))

    def watch(self, path: Path) -> None:
        """Remembers a file's content, to notice another's edit.

        Call it before reading a file that may then be written.
        """
        if path not in self._seen:
            self._seen[path] = bytes_of(path)

    def seen(self, path: Path) -> bytes | None:
        """A watched file, as this change has read or written it."""
        return self._seen[path]

    def at_start(self, path: Path) -> bytes | None:
        """A file as it was before this change wrote it. From now on it is watched."""
        self.watch(path)
        writes = (step for step in self.steps if isinstance(step, WroteFile) and step.path == path)
        return next((step.before for step in writes), self._seen[path])

    def has_changed(self, path: Path) -> bool:
        """Whether someone else has changed a file since it was watched."""
        return path in self._seen and bytes_of(path) != self._seen[path]

    def require_unchanged(self, path: Path) -> None:
        """Raises `ChangedMeanwhile` if someone else has changed a watched file."""
        if self.has_changed(path):
            raise ChangedMeanwhile(path)

    def write(self, path: Path, data: bytes | None) -> None:
        """Writes a file as a step, unless someone else has changed it. None deletes the file."""
        self.watch(path)
        self.require_unchanged(path)
        if data != self._seen[path]:
            self.make_folder(path.parent)
            self.record(WroteFile(path, self._seen[path], data))
            put_bytes(path, data)
            self._seen[path] = data

    def make_folder(self, folder: Path) -> None:
        """Makes a folder and its missing parents, each as a step."""
        if not folder.exists():
            self.make_folder(folder.parent)
            self.record(MadeFolder(folder))
            folder.mkdir(exist_ok=True)

    def move(self, source: Path, target: Path) -> None:
        """Moves a file or a folder to a path that is free, as a step."""
        self.make_folder(target.parent)
        self.record(Moved(source, target))
        move_whole(source, target)

    def set_aside(self, path: Path, parking: Path) -> None:
        """Deletes a file or a folder in a way that can be taken back. `parking` is best on the same file system."""
        parked = parking / os.urandom(6).hex() / path.name
        self.record(SetAside(path, parked))
        move_whole(path, parked)

    @contextmanager
    def part(self) -> Iterator["Undo"]:
        """A block whose failure takes back only what was done in it."""
        start = len(self._steps)
        try:
            yield self
        except BaseException:
            self._try_to_take_back(start)
            raise

    def settle(self) -> None:
        """Finishes the steps so far, which then stay whatever comes after."""
        if not self.has_succeeded and any(place is not None for _, place in self._steps):
            self.record(Done())
        for step, _ in self._steps:
            try:
                step.finish()
            except OSError as problem:
                log.warning("something that is no longer needed could not be deleted: %s", problem)
        last_words = {step.topic: step.texts for step in self.steps if isinstance(step, _Warnings)}
        for text in (text for texts in last_words.values() for text in texts):
            log.warning("%s", text)
        if self._journal and self._steps:
            self._journal.cut(0)
        self._steps.clear()

    def take_back(self, start: int = 0) -> None:
        """Reverses the steps from `start` on, the last one first.

        It stops at a step that fails, since those before it count on it. The journal keeps what is left.
        """
        if self.has_succeeded or not self._free_the_manifest(start):
            self.settle()
        while len(self._steps) > start:
            step, place = self._steps[-1]
            step.take_back()
            if isinstance(step, WroteFile) and step.path in self._seen:
                self._seen[step.path] = step.before
            if self._journal and place is not None:
                self._journal.cut(place)
            self._steps.pop()

    def _free_the_manifest(self, start: int) -> bool:
        """Takes this change's lines out of a manifest that was edited since. False if the edit needs them."""
        writes = [
            step for step, _ in self._steps[start:] if isinstance(step, WroteFile) and step.path.name == layout.MANIFEST
        ]
        if not writes:
            return True
        path = writes[0].path
        before = writes[0].before
        after = writes[-1].after
        found = bytes_of(path)
        if found is None or found in (after, *(each.before for each in writes)):
            return True
        from vendorbox.support.reverting import without_change

        freed = None if before is None or after is None else without_change(before, after, found)
        if freed is None:
            message = "%s was edited where the unfinished command had written, so that command's change stays in it"
            log.warning(message, path)
            return False
        put_bytes(path, freed)
        return True

    def _try_to_take_back(self, start: int) -> None:
        try:
            self.take_back(start)
        except (OSError, VendorboxError) as problem:
            self.is_stuck = True
            log.warning("not all could be taken back, and the next `vendorbox sync` does the rest: %s", problem)

    def __enter__(self) -> "Undo":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            self.settle()
        else:
            self._try_to_take_back(0)
