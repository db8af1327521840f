"""The check's report to the tool: one JSON object a line, so that a crash loses nothing before it."""

from __future__ import annotations

import json
import traceback
from contextlib import contextmanager
from typing import Iterator

from vendorbox.runtime import layout
from vendorbox.runtime.checks.offline import was_refused


class Fault(Exception):
    """Something wrong that a check found, as opposed to an exception in the box's code."""

    def __init__(self, cause: str, message: str) -> None:
        super().__init__(message)
        self.cause = cause


class NotApplicable(Exception):
    """The step has nothing to work on."""


class Stopped(Exception):
    """A step has failed, and the journal has it."""


class Journal:
    def __init__(self, path: str) -> None:
        self._path = path

    def write(self, **event: object) -> None:
        with open(self._path, "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")

    def warn(self, text: str) -> None:
        self.write(warning=text)

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        self.write(step=name, status="running")
        try:
            yield
        except NotApplicable:
            self.write(step=name, status="skipped")
        except Fault as fault:
            self.write(step=name, status="failed", cause=fault.cause, message=str(fault))
            raise Stopped from None
        except BaseException as error:  # research code calls sys.exit, too
            message = "".join(traceback.format_exception_only(type(error), error)).strip()
            self.write(step=name, status="failed", cause=_cause(error), message=message, traceback=_trace(error))
            raise Stopped from None
        else:
            self.write(step=name, status="passed")


def _cause(error: BaseException) -> str | None:
    if was_refused(error):
        return "network-access"
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        return "missing-package"
    return None


def _trace(error: BaseException) -> list[tuple[str, int | None, str, str | None]]:
    frames = traceback.extract_tb(error.__traceback__)
    return [
        (frame.filename, frame.lineno, frame.name, frame.line)
        for frame in frames
        if not frame.filename.startswith((layout.RUNTIME, "<frozen")) and not frame.filename.endswith("contextlib.py")
    ]
