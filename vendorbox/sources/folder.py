"""A `path` box: a folder of the user's, which vendorbox only reads."""

from pathlib import Path

from vendorbox.errors import VendorboxError
from vendorbox.project.discarding import Discards
from vendorbox.project.lock import Pin
from vendorbox.sources.condition import Condition
from vendorbox.support.undo import Undo


class UserFolder:
    """The `BoxTree` of a `path` box, which is never fetched, placed or removed."""

    def __init__(self, folder: Path, name: str) -> None:
        self.folder = folder
        self._name = name

    def condition(self, pin: Pin) -> Condition:
        return Condition(missing=not self.folder.is_dir())

    def unsaved_work(self) -> list[str]:
        return []  # nothing in it is ever at risk

    def fetch(self, pin: Pin, *, offline: bool) -> None:
        raise VendorboxError(
            f"the folder of box `{self._name}` does not exist: {self.folder}",
            hint=f"put it there, or correct boxes.{self._name}.path",
        )

    def place(self, pin: Pin, undo: Undo, discards: Discards | None) -> None:
        pass

    def remove(self, undo: Undo, discards: Discards | None) -> None:
        pass
