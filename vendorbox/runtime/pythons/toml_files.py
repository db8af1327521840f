"""Reads TOML on any Python. One before 3.11 has no reader, and a box's environment seldom holds tomli."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_READER = """
import pickle, sys, tomllib
try:
    answer = tomllib.loads(sys.stdin.buffer.read().decode())
except ValueError as error:
    answer = str(error)
pickle.dump(answer, sys.stdout.buffer, protocol=4)
"""


def read_toml(path: str, newer_python: str | None) -> dict[str, Any] | None:
    """A file's tables, or None if neither this Python nor the newer one can read TOML.

    A malformed file raises ValueError.
    """
    with open(path, encoding="utf-8-sig") as file:
        text = file.read()
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        try:
            import tomli as tomllib
        except ImportError:
            return _parsed_by(newer_python, text) if newer_python else None
    return tomllib.loads(text)


def _parsed_by(python: str, text: str) -> dict[str, Any] | None:
    import pickle
    import subprocess

    try:
        done = subprocess.run([python, "-I", "-S", "-c", _READER], input=text.encode(), capture_output=True, check=True)
    except (OSError, subprocess.CalledProcessError):  # it is on another machine, or outside this container
        return None
    answer: dict[str, Any] | str = pickle.loads(done.stdout)
    if isinstance(answer, str):
        raise ValueError(answer)
    return answer
