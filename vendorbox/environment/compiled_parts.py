"""Whether the compiled parts of a box's private packages can share a process with the environment's."""

import json
import logging
import mmap
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from vendorbox import process
from vendorbox.environment.base import Environment
from vendorbox.environment.cannot_be_private import CannotBePrivate
from vendorbox.environment.installed import Installed
from vendorbox.errors import VendorboxError
from vendorbox.runtime import layout
from vendorbox.runtime.checks.two_copies import ALONE, PRIVATE, SHARED
from vendorbox.runtime.native import elf

log = logging.getLogger(__name__)

_BINARY = re.compile(r"\.(so(\.\d+)*|pyd|dylib|dll)$")
# What NumPy's own header and pybind11 compile into a module that uses arrays, and the name that only NumPy 2 has.
_USES_ARRAYS = (b"_ARRAY_API is not PyCapsule object", b"pybind11 numpy support requires")
_KNOWS_NUMPY_2 = b"numpy._core"
_REGISTERS_OPERATORS = (b"_ZN5torch7LibraryC", b"_ZN3c1017RegisterOperators", b"aoti_torch_library_init_")
_IMPORTS = ("PyImport_Import", "PyImport_ImportModule", "PyImport_ImportModuleLevelObject", "PyImport_GetModule")
_TRIAL = (
    "import sys; sys.path[0] = sys.argv.pop(1); import vendorbox.runtime.checks.two_copies as trial; "
    "trial.main(*sys.argv[1:])"
)
_TRIAL_SECONDS = 600

Step = tuple[str, str]  # a side, and a module


def require_to_share_process(box: str, folder: Path, environment: Environment) -> list[str]:
    """Raises `CannotBePrivate` for a package in the folder that cannot. Gives the packages that this rests on."""
    own, shared = Installed([folder]), Installed(environment.path)
    compiled = [name for name in sorted(own.versions) if _binaries(own, name)]
    for name in compiled:
        versions = f"=={own.versions[name]}"
        numpy = shared.versions.get("numpy", "1.")
        if not numpy.startswith("1.") and any(map(_is_for_numpy_1, _binaries(own, name).values())):
            reason = f"it was built for NumPy 1, and the environment has {numpy}"
            raise CannotBePrivate(box, name, versions, reason, also="numpy<2")
        if name in shared.versions and (clash := _clash(name, folder, own, shared, environment.python)):
            reason = f"it cannot share a process with the environment's {shared.versions[name]}, since {clash}"
            raise CannotBePrivate(box, name, versions, reason)
    return [*compiled, "numpy"] if compiled else []


def _binaries(installed: Installed, name: str) -> dict[str, Path]:
    return {path: file for path, file in installed.files(name).items() if _BINARY.search(path) and file.is_file()}


