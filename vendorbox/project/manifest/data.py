"""A box's `data`: the lab's data, by the path at which the box expects it."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from vendorbox.project.tables import Table
from vendorbox.support.files import leaves_its_folder

_EXAMPLE = 'write data = { "datasets/kitti" = "/scratch/kitti" }: a path in the box, and then where the data is'


def parse_data(box: Table, taken: Iterable[str]) -> dict[str, str]:
    """Parses a box's `data`. `taken` are the paths in the box that hold its roots and its pinned files."""
    table = box.table("data")
    data = dict[str, str]()
    for key, written in table.values.items():
        name = PurePosixPath(key)
        if not isinstance(written, str) or not written.strip() or "\0" in key + written:
            raise table.error(key, f"must be the path of the data, not {written!r}", _EXAMPLE)
        if leaves_its_folder(key) or not name.parts or ".git" in name.parts:
            raise table.error(key, "must be a path inside the box", _EXAMPLE)
        others = [other for other in data if name.is_relative_to(other)]
        others += [other for other in (*data, *taken) if PurePosixPath(other).is_relative_to(name)]
        if others:
            raise table.error(key, f"overlaps {others[0]}", "give each a path of its own in the box")
        data[name.as_posix()] = written
    return data
