"""A `command` check: a repo's own script or test, run as under `vendorbox run --box`."""

from __future__ import annotations

import atexit
import os
import subprocess
import sys
from typing import Any

from vendorbox.runtime import launch, sandbox
from vendorbox.runtime.checks.confine import journal_of, report_redirect, seed
from vendorbox.runtime.checks.faults import Fault
from vendorbox.runtime.checks.inputs import with_device
from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.processes.fresh_processes import how_it_ended
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.state import current_lab


def check_command(job: Job, journal: CheckJournal) -> None:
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
    """A script that the box lacks may lie beside the manifest or the recipe."""
    beside = os.path.join(folder, word)
    return beside if word.endswith((".py", ".sh")) and not os.path.exists(word) and os.path.isfile(beside) else word


def watch_interpreter(job: Job) -> None:
    """In each Python below the command: fixes the seeds, and reports use of the GPU."""

    def on_torch(torch: Any) -> None:
        seed(0)
        journal_of(job).write(torch=str(getattr(torch, "__version__", "")))
        atexit.register(report, torch)

    def report(torch: Any) -> None:
        report_redirect(journal_of(job))
        if getattr(sys.modules.get("torch.cuda"), "_initialized", False):
            peak = max(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count())))
            if peak:
                journal_of(job).write(memory={"peak": peak})

    seed(0)
    sandbox.start().when_imported("numpy.random", lambda generators: generators.seed(0))
    sandbox.start().when_imported("torch", on_torch)
