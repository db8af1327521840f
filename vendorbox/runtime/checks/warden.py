"""Stands over one check: gives it scratch space, keeps its time, and ends all that it has started."""

from __future__ import annotations

import json
import os
import shutil
import signal
import sys
import tempfile
import time

from vendorbox.runtime.checks import family, protocol, scratch
from vendorbox.runtime.checks.journal import Journal, Stopped
from vendorbox.runtime.checks.protocol import Job

_POLL_SECONDS = 0.005
_SECONDS_FOR_STACKS = 0.3
_OUTPUT_SEARCHED = 1 << 20


def guard(folder: str, forked_from: int | None = None) -> None:
    """It stops early, with no result, if it is told to or if its parent goes."""
    parent = forked_from or os.getppid()
    signal.signal(signal.SIGTERM, _give_up)
    family.adopt_orphans()
    with open(os.path.join(folder, protocol.WARDEN_PID), "w") as file:
        file.write(str(os.getpid()))
    with open(os.path.join(folder, protocol.JOB), encoding="utf-8") as file:
        job = {**json.load(file), "forked": forked_from is not None}
    first = os.path.join(folder, protocol.FIRST)
    try:
        _attempt(job, first, parent)
    except Stopped:
        return
    if _met_device_assert(first):
        blocking = {**job, "env": {**job["env"], "CUDA_LAUNCH_BLOCKING": "1"}}
        on_cpu = {**job, "env": {**job["env"], "CUDA_VISIBLE_DEVICES": ""}, "device": "cpu"}
        _attempt(blocking, os.path.join(folder, protocol.BLOCKING), parent)
        _attempt(on_cpu, os.path.join(folder, protocol.ON_CPU), parent)


def _give_up(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the cleaning short
    sys.exit(1)


def _attempt(job: Job, reports: str, parent: int) -> None:
    os.mkdir(reports)
    journal, started = Journal(os.path.join(reports, protocol.JOURNAL)), time.monotonic()
    space = os.path.realpath(tempfile.mkdtemp(prefix="vb-"))  # short, since sockets will lie in it
    try:
        copy = os.path.join(space, "box", os.path.basename(job["folder"]))
        journal.write(copy=copy)
        with journal.step("setup"):
            scratch.copy_box(job["folder"], copy)
        job_file = os.path.join(reports, protocol.JOB)
        with open(job_file, "w", encoding="utf-8") as file:
            json.dump({**job, "copy": copy, "scratch": space, "reports": reports}, file)
        os.mkdir(os.path.join(space, "tmp"))
        variables = {
            **scratch.make_home(os.path.join(space, "home")),
            "TMPDIR": os.path.join(space, "tmp"),
            **job["env"],
        }
        child = family.start_worker(job_file, copy, variables, forked=job["forked"])
        try:
            status = _watch(child, time.monotonic() + job["check"]["timeout"], parent)
        finally:
            family.end_everyone(child)
        journal.write(ended=True, exit_status=status, seconds=time.monotonic() - started)
    finally:
        shutil.rmtree(space, ignore_errors=True)


def _watch(child: family.Child, deadline: float, parent: int) -> int | None:
    """None if the time runs out."""
    while child.poll() is None:
        if os.getppid() != parent:
            _give_up()
        if time.monotonic() > deadline:
            family.ask_for_stacks(child)
            time.sleep(_SECONDS_FOR_STACKS)
            return None
        time.sleep(_POLL_SECONDS)
    return child.poll()


def _met_device_assert(reports: str) -> bool:
    events = Journal(os.path.join(reports, protocol.JOURNAL)).read()
    failures = [event["message"] for event in events if event.get("status") == "failed"]
    if not failures and any("done" in event for event in events):
        return False
    with open(os.path.join(reports, protocol.OUTPUT), "rb") as file:
        file.seek(max(0, os.path.getsize(file.name) - _OUTPUT_SEARCHED))
        said = "".join(failures) + file.read().decode("utf-8", "replace")
    # A library's own error may come first. The kernel's words still name its thread.
    return "device-side assert" in said or ("thread: [" in said and "Assertion `" in said)
