"""All printing. Results go to stdout and the rest to stderr, with no secrets and no control codes."""

import logging
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from vendorbox.errors import VendorboxError
from vendorbox.runtime.redaction import hide_secrets
from vendorbox.support.text import printable
from vendorbox.support.urls import without_credentials

_STYLES = {
    **dict.fromkeys(("passed", "ok"), "green"),
    **dict.fromkeys(("failed", "missing", "moved"), "red"),
    **dict.fromkeys(("skipped", "edited"), "yellow"),
}

_LONGEST_SILENCE = 12  # seconds

_warnings: list[str] = []
_last_remark = 0.0  # its time


def say(text: str = "") -> None:
    """Prints a result, to stdout."""
    print(_shown(text), flush=True)


def show_file(text: str) -> None:
    """Prints a file that a program reads.

    Nothing in it is hidden: it has no credentials, and a short secret could be part of a package's name.
    """
    print(printable(text.removesuffix("\n")), flush=True)


def _shown(text: str) -> str:
    return printable(hide_secrets(text))


def remark(text: str) -> None:
    """Prints progress or an error, to stderr."""
    global _last_remark
    _last_remark = time.monotonic()
    print(_shown(text), file=sys.stderr, flush=True)


@contextmanager
def never_silent() -> Iterator[None]:
    """Says that the work goes on, whenever nothing else has been said for a while."""
    import threading

    started = time.monotonic()
    done = threading.Event()

    def seconds_left() -> float:
        return max(started, _last_remark) + _LONGEST_SILENCE - time.monotonic()

    def keep_watch() -> None:
        while not done.wait(seconds_left()):
            if seconds_left() <= 0:
                remark(f"  still working ({time.monotonic() - started:.0f} s in all)")

    watcher = threading.Thread(target=keep_watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def warn(text: str) -> None:
    """Prints a warning, and keeps it for the command's JSON. A command that locks many times says each once."""
    if text not in _warnings:
        _warnings.append(text)
        remark(f"warning: {text}")


def has_warned() -> bool:
    """Whether this command has printed a warning."""
    return bool(_warnings)


def show_json(document: Mapping[str, Any]) -> None:
    """Prints a command's one JSON document, with the warnings so far."""
    _print_json({**document, "warnings": _warnings})


def _print_json(document: Mapping[str, Any]) -> None:
    import json  # `--help` has no time for it

    print(json.dumps(_without_credentials(document), indent=2))


def _without_credentials(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_credentials(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_credentials(item) for item in value]
    return value if isinstance(value, int | float | None) else without_credentials(hide_secrets(str(value)))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints a table, without the columns that are empty in every row."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False, header_style="bold")
    filled = [column for column in range(len(headings)) if any(row[column] for row in rows)]
    for column in filled:
        table.add_column(headings[column], overflow="fold")
    for row in rows:
        table.add_row(*(Text(_shown(row[column]), style=_STYLES.get(row[column], "")) for column in filled))
    console = Console(width=None if sys.stdout.isatty() else 10_000)
    with console.capture() as rendered:
        console.print(table)
    print("\n".join(line.rstrip() for line in rendered.get().splitlines()), flush=True)


def show_error(error: VendorboxError, *, as_json: bool) -> None:
    """Prints an error with its hint, and with --json also as a document."""
    remark(f"error: {error.message}" + (f"\n\nhint: {error.hint}" if error.hint else ""))
    if as_json:
        fields = {"message": error.message, "hint": error.hint, "cause": error.cause}
        _print_json({"error": fields})


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            warn(record.getMessage())
        else:
            remark(record.getMessage())


def start_logging() -> logging.Logger:
    """Sends what the lower layers log to stderr, and gives their logger."""
    logger = logging.getLogger("vendorbox")
    logger.handlers = [_Progress()]
    logger.setLevel(logging.INFO)
    return logger
