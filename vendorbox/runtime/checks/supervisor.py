"""Stands over one check: encloses it, keeps its time, and ends all that it has started."""

from __future__ import annotations

import json
import os
import signal
import sys
import tempfile
import time
from functools import partial
from typing import Callable

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.enclosure import places, scratch, ways
from vendorbox.runtime.checks.enclosure.kernel import Unavailable
from vendorbox.runtime.checks.journal import CheckJournal, StepFailed
from vendorbox.runtime.checks.processes import process_tree
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.checks.secret_hiding import hide_secrets_in_reports

Way = Callable[[ways.CheckPaths], ways.Enclosure]

_POLL_SECONDS = 0.005
_SECONDS_FOR_STACKS = 0.3
_OUTPUT_SEARCHED = 1 << 20


def supervise(folder: str, forked_from: int | None = None) -> None:
    """Runs the check whose job is in the folder, and twice more after a device-side assert.

    It stops early, with no result, if it is told to or if its parent goes.
    """
    parent = forked_from or os.getppid()
    signal.signal(signal.SIGTERM, _give_up)
    process_tree.adopt_orphans()
    with open(os.path.join(folder, protocol.SUPERVISOR_PID), "w") as file:
        file.write(str(os.getpid()))
    with open(os.path.join(folder, protocol.JOB), encoding="utf-8") as file:
        job = {**json.load(file), "forked": forked_from is not None, "bytecode": places.bytecode_folder()}
    first = os.path.join(folder, protocol.FIRST)
    try:
        _attempt(job, first, parent)
    except StepFailed:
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
    journal = CheckJournal(os.path.join(reports, protocol.JOURNAL))
    started = time.monotonic()
    space = os.path.realpath(tempfile.mkdtemp(prefix="vb-"))  # short, since sockets will lie in it
    job = {**job, "scratch": space, "reports": reports}
    try:
        try:
            child = _start(job, journal, parent)
        except Exception as error:
            journal.fail("setup", error)
            raise StepFailed from None
        try:
            status = _watch(child, time.monotonic() + job["check"]["timeout"], parent)
        finally:
            process_tree.end_everyone(child)
            hide_secrets_in_reports(job)
        journal.write(ended=True, exit_status=status, seconds=time.monotonic() - started)
    finally:
        for path in (space, *(event["shared"] for event in journal.read() if "shared" in event)):
            scratch.remove(path)


def _start(job: Job, journal: CheckJournal, parent: int) -> process_tree.Child:
    """Starts the worker in the best enclosure that works.

    A way that fails may have left its process half enclosed, so each is tried in a new one.
    """
    paths = ways.CheckPaths(job)
    job_file = os.path.join(job["reports"], protocol.JOB)
    variables = {**scratch.make_home(job["scratch"]), **paths.caches, **job["env"]}

    def enclose(way: Way) -> str:
        enclosure = way(paths)
        journal.write(copy=enclosure.copy, confinement=enclosure.confinement, left_out=enclosure.left_out)
        if enclosure.warning:
            journal.warn(enclosure.warning)
        with open(job_file, "w", encoding="utf-8") as file:
            json.dump({**job, **enclosure._asdict()}, file)
        return enclosure.copy

    def fork(way: Way) -> process_tree.Child:
        prepare = partial(enclose, way)
        return process_tree.fork_worker(
            job_file, prepare, variables, work=_work_here if job["forked"] else None, parent=parent
        )

    if sys.platform != "linux":
        return process_tree.spawn_worker(job_file, enclose(ways.unaided), variables)
    if job["device"].startswith("cuda"):
        places.make_gpu_devices()
    for way in (ways.with_mounts, ways.with_landlock):
        try:
            return fork(way)
        except Unavailable:
            scratch.remove(paths.copy)
    return fork(ways.unaided)


def _work_here(job_file: str) -> None:
    from vendorbox.runtime.checks.worker import work  # a supervisor that starts a new Python has no use for it

    work(job_file)


def _watch(child: process_tree.Child, deadline: float, parent: int) -> int | None:
    """Waits for the worker's exit status. None if the time runs out."""
    while child.poll() is None:
        if os.getppid() != parent:
            _give_up()
        if time.monotonic() > deadline:
            process_tree.ask_for_stacks(child)
            time.sleep(_SECONDS_FOR_STACKS)
            return None
        time.sleep(_POLL_SECONDS)
    return child.poll()


def _met_device_assert(reports: str) -> bool:
    events = CheckJournal(os.path.join(reports, protocol.JOURNAL)).read()
    failures = [event["message"] for event in events if event.get("status") == "failed"]
    if not failures and any("done" in event for event in events):
        return False
    with open(os.path.join(reports, protocol.OUTPUT), "rb") as file:
        file.seek(max(0, os.path.getsize(file.name) - _OUTPUT_SEARCHED))
        said = "".join(failures) + file.read().decode("utf-8", "replace")
    # A library's own error may come first. The kernel's words still name its thread.
    return "device-side assert" in said or ("thread: [" in said and "Assertion `" in said)
