"""Writes and removes the entries of `files` in the manifest's text, in whichever of TOML's forms the user has them."""

import tomllib
from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Any

import tomlkit

from vendorbox.project.manifest.editing import ManifestText, inline


def set_files(text: ManifestText, box: str | None, entries: Mapping[str, Mapping[str, Any] | None]) -> None:
    """Gives each name its entry, or takes it out for None. With no box, they are the lab's own."""
    owner = ["boxes", box] if box else []
    for name, entry in entries.items():
        is_new = name not in reduce(getitem, owner, tomllib.loads(str(text))).get("files", {})
        if entry is None:
            text.remove_entry([*owner, "files"], name)
        elif not (is_new and _add_line(text, owner, name, entry)):
            text.set_entry([*owner, "files"], name, entry)


def _add_line(text: ManifestText, owner: list[str], name: str, entry: Mapping[str, Any]) -> bool:
    """Adds an entry as one line. False if the table's form leaves no place for one."""
    line = f"{tomlkit.key(name).as_string()} = {inline(dict(entry)).as_string()}"
    if text.add_line([*owner, "files"], line):
        return True
    return text.add_line(owner, f"files.{line}") if owner else text.add_section(f"[files]\n{line}\n")
