"""What a release's files show of its tie to torch. None of its code is run."""

import re
import zipfile
import zlib
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import date
from email.parser import HeaderParser
from pathlib import Path
from typing import IO

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from vendorbox.survey.extensions import BuildScript
from vendorbox.survey.releases.files import ReleaseFiles

_DAMAGED = (zipfile.BadZipFile, zlib.error, EOFError, OSError)
_LONGEST_TEXT = 1 << 20
_BINARY = re.compile(r"\.(so|pyd|dylib|dll)(\.\d+)*$")
# What TORCH_CHECK calls. Torch's C++ headers cannot be used without it, and its stable interface has none of it.
_UNSTABLE_SYMBOL = re.compile(rb"torchCheckFail|_ZN3c105ErrorC")


def compiles_against_torch(sdist: Path) -> bool:
    """Whether a source archive's setup.py declares extensions through torch's helpers, and not only on request."""
    script = BuildScript(
        "setup.py", ReleaseFiles(sdist, "the source archive").source_of("setup"), (), (), has_unnamed=True
    )
    uses_helpers = "cpp_extension" in script.text and re.search(r"\b(Cpp|CUDA)Extension\b", script.text)
    return bool(uses_helpers) and not script.switches()


def metadata_in(wheel: Path | IO[bytes]) -> str:
    """The text of a wheel's metadata. Empty if it cannot be read."""
    with suppress(*_DAMAGED), zipfile.ZipFile(wheel) as archive:
        for name in filter(re.compile(r"[^/]+\.dist-info/METADATA").fullmatch, archive.namelist()):
            return archive.open(name).read(_LONGEST_TEXT).decode(errors="replace")
    return ""


def torch_asked_by(metadata: str, markers: Mapping[str, str]) -> SpecifierSet | None:
    """The releases of torch that a package's metadata allows. None if it does not depend on torch."""
    for line in HeaderParser().parsestr(metadata).get_all("Requires-Dist", []):
        with suppress(ValueError, KeyError):
            each = Requirement(line)
            if each.name.lower() == "torch" and (each.marker is None or each.marker.evaluate(dict(markers))):
                return each.specifier
    return None


def imports_at_once(wheel: Path, modules: Collection[str]) -> bool:
    """Whether the `__init__.py` of one of a wheel's top-level packages imports one of these modules, unguarded."""
    statement = re.compile(rf"(?m)^(import|from) +({'|'.join(map(re.escape, modules))})\b".encode())
    with suppress(*_DAMAGED), zipfile.ZipFile(wheel) as archive:
        starts = [name for name in archive.namelist() if re.fullmatch(r"\w+/__init__\.py", name)]
        return any(statement.search(archive.read(name)) for name in starts)
    return False


def linked_to_torch_on(wheel: Path) -> date | None:
    """The day on which a wheel was linked to torch's C++ interface, which each release changes. None if it was not."""
    with suppress(*_DAMAGED), zipfile.ZipFile(wheel) as archive:
        for member in archive.infolist():
            if _BINARY.search(member.filename) and _UNSTABLE_SYMBOL.search(archive.read(member)):
                year, month, day = member.date_time[:3]
                return date(year, month or 1, day or 1)
    return None
