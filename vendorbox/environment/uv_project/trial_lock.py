"""The step that lets a trial of uv's be taken back after a kill."""

import logging
from dataclasses import dataclass
from pathlib import Path

from vendorbox.support.file_steps import put_bytes
from vendorbox.support.files import bytes_of
from vendorbox.support.journal import Step

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TriedLock(Step):
    """uv was started on a pyproject.toml with the boxes' lines. What it writes may move versions that are to stay."""

    lock: Path
    before: bytes | None
    pyproject: Path
    asked: bytes | None

    def take_back(self) -> None:
        # After an edit of pyproject.toml, such as by `uv add`, the lock is the user's.
        if bytes_of(self.lock) != self.before and bytes_of(self.pyproject) == self.asked:
            log.info("Putting %s back as it was before that command", self.lock.name)
            put_bytes(self.lock, self.before)
