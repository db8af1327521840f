"""The text of locked values as it is hashed into bundles, environments and the state.

It is part of those formats. It is spelt out here so that renaming a class, or giving it another field, changes none.
"""

from vendorbox.project.lock import File, Package, Submodule
from vendorbox.project.manifest.builds import Build, ListedExtension, SetupScript

_FORMS: dict[type, tuple[str, tuple[str, ...]]] = {
    File: ("File", ("name", "sha256")),
    Submodule: ("Submodule", ("path", "url", "commit")),
    Package: ("Package", ("name", "version", "index", "url", "files")),
    SetupScript: ("Setup", ("setup", "args", "env", "skip")),
    ListedExtension: ("Listed", ("module", "sources", "include", "flags", "libraries", "cuda_sources", "cuda_flags")),
    Build: ("Build", ("setups", "listed", "at_import")),
}
# These count only where they are set.
_OPTIONAL_KEYS: dict[type, tuple[str, ...]] = {SetupScript: ("needed", "deferred")}


def hashed_form(value: object) -> str:
    """The text to hash for one of the classes above, a plain value, or a tuple of those."""
    if type(value) in _FORMS:
        label, keys = _FORMS[type(value)]
        keys += tuple(key for key in _OPTIONAL_KEYS.get(type(value), ()) if getattr(value, key) is not None)
        fields = ", ".join(f"{key}={hashed_form(getattr(value, key))}" for key in keys)
        return f"{label}({fields})"
    if isinstance(value, tuple):
        items = ", ".join(map(hashed_form, value))
        return f"({items},)" if len(value) == 1 else f"({items})"
    return repr(value)
