"""Wheels that came in a bundle. An offline install takes them from the cache, in place of an index."""

import hashlib
from pathlib import Path

from vendorbox.project.hashed_forms import hashed_form
from vendorbox.project.lock import Package
from vendorbox.support.user_folders import cache_folder

BUCKET = "wheels-v1"
BACKEND = "build-backend"  # the shelf for what installs the lab's own package


def shelf_name(package: Package) -> str:
    """The name under which the cache and a bundle keep a locked package's wheel."""
    described = hashed_form((package.name, package.version, package.url, package.files))
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def shelf(name: str) -> Path:
    """The folder in the cache for the wheels that are kept under a name."""
    return cache_folder() / BUCKET / name


def holds(package: Package) -> bool:
    """Whether a bundle has brought a wheel of a locked package."""
    return any(shelf(shelf_name(package)).glob("*.whl"))
