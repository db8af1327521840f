"""Finds the packages of an environment that have been installed since its bytecode was last made."""

import csv
import os
from contextlib import suppress
from pathlib import Path

from vendorbox.environment.bytecode.batches import Sources, compile_sources
from vendorbox.runtime.stored_json import read_json
from vendorbox.support.files import as_record, write_atomically

# Whoever deletes every __pycache__ deletes this too.
_DONE = "__pycache__/vendorbox-compiled.json"
_SETTINGS = ("PYTHONOPTIMIZE", "PYTHONPYCACHEPREFIX", "PYC_INVALIDATION_MODE", "SOURCE_DATE_EPOCH")


def compile_packages(python: Path, site_packages: Path) -> None:
    """Gives the packages in a folder their bytecode, whoever installed them.

    If none has changed since the last call, this starts no process. Python does without bytecode, so what cannot be
    compiled or written is no error.
    """
    interpreter = [_signature(python), *map(os.environ.get, _SETTINGS)]
    saved = read_json(str(site_packages / _DONE)) or {}
    done = saved.get("packages", {}) if saved.get("interpreter") == interpreter else {}
    # A module at the top may belong to no package, as that of uv's own .pth file does.
    installed = [*site_packages.glob("*.dist-info/RECORD"), *site_packages.glob("*.py")]
    present = {path: _signature(path) for path in installed}
    changed = [path for path in installed if done.get(_name(path)) != present[path]]
    if not changed:
        return
    sources = []
    for path in changed:
        with suppress(OSError, csv.Error):
            sources.append(_sources_of(path))
    failed = compile_sources(python, site_packages, sources)
    done = {_name(path): signature for path, signature in present.items() if _name(path) not in failed}
    with suppress(OSError):
        record = as_record({"interpreter": interpreter, "packages": done})
        write_atomically(site_packages / _DONE, record, durably=False)


def _name(path: Path) -> str:
    return path.parent.stem if path.name == "RECORD" else path.name


def _signature(path: Path) -> list[int]:
    """What tells a file from one that was installed in its place."""
    try:
        status = path.stat()
    except OSError:
        return []
    return [status.st_ino, status.st_size, status.st_mtime_ns]


def _sources_of(path: Path) -> Sources:
    """Only files that a record lists, since only their bytecode goes when the package is removed."""
    if path.name != "RECORD":
        return Sources(_name(path), [path.name])
    rows = csv.reader(path.read_text("utf-8", "surrogateescape").splitlines())
    files = {row[0] for row in rows if row and row[0].endswith(".py") and "/" in row[0]}
    inside = [file for file in files if not os.path.isabs(file) and ".." not in file.split("/")]
    return Sources(_name(path), inside, installed_ns=path.stat().st_mtime_ns)
