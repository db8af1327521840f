"""The few helpers for which research code imports distutils. This one module stands for each of its parts."""

from __future__ import annotations

import functools
import os
import re
import shutil
import sys
from typing import Any

version = util = spawn = dir_util = sys.modules[__name__]


@functools.total_ordering
class LooseVersion:
    """A version of any form, compared by its runs of digits and of letters."""

    def __init__(self, vstring: str) -> None:
        self.vstring = vstring
        self.version: Any = [
            int(part) if part.isdigit() else part for part in re.findall(r"\d+|[a-z]+|[^\da-z.]+", vstring)
        ]

    def __str__(self) -> str:
        return self.vstring

    def __repr__(self) -> str:
        return f"{type(self).__name__} ('{self}')"

    def _key(self) -> Any:
        return self.version

    def _key_of(self, other: Any) -> Any:
        return (type(self)(other) if isinstance(other, str) else other)._key()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (str, LooseVersion)) and bool(self._key() == self._key_of(other))

    def __lt__(self, other: object) -> bool:
        return bool(self._key() < self._key_of(other))


class StrictVersion(LooseVersion):
    """A version of two or three numbers, and perhaps a pre-release such as `b1`."""

    def __init__(self, vstring: str) -> None:
        found = re.fullmatch(r"(\d+)\.(\d+)(?:\.(\d+))?(?:([ab])(\d+))?", vstring)
        if found is None:
            raise ValueError(f"invalid version number '{vstring}'")
        self.vstring = vstring
        self.version = tuple(int(part or 0) for part in found.groups()[:3])
        self.prerelease = (found[4], int(found[5])) if found[4] else None

    def _key(self) -> Any:
        return self.version, self.prerelease or ("final", 0)


def strtobool(val: str) -> int:
    """1 or 0, for a word such as "yes" or "off"."""
    if val.lower() in ("y", "yes", "t", "true", "on", "1"):
        return 1
    if val.lower() in ("n", "no", "f", "false", "off", "0"):
        return 0
    raise ValueError(f"invalid truth value {val.lower()!r}")


def find_executable(executable: str, path: str | None = None) -> str | None:
    """The path of a program, which may lie in the working directory, or None."""
    return executable if os.path.isfile(executable) else shutil.which(executable, path=path)


def copy_tree(src: str, dst: str) -> list[str]:
    """Copies a folder into one that may exist, and gives the paths of the copied files."""
    os.makedirs(dst, exist_ok=True)
    copied = []
    for name in os.listdir(src):
        source = os.path.join(src, name)
        copy = os.path.join(dst, name)
        copied += copy_tree(source, copy) if os.path.isdir(source) else [shutil.copy2(source, copy)]
    return copied
