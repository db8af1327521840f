"""The check's own process."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec

import vendorbox
from vendorbox.runtime.checks.confine import confine, report_reached, report_redirect
from vendorbox.runtime.checks.devices import prepare_device
from vendorbox.runtime.checks.inputs import write_data
from vendorbox.runtime.checks.journal import CheckJournal, StepFailed, journal_of
from vendorbox.runtime.checks.kinds.command import check_command
from vendorbox.runtime.checks.kinds.imports import check_imports
from vendorbox.runtime.checks.kinds.script import check_script
from vendorbox.runtime.checks.processes.fresh_processes import FreshProcesses
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.checks.seeding import seed
from vendorbox.runtime.state import current_lab


def work(job_file: str) -> None:
    """Runs the check that the job's file describes, reports to its journal, and ends the process."""
    sys.path[:] = [entry for entry in sys.path if entry not in ("", os.getcwd())]
    job = confine(job_file)
    sys.argv[:] = [job["check"]["name"]]  # some modules parse arguments when they are imported
    journal = journal_of(job)
    pid = os.getpid()
    with suppress(StepFailed):
        _run(job, journal)
    if os.getpid() == pid:  # and not a child that the box has forked and let run on
        for box in current_lab().boxes.values():
            if box.side_effects:
                journal.warn(f"importing `{box.name}` changes {'; '.join(box.side_effects)}")
        report_redirect(journal)
        report_reached(job)
        journal.write(done=True, memory={"process_peak": _resident_peak()})
    for stream in (sys.stdout, sys.stderr):
        with suppress(Exception):  # the box may have closed or replaced it
            stream.flush()
    os._exit(0)  # a thread that the box left running must not turn a result into a timeout


def _run(job: Job, journal: CheckJournal) -> None:
    kind = job["check"]["kind"]
    with journal.step("setup"):
        fresh_processes = FreshProcesses(job)
        vendorbox.box(job["box"])
        needs_torch = job["device"] != "cpu" or kind == "model" or (kind == "script" and _has_torch())
        device = prepare_device(job, job["device"], journal) if needs_torch else "cpu"
        write_data(job["check"].get("data", {}), job["copy"])
        seed(0)
    if job["exchange"]:
        from vendorbox.runtime.checks.kinds.model.tracing import trace_model

        trace_model(job, device, journal)
    elif job["search"]:
        from vendorbox.runtime.checks.finding.errands import run_errand

        run_errand(job, device, journal)
    elif kind == "model" and job["probing"]:
        from vendorbox.runtime.checks.kinds.model.probing import probe_model

        probe_model(job, device, journal)
    elif kind == "model":
        from vendorbox.runtime.checks.kinds.model.steps import check_model

        check_model(job, device, journal, fresh_processes)
    elif kind == "script":
        check_script(job, device, journal)
    elif kind == "command":
        check_command(job, journal)
    else:
        check_imports(job, journal)


def _has_torch() -> bool:
    """Whether a real torch is installed. A script can do without, as where there is only a placeholder of that name."""
    return bool(find_spec("torch")) and hasattr(import_module("torch"), "Tensor")


def _resident_peak() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return peak if sys.platform == "darwin" else peak * 1024
