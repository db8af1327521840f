"""Marks an exported file with a checksum, so that the next export replaces it only if nobody has edited it."""

import os
from pathlib import Path

from vendorbox.environment.export_formats import HEADER
from vendorbox.runtime.layout import fingerprint_of
from vendorbox.support.files import read_text


def marked(body: str) -> str:
    """The text of a file with this body, for any format in which `#` begins a comment."""
    return f"{HEADER}, which replaces it only while it is unedited ({fingerprint_of(os.fsencode(body))}).\n{body}"


def may_replace(file: Path) -> bool:
    """Whether a file is absent, empty or an unedited export."""
    lines = read_text(file).splitlines() if file.exists() else []
    return not lines or marked("".join(f"{line}\n" for line in lines[1:])).splitlines() == lines
