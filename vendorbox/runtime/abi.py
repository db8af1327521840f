"""What a binary depends on in an environment, read without importing anything."""

from __future__ import annotations

import os
import sys

from vendorbox.runtime import layout

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any


def abi_of(path: Sequence[str] | None = None, python: str | None = None) -> dict[str, Any]:
    """What a binary depends on in this process, or in the environment with that `sys.path` and Python version."""
    torch = package_folder("torch", path)
    numpy = package_folder("numpy", path)
    stated = _assignments(os.path.join(torch, "version.py")) if torch else {}
    return {
        "python": ".".join((python or sys.version).split(".")[:2]),
        "machine": f"{sys.platform} {os.uname().machine}" if hasattr(os, "uname") else sys.platform,
        "torch": stated.get("__version__"),
        "cuda": stated.get("cuda"),
        "torch build": torch and layout.fingerprint(os.path.join(torch, "version.py")),
        "numpy build": numpy and [layout.fingerprint(os.path.join(numpy, f"{n}.py")) for n in ("version", "_version")],
    }


def package_folder(name: str, path: Sequence[str] | None = None) -> str | None:
    """Where torch or NumPy is installed, on this path or the process's own."""
    folders = (os.path.join(entry, name) for entry in (sys.path if path is None else path) if isinstance(entry, str))
    return next((os.path.realpath(each) for each in folders if os.path.isfile(os.path.join(each, "version.py"))), None)


def _assignments(file: str) -> dict[str, str]:
    """The strings that a file assigns to names, as in `cuda: Optional[str] = '13.0'`."""
    with open(file, encoding="utf-8") as lines:
        pairs = [line.strip().partition(" = ") for line in lines]
    return {name.partition(":")[0]: value[1:-1] for name, _, value in pairs if value[:1] in ("'", '"')}


def difference(built: dict[str, Any], present: dict[str, Any]) -> str:
    """The first way in which two results of `abi_of` differ, to follow "built for" in a message."""
    key = next(key for key in present if built.get(key) != present[key])
    if key.endswith(" build"):
        return f"another {key} than this environment has"
    return f"{key} {built.get(key)}, and this environment has {present[key] or 'none'}"
