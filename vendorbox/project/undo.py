"""All or nothing: each change to a project says how to take it back."""

import contextlib
import logging
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from types import TracebackType

from vendorbox.errors import VendorboxError
from vendorbox.project.files import write_atomically

log = logging.getLogger(__name__)


class Undo:
    """On an exception, Ctrl-C included, runs the steps in reverse. Otherwise it runs the clean-ups."""

    def __init__(self) -> None:
        self._on_failure: list[Callable[[], object]] = []
        self._on_success: list[Callable[[], object]] = []
        self.is_whole = False  # that it has ended with all done, or all taken back

    def on_failure(self, step: Callable[[], object]) -> None:
        self._on_failure.append(step)

    def on_success(self, step: Callable[[], object]) -> None:
        """For what cannot be taken back, such as deleting."""
        self._on_success.append(step)

    def keep(self, path: Path) -> None:
        """Call before a file is changed, made or deleted."""
        if path.is_file():
            before = path.read_bytes()
            self.on_failure(lambda: write_atomically(path, before))
        else:
            self.on_failure(lambda: path.unlink(missing_ok=True))

    def write(self, path: Path, data: bytes) -> None:
        self.make_folder(path.parent)
        self.keep(path)
        write_atomically(path, data)

    def set_aside(self, path: Path, parking: Path) -> None:
        """Deletes a file or a folder in a way that can be taken back. `parking` is on the same file system."""
        parking.mkdir(exist_ok=True)
        parked = Path(tempfile.mkdtemp(dir=parking)) / path.name
        shutil.move(path, parked)

        def discard() -> None:
            shutil.rmtree(parked.parent)
            remove_if_empty(parking)

        def put_back() -> None:
            remove_if_empty(path)
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(parked, path)
            discard()

        self.on_failure(put_back)
        self.on_success(discard)

    def make_folder(self, folder: Path) -> None:
        if not folder.exists():
            self.make_folder(folder.parent)
            folder.mkdir(exist_ok=True)
            self.on_failure(lambda: remove_if_empty(folder))

    def __enter__(self) -> "Undo":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if error is None:
            for step in self._on_success:
                step()
            self.is_whole = True
            return
        problems = []
        for step in reversed(self._on_failure):
            try:
                step()
            except (OSError, VendorboxError) as problem:
                problems.append(problem)
                log.warning("a change could not be taken back: %s", problem)
        self.is_whole = not problems


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
