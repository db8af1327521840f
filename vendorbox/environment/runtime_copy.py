"""Puts the runtime where a lab's interpreter finds it, without the tool or its dependencies."""

import os
import sys
import zlib
from pathlib import Path

from vendorbox.environment.bytecode import Sources, compile_sources
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime import layout
from vendorbox.support.files import write_atomically

PTH = "vendorbox-runtime.pth"

_PACKAGE = Path(layout.RUNTIME).parent
_PUBLIC = ("__init__.py", "synthetic.py", "py.typed")


def copy_runtime(state_folder: Path) -> None:
    """Brings the project's copy of the runtime up to date. File by file, since a job may be importing from it."""
    copy = _copy_in(state_folder)
    names = {path.relative_to(_PACKAGE) for path in _files_of(Path(layout.RUNTIME))}.union(map(Path, _PUBLIC))
    for name in names:
        write_atomically(copy / name, (_PACKAGE / name).read_bytes(), durably=False)
    for path in _files_of(copy):
        if path.relative_to(copy) not in names:
            path.unlink()


def _copy_in(state_folder: Path) -> Path:
    return StateEntry.RUNTIME.path_in(state_folder) / "vendorbox"


def _files_of(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if path.suffix in (".py", ".h", ".cuh")]


def compile_runtime(state_folder: Path, python: Path, version: str) -> None:
    """Compiles what the runtime loads at its start. Where Python may not write bytecode, every start would."""
    copy = _copy_in(state_folder)
    tag = f".cpython-{''.join(version.split('.')[:2])}.pyc"
    at_start = [*copy.glob("*.py"), *copy.glob("runtime/*.py"), *copy.glob("runtime/sandbox/**/*.py")]
    for source in at_start:
        compiled = source.parent / "__pycache__" / (source.stem + tag)
        if not compiled.exists() or compiled.stat().st_mtime_ns < source.stat().st_mtime_ns:
            files = [path.relative_to(copy.parent).as_posix() for path in at_start]
            compile_sources(python, copy.parent, [Sources("vendorbox", files)])
            return


def shim_of_copy(state_folder: Path) -> Path:
    """The folder for PYTHONPATH that loads the project's copy, on a machine that may lack the tool."""
    return _copy_in(state_folder) / Path(layout.SHIM).relative_to(_PACKAGE)


def has_runtime(state_folder: Path) -> bool:
    """Whether the project has a copy of the runtime."""
    return (_copy_in(state_folder) / "__init__.py").is_file()


# Both .pth files are code: a plain line would be read in the locale's encoding, and from the .venv link's side.


def link_to_state(site_packages: Path, state_folder: str = os.path.join(os.pardir, os.pardir)) -> None:
    """Makes a project's own environment import the runtime as it starts, so that a box's pickle loads anywhere.

    `state_folder` is best given from the environment's folder, so that a project can be moved. Where a box's shell
    script has replaced PYTHONPATH, the interpreter also gets the shim back, which hands it to the box.
    """
    # Under `uv run --with`, sys.prefix is another environment, which has this one's packages later on its path.
    this_file = f"list(filter(os.path.isfile, map({'{}' + os.sep + PTH!a}.format, sys.path)))[-1]"
    upwards = os.path.join(*[os.pardir] * (3 if sys.platform == "win32" else 4))
    prefix = f"os.path.realpath(os.path.normpath(os.path.join({this_file}, {upwards!a})))"
    state = f"os.path.normpath(os.path.join({prefix}, {state_folder!a}))"
    line = f"import os, sys; sys.path.append(os.path.join({state}, {layout.RUNTIME_COPY!a}))"
    shim = f"os.path.join(sys.path[-1], 'vendorbox', *{Path(layout.SHIM).relative_to(_PACKAGE).parts!a})"
    is_for_box = "os.environ.get('VENDORBOX_BOX') and not sys.flags.ignore_environment"
    lacks_shim = f"{Path(layout.SHIM).name!a} not in map(os.path.basename, sys.path)"
    line += f"; {is_for_box} and {lacks_shim} and sys.path.insert(0, {shim})"
    write_atomically(site_packages / PTH, f"{line}; os.path.isdir(sys.path[-1]) and __import__('vendorbox')\n".encode())


def link_existing(site_packages: Path, state_folder: Path) -> None:
    """Lets the user's own environment import the runtime. Several projects may share it, so each gets a file."""
    name = f"vendorbox-{zlib.crc32(os.fsencode(state_folder)):08x}.pth"
    write_atomically(
        site_packages / name, f"import sys; sys.path.append({str(_copy_in(state_folder).parent)!a})\n".encode()
    )
