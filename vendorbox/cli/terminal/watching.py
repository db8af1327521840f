"""Shows that long work goes on: as a live bar on a terminal, and as a line now and then in a log."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from vendorbox import progress
from vendorbox.runtime.redaction import hide_secrets
from vendorbox.support.text import format_size, one_line

if TYPE_CHECKING:
    from vendorbox.cli.terminal.bars import Bars

_TICK_SECONDS = 0.25
_SECONDS_BEFORE_A_BAR = 1  # quicker work would only make the screen flicker
_SECONDS_BEFORE_A_LINE = 12

_screen = threading.RLock()
_bars: "Bars | None" = None
_last_print = time.monotonic()


@contextmanager
def printing() -> Iterator[None]:
    """Takes the bars off the screen, so that the block can print. The next tick draws them again below."""
    global _last_print
    with _screen:
        _last_print = time.monotonic()
        if _bars:
            _bars.erase()
        yield


@contextmanager
def watching() -> Iterator[None]:
    """Shows the progress of whatever the block does."""
    whole = progress.Task("working")
    is_terminal = sys.stderr.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_TICK_SECONDS):
            with _screen:
                if is_terminal:
                    _draw_bars(whole)
                else:
                    _print_a_line_if_due()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
        if _bars:
            _bars.erase()


def _draw_bars(whole: progress.Task) -> None:
    global _bars
    if whole.seconds < _SECONDS_BEFORE_A_BAR:
        return
    if _bars is None:
        from vendorbox.cli.terminal.bars import Bars

        _bars = Bars(_label, _amount)
    _bars.draw([task for task in progress.running() if task.seconds >= _SECONDS_BEFORE_A_BAR] or [whole])


def _print_a_line_if_due() -> None:
    tasks = progress.running()
    if not tasks:
        return
    # The lines grow rarer, so that an hour's build does not fill the log.
    pause = max(_SECONDS_BEFORE_A_LINE, tasks[0].seconds / 20)
    if min(tasks[0].seconds, time.monotonic() - _last_print) >= pause:
        newest = tasks[-1]
        figures = ", ".join(filter(None, [_amount(newest), f"{newest.seconds:.0f} s"]))
        with printing():
            print(f"  still {_label(newest)} ({figures})", file=sys.stderr, flush=True)


def _label(task: progress.Task) -> str:
    return one_line(hide_secrets(f"{task.doing}: {task.detail}" if task.detail else task.doing))


def _amount(task: progress.Task) -> str:
    shown = format_size if task.is_in_bytes else str
    if task.total:
        return f"{shown(task.done)} of {shown(task.total)}"
    return shown(task.done) if task.done else ""
