"""Sets up any other Python that a check starts. shim/sitecustomize.py leads here."""

from __future__ import annotations

import atexit
import os
import sys
from types import TracebackType
from typing import Any

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.confine import confine, report_reached, report_redirect
from vendorbox.runtime.checks.journal import journal_of
from vendorbox.runtime.checks.optimizer_steps import count_steps
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.checks.seeding import seed
from vendorbox.runtime.sandbox import router


def confine_descendant() -> None:
    """Confines this interpreter to the check that has started it."""
    job = confine(os.environ[protocol.JOB_VARIABLE])
    if job["check"]["kind"] == "command":
        _watch_interpreter(job)


def _watch_interpreter(job: Job) -> None:
    """Fixes the seeds in a Python below a `command` check, and reports its training and its use of the GPU."""

    def on_torch(torch: Any) -> None:
        seed(0)
        journal_of(job).write(torch=str(getattr(torch, "__version__", "")))
        atexit.register(report, torch)

    def report(torch: Any) -> None:
        report_redirect(journal_of(job))
        report_reached(job)
        if getattr(sys.modules.get("torch.cuda"), "_initialized", False):
            peak = max(map(torch.cuda.max_memory_allocated, range(torch.cuda.device_count())))
            if peak:
                journal_of(job).write(memory={"peak": peak})

    seed(0)
    router.start().when_imported("numpy.random", lambda generators: generators.seed(0))
    router.start().when_imported("torch", on_torch)
    router.start().when_imported("torch.optim", lambda optim: count_steps(optim.Optimizer, job))
    if "RANK" in os.environ:
        _report_uncaught_error(job, os.environ["RANK"])


def _report_uncaught_error(job: Job, rank: str) -> None:
    """Keeps the error that ends a launcher's worker, since in the output the ranks mix their lines."""
    show = sys.excepthook

    def report(kind: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        from vendorbox.runtime.checks.faults import as_fault

        try:
            journal_of(job).write(rank=rank, **vars(as_fault(error)))
        finally:
            show(kind, error, traceback)

    sys.excepthook = report