def _holds(file: Path, *marks: bytes) -> bool:
    if not file.stat().st_size:
        return False
    with file.open("rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return any(data.find(mark) >= 0 for mark in marks)


def _is_for_numpy_1(file: Path) -> bool:
    """Loading does not tell: an old pybind11 loads under NumPy 2, and then misreads arrays."""
    return _holds(file, *_USES_ARRAYS) and not _holds(file, _KNOWS_NUMPY_2)


def _compiled_modules(binaries: dict[str, Path]) -> dict[str, str]:
    """The name under which each binary is imported, for those that are modules."""
    names = {path: path.partition(".")[0].split("/") for path in binaries}
    return {
        path: ".".join(parts)
        for path, parts in names.items()
        if all(map(str.isidentifier, parts)) and _holds(binaries[path], f"PyInit_{parts[-1]}".encode())
    }


def _clash(name: str, folder: Path, own: Installed, shared: Installed, python: Path) -> str | None:
    """Why two copies of a package cannot be in one process, if they cannot."""
    ours, theirs = _binaries(own, name), _binaries(shared, name)
    if all(any(_holds(file, *_REGISTERS_OPERATORS) for file in each.values()) for each in (ours, theirs)):
        return "both register operators with torch, which has one table of them"
    if sys.platform != "linux":
        importing = next((path for path, file in ours.items() if _holds(file, b"PyImport_")), None)
        return importing and f"{importing} imports modules, which can be routed only on Linux"
    modules = _compiled_modules(ours)
    for path in sorted(ours.keys() - modules.keys()):
        if elf.slots_of(str(ours[path]), _IMPORTS) and not _holds(ours[path], b"PyInit_"):
            return f"the library {path} imports modules, and would get those of the other copy"
    log.info("Trying the private %s beside the environment's", name)
    private_steps = _steps(PRIVATE, own, name)
    return next(_clashes_in_trials(python, folder, private_steps, _steps(SHARED, shared, name), theirs), None)


def _steps(side: str, installed: Installed, name: str) -> list[Step]:
    """The packages that hold a copy's binaries, which may load those by path, and then every compiled module."""
    binaries = _binaries(installed, name)
    tops = {path.partition("/")[0] for path in binaries}
    return [
        (side, module)
        for module in [*sorted(filter(str.isidentifier, tops)), *sorted(_compiled_modules(binaries).values())]
    ]


@dataclass
class _Trial:
    """How some steps went, in a process of their own."""

    errors: dict[Step, str] = field(default_factory=dict)
    loaded: list[Step] = field(default_factory=list)
    libraries: set[Path] = field(default_factory=set)


def _clashes_in_trials(
    python: Path, folder: Path, private: list[Step], shared: list[Step], theirs: dict[str, Path]
) -> Iterator[str]:
    """Loads both copies in each order. What fails by itself too is no clash: it may want a cure, or an extra."""
    with ThreadPoolExecutor() as pool:
        try:
            private_first, shared_first = pool.map(partial(_try, python, folder), [private + shared, shared + private])
        except KeyboardInterrupt:
            process.end_all()
            raise
    for first, second, steps in ((private_first, shared_first, private), (shared_first, private_first, shared)):
        for step in steps:
            if step in first.loaded and step in second.errors:
                yield f"whichever `{step[1]}` is loaded second fails ({second.errors[step]})"
    if failed := [step for step in private if step in private_first.errors]:
        alone = _try(python, folder, [(ALONE, module) for _, module in private])
        for step in failed:
            if (ALONE, step[1]) in alone.loaded:
                yield f"`{step[1]}` loads only under its own name ({private_first.errors[step]})"
    # The dynamic linker takes a library that is loaded for any other of that name.
    by_name = {file.name: file for file in theirs.values()}
    for library in sorted(private_first.libraries - shared_first.libraries):
        if library.is_relative_to(folder.resolve()) and not _is_same_library(library, by_name.get(library.name)):
            yield f"it would get the other copy's {library.name}"


def _is_same_library(ours: Path, theirs: Path | None) -> bool:
    """auditwheel puts a library's hash into its name, and then edits the paths in it."""
    if theirs is None:
        return False
    return re.search(r"-[0-9a-f]{8}\b", ours.name) is not None or ours.read_bytes() == theirs.read_bytes()


def _try(python: Path, folder: Path, steps: Sequence[Step]) -> _Trial:
    trial = _Trial()
    if not steps:
        return trial
    with tempfile.TemporaryDirectory(prefix="vendorbox-") as scratch:
        plan, report = Path(scratch, "plan.json"), Path(scratch, "report.json")
        plan.write_text(json.dumps([str(folder), steps]))
        finished = process.run(
            [python, "-B", "-c", _TRIAL, layout.SHIM, plan, report],
            cwd=Path(scratch),
            timeout=_TRIAL_SECONDS,
            activity="loading two copies of a package",
            own_group=True,
        )
        if not report.exists():
            raise VendorboxError(
                f"{python} could not try a private package\n{finished.stderr}".strip(),
                hint="see whether `vendorbox doctor` finds a fault in the environment",
            )
        lines = [json.loads(line) for line in report.read_text().splitlines()]
    for step, (error, files) in {(side, module): rest for side, module, *rest in lines}.items():
        trial.libraries.update(map(Path, files))
        if error is None:
            trial.loaded.append(step)
        else:
            trial.errors[step] = error
    return trial
