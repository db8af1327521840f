"""Reads how far uv has come from the lines that it prints."""

import logging
import re

from vendorbox.progress import Task
from vendorbox.support.text import first_few

log = logging.getLogger(__name__)

# uv announces only the large downloads, which are the ones that take time.
_STARTED = re.compile(r"Downloading (?P<name>\S+) \((?P<size>\d+(?:\.\d+)?)(?P<prefix>[KMG])iB\)")
_FINISHED = re.compile(r"Downloaded (?P<name>\S+)")
_BYTES = {"K": 2**10, "M": 2**20, "G": 2**30}


class UvProgress:
    """Keeps a task up to date with uv's downloads."""

    def __init__(self, task: Task) -> None:
        self._task = task
        self._task.is_in_bytes = True
        self._under_way: dict[str, int] = {}  # the size of each download

    def read(self, line: str) -> None:
        """Takes one line of uv's stderr."""
        line = line.strip()
        log.log(logging.INFO if line.startswith("Building ") else logging.DEBUG, "  %s", line)
        if started := _STARTED.fullmatch(line):
            self._under_way[started["name"]] = int(float(started["size"]) * _BYTES[started["prefix"]])
        elif finished := _FINISHED.fullmatch(line):
            self._task.done += self._under_way.pop(finished["name"], 0)
        # With none under way, more may yet begin, so a full bar would mislead.
        self._task.total = self._task.done + sum(self._under_way.values()) if self._under_way else None
        self._task.detail = first_few(sorted(self._under_way, key=self._under_way.__getitem__, reverse=True), 1)
