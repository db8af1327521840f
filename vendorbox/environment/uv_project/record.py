"""What vendorbox notes inside uv's environment. It goes when uv makes that anew, as the link to the runtime does."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

from vendorbox.project.selection import Selection
from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json
from vendorbox.support.files import write_record


@dataclass(frozen=True)
class UvRecord:
    """The last sync of a `.venv`."""

    target: str
    state: str  # the project's state folder, from the environment's own
    selection: Selection
    packages: Sequence[str]  # that uv.lock had for it
    files: list[str | None]  # fingerprints of the workspace's; the last is uv.lock's
    listing: Sequence[str]
    editable_in: str | None  # the project's folder, where any package is installed editable

    @classmethod
    def read(cls, prefix: Path) -> "UvRecord | None":
        saved = read_json(str(prefix / layout.ENVIRONMENT_RECORD))
        if not saved or "state" not in saved:
            return None
        values: dict[str, Any] = {each.name: saved.get(each.name) for each in fields(cls)}
        values["selection"] = Selection.from_json(saved["selection"])
        return cls(**values)

    def write(self, prefix: Path) -> None:
        write_record(prefix / layout.ENVIRONMENT_RECORD, asdict(self))
