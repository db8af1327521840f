"""Puts the runtime where a lab's interpreter finds it, without the tool or its dependencies."""

from pathlib import Path

from vendorbox.project.files import write_atomically
from vendorbox.runtime import layout

PTH = "vendorbox-runtime.pth"

_PACKAGE = Path(layout.RUNTIME).parent


def copy_runtime(state_folder: Path) -> None:
    """File by file, since a running job may be importing from the copy."""
    copy = state_folder / "runtime" / "vendorbox"
    modules = Path(layout.RUNTIME).rglob("*.py")
    names = {path.relative_to(_PACKAGE) for path in [_PACKAGE / "__init__.py", _PACKAGE / "py.typed", *modules]}
    for name in names:
        write_atomically(copy / name, (_PACKAGE / name).read_bytes())
    for path in copy.rglob("*.py"):
        if path.relative_to(copy) not in names:
            path.unlink()


def link_runtime(state_folder: Path, site_packages: Path, *, relative: bool) -> None:
    """`relative` is for an environment in the state folder, so that the two can be moved together."""
    # As code: a plain line would be read in the locale's encoding, and from the .venv link's side.
    state = "os.path.dirname(os.path.dirname(os.path.realpath(sys.prefix)))" if relative else ascii(str(state_folder))
    line = f"import os, sys; sys.path.append(os.path.join({state}, 'runtime'))"
    # With vendorbox imported, a pickle that names a box's module loads in any script.
    line += "; os.path.isdir(sys.path[-1]) and __import__('vendorbox')"
    write_atomically(site_packages / PTH, f"{line}\n".encode())
