"""The running vendorbox as a wheel, with the versions of its dependencies.

No index has vendorbox, and a package of that name on one would be a stranger's. So a build installs this file.
"""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import importlib_metadata
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from vendorbox.project.manifest.pyproject import allows_python
from vendorbox.project.manifest.recipes import CATALOGUE
from vendorbox.runtime import edits, layout

TOOLS_PYTHON = "3.11"  # the oldest that it runs on

_PACKAGE = Path(layout.RUNTIME).parent
_ABOUT_THE_WHEEL = "Wheel-Version: 1.0\nGenerator: vendorbox\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def wheel_name() -> str:
    """The wheel's file name."""
    return f"vendorbox-{importlib_metadata.version('vendorbox')}-py3-none-any.whl"


def wheel_bytes() -> bytes:
    """The wheel. It has no dates, so the same vendorbox gives the same file."""
    distribution = importlib_metadata.distribution("vendorbox")
    info = f"vendorbox-{distribution.version}.dist-info"
    members = dict(_files_in(_PACKAGE, "vendorbox")) | dict(_files_in(CATALOGUE, "vendorbox/catalogue"))
    for name in ("METADATA", "entry_points.txt", "licenses/LICENSE"):
        if text := distribution.read_text(name):
            members[f"{info}/{name}"] = text.encode()
    members[f"{info}/WHEEL"] = _ABOUT_THE_WHEEL.encode()
    record = io.StringIO()
    rows = [(name, _record_hash(data), len(data)) for name, data in members.items()]
    csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
    members[f"{info}/RECORD"] = record.getvalue().encode()
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in members.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = 0o100644 << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return wheel.getvalue()


def _files_in(folder: Path, place: str) -> Iterator[tuple[str, bytes]]:
    for name in sorted(edits.files_in(str(folder))):
        if not any(part.startswith(".") for part in name.split("/")):  # such as an editor's
            yield f"{place}/{name}", (folder / name).read_bytes()


def _record_hash(data: bytes) -> str:
    return "sha256=" + base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")


def constraints() -> str:
    """The versions that vendorbox's dependencies have here, but for those which a build could not install."""
    pins: dict[str, str] = {}
    waiting = list(importlib_metadata.requires("vendorbox") or ())
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonicalize_name(requirement.name)
        if name not in pins and (requirement.marker is None or requirement.marker.evaluate({"extra": ""})):
            pins[name] = ""
            with suppress(importlib_metadata.PackageNotFoundError):
                installed = importlib_metadata.distribution(name)
                waiting += installed.requires or ()
                allowed = SpecifierSet(installed.metadata.get("Requires-Python") or "")
                if allows_python(allowed, TOOLS_PYTHON) and not Version(installed.version).local:
                    pins[name] = f"{name}=={installed.version}\n"
    return "".join(pin for _, pin in sorted(pins.items()))
