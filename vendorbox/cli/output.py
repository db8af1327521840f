"""All printing. Results go to stdout and the rest to stderr, with no secrets and no control codes."""

import logging
import sys
from collections.abc import Collection, Mapping, Sequence
from typing import Any, TextIO

from vendorbox.cli.terminal.watching import printing
from vendorbox.errors import VendorboxError
from vendorbox.runtime.redaction import hide_secrets
from vendorbox.support.text import printable
from vendorbox.support.urls import without_credentials

_warnings: list[str] = []


def say(text: str = "") -> None:
    """Prints a result, to stdout."""
    _print(_shown(text), sys.stdout)


def show_file(text: str) -> None:
    """Prints a file that a program reads.

    Nothing in it is hidden: it has no credentials, and a short secret could be part of a package's name.
    """
    _print(printable(text.removesuffix("\n")), sys.stdout)


def _shown(text: str) -> str:
    return printable(hide_secrets(text))


def remark(text: str) -> None:
    """Prints progress or an error, to stderr."""
    _print(_shown(text), sys.stderr)


def _print(text: str, stream: TextIO) -> None:
    with printing():
        print(text, file=stream, flush=True)


def warn(text: str) -> None:
    """Prints a warning, and keeps it for the command's JSON. A command that locks many times says each once."""
    if text not in _warnings:
        _warnings.append(text)
        remark(f"warning: {text}")


def is_verbose() -> bool:
    """Whether -v was given."""
    return logging.getLogger("vendorbox").isEnabledFor(logging.DEBUG)


def has_warned() -> bool:
    """Whether this command has printed a warning."""
    return bool(_warnings)


def show_json(document: Mapping[str, Any]) -> None:
    """Prints a command's one JSON document, with the warnings so far."""
    _print_json({**document, "warnings": _warnings})


def _print_json(document: Mapping[str, Any]) -> None:
    import json  # `--help` has no time for it

    _print(json.dumps(_without_credentials(document), indent=2), sys.stdout)


def _without_credentials(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _without_credentials(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_credentials(item) for item in value]
    return value if isinstance(value, int | float | None) else without_credentials(hide_secrets(str(value)))


def show_table(headings: Sequence[str], rows: Sequence[Sequence[str]], *, detail: Collection[str] = ()) -> None:
    """Prints a table, without the columns that are empty in every row. Those named in `detail` are for -v."""
    from vendorbox.cli.terminal.tables import as_records, as_table

    shown = [
        column
        for column, heading in enumerate(headings)
        if any(row[column] for row in rows) and (is_verbose() or heading not in detail)
    ]
    cells = [{headings[column]: _shown(row[column]) for column in shown} for row in rows]
    if cells:
        _print(as_records(cells) if detail and is_verbose() else as_table(cells), sys.stdout)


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


def start_logging() -> None:
    """Sends what the lower layers log to stderr."""
    logger = logging.getLogger("vendorbox")
    logger.handlers = [_Progress()]
    logger.setLevel(logging.INFO)
