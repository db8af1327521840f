"""The folders that all of a user's projects share on a machine."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """The folder for downloads that projects share. Anything in it can be deleted."""
    if chosen := os.environ.get("VENDORBOX_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_cache_path("vendorbox")


def cache_path(bucket: str, name: str) -> Path:
    """The path of an entry in the cache, whose bucket is made if need be.

    A bucket's name ends in the version of its layout.
    """
    folder = cache_folder() / bucket
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name


def data_folder() -> Path:
    """The folder for what projects share and cannot run without, which outlives the cache."""
    if chosen := os.environ.get("VENDORBOX_DATA_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_data_path("vendorbox")
