"""Notes what a snapshot cannot copy, so that its job can tell when that has changed."""

import json
import logging
import secrets
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from vendorbox.environment.base import Environment
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime.pins.snapshots import code_in
from vendorbox.support.files import read_text, write_record

log = logging.getLogger(__name__)

_MAY_CHANGE = ("vendorbox-", "pip-", "uv-")  # tools, on which no result depends


def note_surroundings(
    project: Project, copy: Project, environment: Environment, frozen: Collection[Path], *, is_copied: bool
) -> None:
    """Writes the record that the runtime's `Frozen` reads. `is_copied` is false for an environment of the user's.

    The folders that are `frozen` have a copy in the snapshot.
    """
    folders = [folder for folder in map(Path, environment.path) if folder.name in ("site-packages", "dist-packages")]
    entries = [each for folder in folders for each in folder.glob("*") if not each.name.startswith(_MAY_CHANGE)]
    editable = sorted(set(_editable_folders(entries)))
    if is_copied:
        editable = [folder for folder in editable if not any(map(folder.is_relative_to, frozen))]
    own = [folder for folder in editable if folder.is_relative_to(project.root)]
    outside = {
        "installed": [] if is_copied else [str(each) for each in entries if each.suffix in (".dist-info", ".egg-info")],
        "editable": {str(folder): code_in(str(folder)) for folder in editable if folder not in own},
    }
    roots = [] if is_copied else [folder / "src" if (folder / "src").is_dir() else folder for folder in own]
    record = {
        "original": str(project.root),
        "label": f"{copy.root.name}-{secrets.token_hex(3)}",  # for its outputs, apart from those of an earlier one here
        "prefix": None if is_copied else str(environment.prefix.resolve()),
        "own": [str(root.relative_to(project.root)) for root in roots],
        "outside": outside,
    }
    write_record(copy.state_entry(StateEntry.FROZEN), record)
    if not is_copied:
        message = "the environment of %s is your own, so its packages are not frozen. The job stops if one has changed"
        log.warning(message, environment.python)
    for folder in outside["editable"]:
        log.warning("%s is installed editable, so it is not frozen. The job stops if its code has changed", folder)


def _editable_folders(entries: list[Path]) -> Iterator[Path]:
    for entry in entries:
        if entry.suffix == ".egg-link":  # as `setup.py develop` leaves
            yield (entry.parent / read_text(entry).partition("\n")[0].strip()).resolve()
        elif entry.suffix == ".dist-info" and (entry / "direct_url.json").is_file():
            origin = json.loads(read_text(entry / "direct_url.json"))
            if origin.get("dir_info", {}).get("editable"):
                yield Path(url2pathname(urlsplit(origin["url"]).path)).resolve()
