"""Runs checks on this machine."""

import itertools
import logging
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue

from vendorbox import progress
from vendorbox.process import usable_cores
from vendorbox.smoke.cards.gpu_usage import observing
from vendorbox.smoke.cards.slots import Slot, slots_for
from vendorbox.smoke.jobs import FOR_MODELS, Job, check_variables, worth_preloading
from vendorbox.smoke.launcher import Launcher
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.smoke.verdict import Outcome, read_outcome

log = logging.getLogger(__name__)


def run_here(jobs: Sequence[Job], python: Path, root: Path) -> list[Outcome]:
    """Runs jobs, as many at a time as there are slots, and gives their outcomes in the same order."""
    if not jobs:
        return []
    slots = slots_for(jobs[0].settings)[: len(jobs)]
    threads = max(1, usable_cores() // len(slots)) if len(slots) > 1 else None
    free: SimpleQueue[Slot] = SimpleQueue()
    for slot in slots:
        free.put(slot)

    # The runs that compare a check both ways are one task to the reader.
    headings = [f"Checking {job.box}: {job}" for job in jobs]

    def run(number: int, job: Job) -> Outcome:
        slot = free.get()
        if headings.index(headings[number]) == number:
            log.info("%s", headings[number])
        task.detail = job.box
        try:
            return _run(job, launcher, reports / str(number), slot, threads)
        finally:
            task.done += 1
            free.put(slot)

    with (
        progress.task("checking", len(jobs)) as task,
        _launching(python, root, jobs[0].settings) as (launcher, reports),
        ThreadPoolExecutor(len(slots)) as pool,
    ):
        try:
            launcher.start_server(worth_preloading(jobs))
            return list(pool.map(run, range(len(jobs)), jobs))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            launcher.stop()


@contextmanager
def one_by_one(python: Path, root: Path, settings: SmokeSettings) -> Iterator[Callable[[Job], Outcome]]:
    """Gives a function that runs a model's job, for jobs that each depend on the one before. torch is imported once."""
    slot = slots_for(settings)[0]
    numbers = itertools.count()
    with _launching(python, root, settings) as (launcher, reports):
        try:
            launcher.start_server(FOR_MODELS)
            yield lambda job: _run(job, launcher, reports / str(next(numbers)), slot)
        finally:
            launcher.stop()


@contextmanager
def _launching(python: Path, root: Path, settings: SmokeSettings) -> Iterator[tuple[Launcher, Path]]:
    """A launcher, and a folder for the reports of its jobs."""
    with (
        tempfile.TemporaryDirectory(prefix="vendorbox-smoke-", ignore_cleanup_errors=True) as reports,
        Launcher(python, check_variables(python, root, settings), Path(reports)) as launcher,
    ):
        yield launcher, Path(reports)


def _run(job: Job, launcher: Launcher, place: Path, slot: Slot, threads: int | None = None) -> Outcome:
    folder = job.write(place, slot.variables, threads)
    with observing(slot.uuid, folder) as usage:
        said = launcher.run(folder)
    return read_outcome(job, folder, usage, said)
