"""Copies a build context, less what must stay out of an image: `python3 copy_context.py RULES SOURCE COPY`.

`vendorbox export` writes this script into a project. Apptainer has no ignore file and runs it on the host, so it keeps
to Python 3.6 and the standard library. A Dockerfile runs it too, since a builder may not have read the ignore file.
"""

import json
import os
import re
import shutil
import sys
from typing import Iterable, Iterator, List, Pattern

USERS_IGNORE_FILES = (".dockerignore", ".containerignore")

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


class Rules:
    """The lines of a .dockerignore. The last one that matches a path, or a folder above it, decides."""

    def __init__(self, lines: Iterable[str]) -> None:
        lines = [line.strip() for line in lines if line.strip() and not line.startswith("#")]
        self._rules = [(line.startswith("!"), _compile(_cleaned(line))) for line in reversed(lines)]
        self._exceptions = [_cleaned(line) for line in lines if line.startswith("!")]
        self._folders = {folder for each in self._exceptions for folder in _above(re.sub(r"\\(.)", r"\1", each))}

    def leave_out(self, name: str) -> bool:
        """Whether a path from the context's top is left out."""
        return next((not is_exception for is_exception, rule in self._rules if rule.match(name)), False)

    def may_keep_below(self, folder: str) -> bool:
        """Whether an exception names something in a folder. As in Docker, one with a wildcard leads into none."""
        return folder in self._folders


def _cleaned(line: str) -> str:
    return os.path.normpath(line.lstrip("!").strip()).lstrip("/")


def _above(name: str) -> List[str]:
    parts = name.split("/")
    return ["/".join(parts[:depth]) for depth in range(1, len(parts))]


def _compile(pattern: str) -> Pattern[str]:
    parts = []
    for token in re.findall(r"\\.|\*\*/?|\[\^?(?:\\.|[^\]\\])+\]|.", pattern, re.DOTALL):
        is_class = token.startswith("[") and len(token) > 1
        parts.append(_WILDCARDS.get(token) or (token if is_class else re.escape(token[-1])))
    return re.compile("".join(parts) + r"(?:/|\Z)", re.DOTALL)


def kept_in(top: str, rules: Rules, folder: str = "") -> Iterator[str]:
    """The files, links and folders that the rules leave in, each folder before what it holds."""
    for entry in sorted(os.listdir(os.path.join(top, folder))):
        name = folder + "/" + entry if folder else entry
        path = os.path.join(top, name)
        is_kept = not rules.leave_out(name)
        if is_kept:
            yield name
        if os.path.isdir(path) and not os.path.islink(path) and (is_kept or rules.may_keep_below(name)):
            yield from kept_in(top, rules, name)


def copy_context(rules_file: str, source: str, copy: str) -> None:
    """Copies what both vendorbox's rules and the user's leave in. Everyone may read the copy."""
    with open(rules_file, encoding="utf-8") as file:
        context = json.load(file)
    users = [Rules(_lines_of(os.path.join(source, name)) + context["needed"]) for name in USERS_IGNORE_FILES]
    os.umask(0o022)
    for name in kept_in(source, Rules(context["rules"])):
        if not any(rules.leave_out(name) for rules in users):
            _copy(os.path.join(source, name), os.path.join(copy, name))


def _lines_of(path: str) -> List[str]:
    if not os.path.isfile(path):
        return []
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        return file.read().splitlines()


def _copy(path: str, copy: str) -> None:
    os.makedirs(os.path.dirname(copy), exist_ok=True)
    if os.path.islink(path):
        os.symlink(os.readlink(path), copy)
    elif os.path.isdir(path):
        os.makedirs(copy, exist_ok=True)
    elif os.path.isfile(path):
        shutil.copy2(path, copy)
        os.chmod(copy, 0o755 if os.stat(path).st_mode & 0o100 else 0o644)


if __name__ == "__main__":
    copy_context(*sys.argv[1:])
