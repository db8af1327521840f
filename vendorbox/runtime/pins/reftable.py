"""Reads refs from git's reftable format, since a compute node may have no git, or an older one.

The format is in git's Documentation/technical/reftable.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_DELETED, _COMMIT, _TAG, _SYMBOLIC = range(4)


def read_ref(store: str, name: str) -> str:
    """A ref as a loose file would hold it: a commit, or `ref: NAME`. Empty if there is no such ref."""
    folder = os.path.join(store, "reftable")
    with open(os.path.join(folder, "tables.list"), encoding="utf-8") as listing:
        tables = listing.read().split()
    for table in reversed(tables):  # the newest is last
        with open(os.path.join(folder, table), "rb") as file:
            for found, value in _refs_in(file.read()):
                if found == os.fsencode(name):
                    return value
    return ""


def _refs_in(table: bytes) -> Iterator[tuple[bytes, str]]:
    header_size = 24 if table[4] == 1 else 28
    hash_size = 32 if header_size == 28 and table[24:28] == b"s256" else 20
    block = 0
    at = header_size  # the first block counts the header as its own
    while table[at : at + 1] == b"r":
        end = block + int.from_bytes(table[at + 1 : at + 4], "big")
        restarts = int.from_bytes(table[end - 2 : end], "big")
        yield from _refs_in_block(table[at + 4 : end - 2 - 3 * restarts], hash_size)
        block = at = len(table) - len(table[end:].lstrip(b"\0"))


def _refs_in_block(records: bytes, hash_size: int) -> Iterator[tuple[bytes, str]]:
    name = b""
    at = 0
    while at < len(records):
        shared, at = _number(records, at)
        length_and_kind, at = _number(records, at)
        length, kind = divmod(length_and_kind, 8)
        name = name[:shared] + records[at : at + length]
        _update, at = _number(records, at + length)
        if kind == _SYMBOLIC:
            size, at = _number(records, at)
            yield name, "ref: " + os.fsdecode(records[at : at + size])
        else:
            size = {_DELETED: 0, _COMMIT: hash_size, _TAG: 2 * hash_size}[kind]
            yield name, records[at : at + min(size, hash_size)].hex()
        at += size


def _number(data: bytes, at: int) -> tuple[int, int]:
    """Git's integer of variable length, and the place after it."""
    value = data[at] & 0x7F
    while data[at] & 0x80:
        at += 1
        value = (value + 1) << 7 | data[at] & 0x7F
    return value, at + 1
