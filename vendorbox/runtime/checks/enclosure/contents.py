"""What a box holds, and how much of that is small enough to be copied for every check."""

from __future__ import annotations

import os
import stat
from collections import deque
from typing import Iterable, Iterator, NamedTuple

from vendorbox.runtime import layout, trees

FOLDER = "folder"
FILE = "file"
INNER_LINK = "inner link"  # it leads to another place in the box
UNCOPIED = "uncopied"  # a large file, a data folder, a link out of the box, or what cannot be read

_LARGE_FILE = 64 << 20
_MOST_BYTES = 256 << 20
_MOST_ENTRIES = 10_000  # from then on, only folders with code in them are entered


class BoxEntry(NamedTuple):
    """A file, folder or link in a box, and how a copy of the box treats it."""

    name: str  # from the top of the box
    kind: str
    path: str  # the real one
    status: os.stat_result | None  # None for a link that leads nowhere
    is_link: bool


def contents_of(top: str, listed: Iterable[str], *, through_links: bool) -> list[BoxEntry]:
    """Lists a box, and decides what to copy.

    Each folder comes before what it holds. Code and what the check lists are copied, however large.
    """
    names = [os.path.normpath(name) for name in listed]
    entries = list(_walk(top, names, through_links))
    sizes = {
        each.name: each.status.st_size
        for each in entries
        if each.kind == FILE and each.status and not each.name.endswith(trees.CODE_SUFFIXES)
        if not any(layout.is_inside(each.name, name) for name in names)
    }
    total = 0
    too_much = set()
    for name in sorted(sizes, key=sizes.__getitem__):
        total += sizes[name]
        if sizes[name] > _LARGE_FILE or total > _MOST_BYTES:
            too_much.add(name)
    return [each._replace(kind=UNCOPIED) if each.name in too_much else each for each in entries]


def _walk(top: str, listed: list[str], through_links: bool) -> Iterator[BoxEntry]:
    """Yields the box's entries level by level, so that the limit on their number falls on what lies deepest."""
    waiting = deque([("", [top])])
    count = 0
    while waiting:
        prefix, route = waiting.popleft()
        with os.scandir(route[-1]) as listing:
            found = sorted((each.name, each.is_symlink()) for each in listing if each.name not in trees.LEFT_OUT)
        count += len(found)
        for base, is_link in found:
            name = prefix + base
            path = os.path.join(route[-1], base)
            path = os.path.realpath(path) if is_link else path
            status = _status(path)
            is_listed = any(layout.is_inside(name, each) or layout.is_inside(each, name) for each in listed)
            is_loop = is_link and any(layout.is_inside(folder, path) for folder in route)
            if is_link and layout.is_inside(path, top) and (is_loop or not is_listed):
                kind = INNER_LINK
            elif (
                status is None
                or is_loop
                or not os.access(path, os.R_OK)
                or (is_link and not (through_links or is_listed))
            ):
                kind = UNCOPIED
            elif stat.S_ISDIR(status.st_mode):
                kind = FOLDER if is_listed or not _is_data(path, count) else UNCOPIED
            else:
                kind = FILE if stat.S_ISREG(status.st_mode) else UNCOPIED
            if kind == FOLDER:
                waiting.append((name + os.sep, [*route, path]))
            yield BoxEntry(name, kind, path, status, is_link)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except OSError:
        return None


def _is_data(folder: str, entries_so_far: int) -> bool:
    return trees.is_data(folder) or (entries_so_far > _MOST_ENTRIES and not trees.has_code(os.listdir(folder)))
