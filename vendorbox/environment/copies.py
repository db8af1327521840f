"""The copy of an environment, in which every path that led into the project leads into the project's copy."""

import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from vendorbox.runtime import layout
from vendorbox.support.files import read_text, write_atomically

log = logging.getLogger(__name__)

_LIBRARIES = ("lib", "Lib")
# Where an editable install, or pip, writes down a path.
_IN_SITE_PACKAGES = ("*.pth", "*.egg-link", "*editable*.py", "*.dist-info/direct_url.json")
_LARGEST_SCRIPT = 1 << 16


def copy_environment(prefix: Path, copy: Path, moves: Mapping[Path, Path], share: Callable[[Path, Path], None]) -> None:
    """Copies an environment, all but its record, which marks it as complete.

    `moves` say where the folders that it names are now, and `share` copies its libraries.
    """
    apart = (*_LIBRARIES, layout.ENVIRONMENT_RECORD)
    shutil.copytree(prefix, copy, symlinks=True, ignore=lambda folder, _: apart if Path(folder) == prefix else ())
    for library in prefix.iterdir():
        if library.name in _LIBRARIES:
            share(library, copy / library.name)
    scripts = [each for each in copy.glob("bin/*") if not each.is_symlink() and each.is_file()]
    notes = [
        file for folder in site_packages_of(copy) for pattern in _IN_SITE_PACKAGES for file in folder.glob(pattern)
    ]
    for file in [*notes, *(each for each in scripts if each.stat().st_size < _LARGEST_SCRIPT)]:
        data = file.read_bytes()
        mode = file.stat().st_mode
        file.unlink()  # it may be read-only
        file.write_bytes(_with_moves(data, moves))
        file.chmod(mode)
        if file.name == "direct_url.json" and _with_moves(data, moves) == data:
            _warn_if_editable(file)


def site_packages_of(prefix: Path) -> list[Path]:
    """The site-packages folders of an environment, whatever its system and its Python."""
    return [*prefix.glob("lib/*/site-packages"), *prefix.glob("Lib/site-packages")]


def tie_to_project(prefix: Path, root: Path) -> None:
    """Makes an environment's Python use that project's boxes, in whichever folder it is started."""
    inside = os.path.relpath(root, prefix)
    place = (
        f"os.path.join(os.path.realpath(sys.prefix), {inside!a})" if prefix.is_relative_to(root) else ascii(str(root))
    )
    line = f"import os, sys; os.environ['VENDORBOX_PROJECT'] = os.path.normpath({place})\n"
    for folder in site_packages_of(prefix):
        write_atomically(folder / "vendorbox-snapshot.pth", line.encode())


def _with_moves(data: bytes, moves: Mapping[Path, Path]) -> bytes:
    spelt = {os.fsencode(old): os.fsencode(new) for old, new in moves.items()}
    spelt |= {old.as_uri().encode(): new.as_uri().encode() for old, new in moves.items()}
    longest_first = b"|".join(map(re.escape, sorted(spelt, key=len, reverse=True)))
    return re.sub(rb"(?<![\w.-])(" + longest_first + rb""")(?![^/\\'"\r\n])""", lambda found: spelt[found[0]], data)


def _warn_if_editable(direct_url: Path) -> None:
    source = json.loads(read_text(direct_url))
    if source.get("dir_info", {}).get("editable"):
        name = direct_url.parent.name.partition("-")[0]
        log.warning("%s is installed editable from outside the project, so it is not frozen: %s", name, source["url"])
