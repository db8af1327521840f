"""Keeps secrets out of what a check leaves behind.

The tool cannot do that alone: a Slurm job has variables of its own, and a box may load some from a file. So each
Python of a check tells the supervisor of those that it sees.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Any

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.privacy import secret_values
from vendorbox.runtime.redaction import Redactor


def _notes(job: Job) -> CheckJournal:
    """The list of the secrets that the check has seen.

    It is in the scratch folder, which only its owner can read, and which goes with the check.
    """
    return CheckJournal(os.path.join(job["scratch"], "secrets"))


def note_secrets(job: Job) -> None:
    """Tells the supervisor of the secrets among the variables, now and whenever a variable is set."""
    noted: set[str] = set()

    def note() -> None:
        new = {value: name for value, name in secret_values().items() if value not in noted}
        if new:
            noted.update(new)
            _notes(job).write(secrets=new)

    environ_type: Any = type(os.environ)
    set_variable = environ_type.__setitem__

    def set_and_note(environ: Any, name: Any, value: Any) -> None:
        set_variable(environ, name, value)
        with suppress(KeyError):  # another thread has removed a variable meanwhile
            note()

    note()
    environ_type.__setitem__ = set_and_note


def hide_secrets_in_reports(job: Job) -> None:
    """Takes the noted secrets out of the logs and the journal, once all of the check's processes have ended."""
    redactor = Redactor({value: name for event in _notes(job).read() for value, name in event["secrets"].items()})
    if not redactor:
        return
    logs = [os.path.join(job["reports"], name) for name in (protocol.OUTPUT, protocol.STACKS)]
    for path in filter(None, [*logs, job["profile"]]):
        with suppress(FileNotFoundError):
            redactor.file(path)
    path = os.path.join(job["reports"], protocol.JOURNAL)
    with open(path + ".new", "w", encoding="utf-8") as file:
        file.writelines(json.dumps(redacted(event, redactor)) + "\n" for event in CheckJournal(path).read())
    os.replace(file.name, path)


def redacted(event: dict[str, Any], redactor: Redactor) -> dict[str, Any]:
    """An event with no secrets in its prose.

    The rest stays, since a secret may be a plain word, such as a step's name.
    """
    return {key: redactor.text(value) if key in protocol.PROSE else value for key, value in event.items()}
