"""The tool's errors. They are raised anywhere, and only `cli` prints them."""

from vendorbox.runtime.errors import VendorboxError, nearest

__all__ = ["ManifestError", "UsageError", "VendorboxError", "nearest"]


class UsageError(VendorboxError):
    """The command line asks for something that cannot be."""

    exit_status = 2


class ManifestError(VendorboxError):
    """A file that people write is not valid: the manifest, a recipe, pyproject.toml."""

    exit_status = 2
