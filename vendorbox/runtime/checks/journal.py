"""The check's report to the tool: one JSON object a line, so that a crash loses nothing before it."""

from __future__ import annotations

import json
import os
from contextlib import contextmanager
from typing import Any, Iterator

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.faults import NotApplicable, as_fault
from vendorbox.runtime.checks.protocol import Job


class StepFailed(Exception):
    """A step has failed, and the journal has it."""


class CheckJournal:
    """A file of events, to which every process of a check can append."""

    def __init__(self, path: str) -> None:
        self._path = path

    def write(self, **event: object) -> None:
        """Appends one event."""
        with open(self._path, "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")

    def read(self) -> list[dict[str, Any]]:
        """The events so far, without one that a crash has cut short."""
        try:
            with open(self._path, encoding="utf-8") as file:
                return [json.loads(line) for line in file if line.endswith("\n")]
        except FileNotFoundError:
            return []

    def warn(self, text: str) -> None:
        """Appends a warning, which fails no step."""
        self.write(warning=text)

    def fail(self, step: str, error: BaseException) -> None:
        """Records that a step has failed with this error."""
        self.write(step=step, status="failed", **vars(as_fault(error)))

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
        """Records how the block ends: passed, skipped or failed. After a failure it raises `StepFailed`."""
        self.write(step=name, status="running")
        try:
            yield
        except NotApplicable as reason:
            self.write(step=name, status="skipped", message=str(reason))
        except BaseException as error:  # research code calls sys.exit, too
            self.fail(name, error)
            raise StepFailed from None
        else:
            self.write(step=name, status="passed")


def journal_of(job: Job) -> CheckJournal:
    """The journal of the job's present attempt."""
    return CheckJournal(os.path.join(job["reports"], protocol.JOURNAL))
