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
    def __init__(self, path: str) -> None:
        self._path = path

    def write(self, **event: object) -> None:
        with open(self._path, "a", encoding="utf-8") as file:
            file.write(json.dumps(event) + "\n")

    def read(self) -> list[dict[str, Any]]:
        try:
            with open(self._path, encoding="utf-8") as file:
                return [json.loads(line) for line in file if line.endswith("\n")]
        except FileNotFoundError:
            return []

    def warn(self, text: str) -> None:
        self.write(warning=text)

    def fail(self, step: str, error: BaseException) -> None:
        self.write(step=step, status="failed", **vars(as_fault(error)))

    @contextmanager
    def step(self, name: str) -> Iterator[None]:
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
    return CheckJournal(os.path.join(job["reports"], protocol.JOURNAL))
