"""The steps of a change, each on disk before it is taken, so that the next command can clear up after a kill."""

import base64
import json
import os
from pathlib import Path
from typing import Any, ClassVar

from vendorbox.errors import VendorboxError


class Step:
    """One thing that a command does. A subclass is a dataclass of paths, bytes and what JSON holds.

    A step may have been cut off, or never begun, and people may have worked since. So both methods look at what is
    there, touch only what the step made, and can be run twice.
    """

    kinds: ClassVar[dict[str, type["Step"]]] = {}

    def __init_subclass__(cls) -> None:
        Step.kinds[cls.__name__] = cls

    def take_back(self) -> None:
        """Reverses the step, for a change that has failed."""

    def finish(self) -> None:
        """Does what cannot be taken back, such as deleting, once the change has succeeded."""


class Done(Step):
    """The last line of a change that has succeeded."""


class Journal:
    """The file that records a change's steps.

    A line of JSON for each step, after one that says when the command began. With no steps the file is empty.
    """

    def __init__(self, file: Path, root: Path) -> None:
        """Paths are kept relative to `root`, since a project may be moved or copied before its next command."""
        self.file = file
        self._root = root.resolve()
        self.began = 0  # by the file system's clock

    def begin(self) -> None:
        """Empties the file, and notes when the command began."""
        self.file.write_bytes(b"")
        self.began = self.file.stat().st_mtime_ns

    def read(self) -> list[tuple[Step, int]]:
        """The steps of a command that did not finish, each with its place in the file."""
        self.began = self.file.stat().st_mtime_ns
        *lines, _cut_off = self.file.read_bytes().split(b"\n")
        steps = []
        place = 0
        try:
            for line in lines:
                fields = json.loads(line, object_hook=self._decode)
                if place == 0:
                    self.began = fields["began"]
                else:
                    steps.append((Step.kinds[fields.pop("step")](**fields), place))
                place += len(line) + 1
        except (ValueError, LookupError, TypeError) as error:
            raise VendorboxError(
                f"the last command here did not finish, and its record, {self.file}, cannot be read",
                hint="run `vendorbox sync` with the release of vendorbox that ran it; "
                "or move that file away, to go on from the project as it stands",
            ) from error
        return steps

    def append(self, step: Step) -> int:
        """Writes a step down, and gives its place in the file."""
        line = json.dumps({"step": type(step).__name__, **vars(step)}, default=self._encode)
        place = self.file.stat().st_size
        heading = "" if place else json.dumps({"began": self.began}) + "\n"
        try:
            with self.file.open("ab") as file:
                file.write(f"{heading}{line}\n".encode())
        except BaseException:
            self.cut(place)
            raise
        return place

    def cut(self, place: int) -> None:
        """Forgets the step at that place, and all after it. This works on a full disk."""
        os.truncate(self.file, place)

    def _encode(self, value: Path | bytes) -> dict[str, str]:
        if isinstance(value, bytes):
            return {"$bytes": base64.b64encode(value).decode()}
        return {"$path": os.path.relpath(value.parent.resolve() / value.name, self._root)}

    def _decode(self, value: dict[str, Any]) -> object:
        if "$bytes" in value:
            return base64.b64decode(value["$bytes"])
        if "$path" in value:
            return Path(os.path.normpath(self._root / value["$path"]))
        return value
