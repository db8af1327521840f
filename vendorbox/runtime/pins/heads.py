"""Which commit a checkout is at, read from git's own files."""

from __future__ import annotations

import os

from vendorbox.runtime.layout import NEVER, git_store, text_of

_DEEPEST = 5  # symbolic refs, as in git


def head_of(checkout: str) -> str | None:
    """The commit of HEAD. None for a folder that has no history, as in a project that was copied without it."""
    store = git_store(checkout)
    value = _read_ref(store, "HEAD")
    shared = os.path.join(store, text_of(os.path.join(store, "commondir")))  # of a linked worktree
    for _ in range(_DEEPEST):
        if value.startswith("ref:"):
            value = _read_ref(shared, value[4:].strip())
    return value or None


def _read_ref(store: str, name: str) -> str:
    if os.path.isdir(os.path.join(store, "reftable")):
        from vendorbox.runtime.pins.reftable import read_ref

        try:
            return read_ref(store, name)
        except FileNotFoundError:  # git has merged its tables meanwhile
            return read_ref(store, name)
    loose = text_of(os.path.join(store, name))
    if loose:
        return loose
    packed = (line.partition(" ") for line in text_of(os.path.join(store, "packed-refs")).split("\n"))
    return next((commit for commit, _, ref in packed if ref == name), "")


def has_only_committed_since(checkout: str, commit: str) -> bool:
    """Whether HEAD has left a commit by `git commit` alone, which changes no file."""
    for line in reversed(text_of(os.path.join(git_store(checkout), "logs", "HEAD")).split("\n")):
        entry, _, action = line.partition("\t")
        before, after = [*entry.split(" "), ""][:2]
        if before != after and not action.startswith(("commit:", "commit (amend):")):
            return False
        if before == commit != after:
            return True
    return False


def is_writing_files(checkout: str, written: int) -> bool:
    """Whether a file of this time is the work of a git that has yet to move HEAD, which it does last."""
    try:
        return os.stat(os.path.join(git_store(checkout), "index.lock")).st_mtime_ns <= written < NEVER
    except OSError:
        return False


def is_tracked(checkout: str, name: str) -> bool:
    """Whether git's index lists a file. An index of version 4 shortens its names, so there any file counts."""
    try:
        with open(os.path.join(git_store(checkout), "index"), "rb") as file:
            index = file.read()
    except OSError:
        return False
    entry = os.fsencode(name)
    return index[7:8] == b"\4" or len(entry).to_bytes(2, "big") + entry + b"\0" in index
