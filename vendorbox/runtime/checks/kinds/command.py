"""A `command` check: a repo's own script or test, run as under `vendorbox run --box`."""

from __future__ import annotations

import os
import subprocess
import sys

from vendorbox.runtime import launch
from vendorbox.runtime.checks.faults import Fault
from vendorbox.runtime.checks.inputs import with_device
from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.processes.fresh_processes import how_it_ended
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.state import current_lab


def check_command(job: Job, journal: CheckJournal) -> None:
    """Runs the check's command, and under `--gpu` requires that it has used the card."""
    with journal.step("command"):
        words = [_located(word, job["check"]["folder"]) for word in with_device(job["check"]["command"], job["device"])]
        variables = {**os.environ, **launch.box_variables(current_lab().root, job["box"], os.environ)}
        status = subprocess.call(launch.with_interpreter(words, sys.executable), env=variables)
        if status:
            raise Fault("crash" if status < 0 else None, f"the command {how_it_ended(status)}")
    if "gpu" in job["steps"] and job["device"].startswith("cuda"):
        with journal.step("gpu"):
            if not any(event.get("memory", {}).get("peak") for event in journal.read()):
                raise Fault("gpu-unused", "the command put no tensor on the GPU")


def _located(word: str, folder: str) -> str:
    """A word of the command, or the path of a script that the box lacks and that lies beside the manifest or recipe."""
    beside = os.path.join(folder, word)
    return beside if word.endswith((".py", ".sh")) and not os.path.exists(word) and os.path.isfile(beside) else word
