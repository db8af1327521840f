"""Looks past a launcher such as torchrun, which has the last word and only says that some worker has failed."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

_TRACEBACK = "Traceback (most recent call last):"
_REPORT = re.compile(
    r"^torch\.distributed\.elastic\.\S+\.ChildFailedError: *\n=+\n.*?^=+$\n?", re.MULTILINE | re.DOTALL
)
_LOGGED = re.compile(r"^\S.*\btorch[./\\]distributed[./\\](?:elastic|run)\S*[\]:]")


def first_worker_error(errors: Sequence[Mapping[str, Any]]) -> Mapping[str, Any] | None:
    """Of the errors that have ended workers, the one that began it. Other ranks only lose their connection."""
    from vendorbox.diagnosis import is_aftermath

    return min(errors, key=lambda error: is_aftermath(error["message"]), default=None)


def without_launchers_report(output: str) -> str:
    """A command's output, less the traceback and the table with which torchrun ends."""
    report = _REPORT.search(output)
    start = output.rfind(_TRACEBACK, 0, report.start()) if report else -1
    return output[:start] + output[report.end() :] if report and start >= 0 else output


def programs_own_lines(output: str) -> list[str]:
    """The lines of a command's output that have words, less what torchrun has logged if there are any others."""
    lines = [line for line in output.splitlines() if line.strip()]
    if any(_LOGGED.search(line) and "exitcode: -" in line for line in lines):
        return lines  # a worker was killed, and so had no last words
    return [line for line in lines if not _LOGGED.search(line)] or lines
