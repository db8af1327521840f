"""Deals source files out, a batch at a time, to workers that run on the environment's own Python."""

import json
import logging
import time
from collections import deque
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vendorbox import process, progress
from vendorbox.support.user_folders import cache_folder

log = logging.getLogger(__name__)

BUCKET = "bytecode-v1"

_WORKER = Path(__file__).with_name("worker.py")
_BATCH = 32  # files; a batch is one file of the cache, and is compiled anew if any of them differs
_QUIET_SECONDS = 3
# The first would put other modules before the standard library's. The second changes the code, but not its file's name.
_UNSET = dict.fromkeys(("PYTHONPATH", "PYTHONNODEBUGRANGES"))

Batch = dict[str, Any]


@dataclass(frozen=True)
class Sources:
    """Python files that share a folder of the cache, such as those of one package."""

    name: str
    files: Sequence[str]  # relative, with forward slashes
    installed_ns: int | None = None  # bytecode that was written after this time is of these very files


def compile_sources(python: Path, root: Path, sources: Iterable[Sources]) -> set[str]:
    """Puts bytecode beside files under `root`. Gives the names of the sources for which that is worth another try."""
    batches = deque(batch for each in sources for batch in _batches_of(each, root))
    if not batches:
        return set()
    files = sum(len(batch["files"]) for batch in batches)
    count = min(process.usable_cores(), 1 + files // (2 * _BATCH))
    with progress.task("compiling files to bytecode", files) as task, ThreadPoolExecutor(count) as threads:
        try:
            workers = [threads.submit(_work_off, python, root, batches, task) for _ in range(count)]
            if wait(workers, _QUIET_SECONDS).not_done:
                log.info("Compiling %d files to bytecode, which is cached for the next environment", files)
            return {name for worker in workers for name in worker.result()}
        finally:
            batches.clear()  # after Ctrl-C, each worker ends with the batch that it has


def _batches_of(sources: Sources, root: Path) -> list[Batch]:
    files = sorted(sources.files)
    common = {
        "name": sources.name,
        "root": str(root.absolute()),
        "cache": str(cache_folder() / BUCKET),
        "installed_ns": sources.installed_ns or time.time_ns(),
    }
    return [common | {"files": files[start : start + _BATCH]} for start in range(0, len(files), _BATCH)]


def _work_off(python: Path, root: Path, batches: deque[Batch], task: progress.Task) -> set[str]:
    """Takes batches until there are none. If a file crashes the compiler, a new worker takes the next batch."""
    failed = set()
    while batches:
        with process.conversation([python.absolute(), "-S", _WORKER], cwd=root, env=_UNSET) as (asks, answers):
            answer = "ready"
            while answer:
                try:
                    batch = batches.popleft()
                except IndexError:
                    break
                with suppress(BrokenPipeError):
                    print(json.dumps(batch), file=asks, flush=True)
                if (answer := answers.readline().strip()) != "done":
                    log.debug("no bytecode for a part of %s: %s", batch["name"], answer or "Python has crashed")
                    failed.add(batch["name"])
                task.done += len(batch["files"])
    return failed
