"""Takes the logins out of the copies of files that say where code comes from. No job or reader needs them."""

from fnmatch import fnmatchcase
from pathlib import Path

from vendorbox.runtime import layout
from vendorbox.support.copying import copy_file
from vendorbox.support.files import read_text, write_atomically
from vendorbox.support.urls import without_credentials

_LISTS_OF_SOURCES = (
    *(layout.MANIFEST, layout.LOCK, "recipe.toml", ".gitmodules", ".lfsconfig", "direct_url.json"),
    *("pyproject.toml", "uv.toml", "uv.lock", "pylock*.toml", "poetry.lock", "Pipfile", "Pipfile.lock", "pip.conf"),
    *("requirements*.txt", "requirements*.in", "constraints*.txt", "environment*.yml", "environment*.yaml"),
)


def lists_sources(file: Path) -> bool:
    """Whether a file is of a kind that holds the addresses of code, and so may hold a login."""
    return any(fnmatchcase(file.name, pattern) for pattern in _LISTS_OF_SOURCES)


def copy_without_logins(file: Path, copy: Path) -> None:
    """Copies a text file, less the credentials in its URLs. A copy that is cut off is readable by the owner alone."""
    text = read_text(file)
    copy_file(file, copy, owner_only=True)
    if (bare := without_credentials(text)) != text:
        write_atomically(copy, bare.encode(), durably=False)
    copy.chmod(file.stat().st_mode & 0o777)
