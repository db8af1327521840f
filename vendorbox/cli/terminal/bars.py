"""Live progress bars, at the foot of a terminal."""

import os
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil
from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from vendorbox.progress import Task

_MOST_BARS = 4
_BAR_WIDTH = 20
# These ask for a passphrase or a login on the terminal itself.
_PROGRAMS_THAT_ASK = ("ssh", "git-credential", "keyring")


class Bars:
    """A bar for each task, which leaves no trace when it is erased."""

    def __init__(self, label: Callable[[Task], str], amount: Callable[[Task], str]) -> None:
        self._label = label
        self._amount = amount
        self._console = Console(stderr=True)
        self._live: Live | None = None

    def draw(self, tasks: Sequence[Task]) -> None:
        """Draws the newest of the tasks, unless somebody else needs the terminal."""
        if _is_in_background() or _may_be_asking():
            if self._live:
                self._live.transient = False  # to erase the line might erase a question
            self.erase()
            return
        if self._live is None:
            self._live = Live(
                console=self._console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
            )
            self._live.start()
            self._console.show_cursor()  # or Ctrl-Z and a kill would leave the shell without one
        self._live.update(self._table(tasks[-_MOST_BARS:]), refresh=True)

    def erase(self) -> None:
        """Takes the bars away, and leaves the cursor where they began."""
        if self._live:
            self._live.stop()
            self._live = None

    def _table(self, tasks: Sequence[Task]) -> Table:
        table = Table.grid(padding=(0, 1))
        table.add_column(width=_BAR_WIDTH, no_wrap=True)
        table.add_column(no_wrap=True)
        table.add_column()  # the only one that gives way to a narrow terminal
        for task in tasks:
            minutes, seconds = divmod(int(task.seconds), 60)
            words = Text("  ".join(filter(None, [self._amount(task), self._label(task)])))
            words.no_wrap = True
            words.overflow = "ellipsis"
            bar = ProgressBar(total=task.total or None, completed=task.done, width=_BAR_WIDTH)
            table.add_row(bar, f"{minutes}:{seconds:02}", words)
        return table


def _is_in_background() -> bool:
    if hasattr(os, "tcgetpgrp"):
        with suppress(OSError):  # the terminal is not this process's own
            return os.tcgetpgrp(sys.stderr.fileno()) != os.getpgrp()
    return False


def _may_be_asking() -> bool:
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if child.name().startswith(_PROGRAMS_THAT_ASK):
                return True
    return False
