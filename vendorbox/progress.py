"""The long work that is under way. Any layer may announce some, and the command line shows it."""

import time
from collections.abc import Iterator
from contextlib import contextmanager


class Task:
    """A piece of work. Whoever does it keeps `done`, `total` and `detail` up to date."""

    def __init__(self, doing: str, total: int | None = None, *, is_in_bytes: bool = False) -> None:
        self.doing = doing  # reads on from "still", as in "installing packages"
        self.total = total  # None while nobody can tell
        self.is_in_bytes = is_in_bytes
        self.done = 0
        self.detail = ""
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        """How long it has been running."""
        return time.monotonic() - self._started


_running: list[Task] = []


@contextmanager
def task(doing: str, total: int | None = None, *, is_in_bytes: bool = False) -> Iterator[Task]:
    """Announces the work of a block."""
    announced = Task(doing, total, is_in_bytes=is_in_bytes)
    _running.append(announced)
    try:
        yield announced
    finally:
        _running.remove(announced)


def running() -> list[Task]:
    """The tasks of all threads, oldest first."""
    return list(_running)
