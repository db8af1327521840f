"""A check as far as it has been worked out, with a note on each part that no evidence gave."""

from __future__ import annotations

from typing import Any

import vendorbox
from vendorbox.runtime.checks.finding.descriptions import Path, name_at
from vendorbox.runtime.checks.kinds.model.making.values import Maker
from vendorbox.runtime.checks.kinds.model.subject import Subject
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.sandbox import router

GUESSED = "guessed"
FROM_OPTIONS = "from-options"
SHRUNK = "shrunk"
LEFT_OUT = "left-out"
NO_WEIGHTS = "no-weights"


class Draft:
    """`call` has the constructor's `args` and `kwargs`, and `keys` the other keys of the check."""

    def __init__(self, job: Job, device: Any) -> None:
        self._job = job
        self.device = device
        self.call: dict[str, Any] = {"args": job["search"]["args"], "kwargs": job["search"]["kwargs"]}
        self.seen_attributes: dict[str, Any] = job["search"]["attributes"]
        self.none_by_default: list[str] = []  # among the constructor's parameters
        self.keys: dict[str, Any] = {}
        self.origins: dict[str, str] = {}  # by an argument's name

    def note(self, path: Path, origin: str) -> None:
        """Remembers why the argument at a path has its value."""
        self.origins[name_at(path)] = origin

    def load(self, name: str) -> Any:
        """What `MODULE:NAME` means in the box."""
        return vendorbox.load(self._job["box"], name)

    def name_of(self, kind: type) -> str:
        """`MODULE:NAME` of a class."""
        return f"{router.enter(self._job['box']).plain_name(kind.__module__)}:{kind.__qualname__}"

    def subject(self, call: dict[str, Any] | None = None, maker: Maker | None = None, **keys: Any) -> Subject:
        """The check as it stands, or with another call or other keys."""
        check = {**self._job["check"], **self.keys, **(call or self.call), **keys}
        return Subject({**self._job, "check": check}, self.device, maker=maker)
