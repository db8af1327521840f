"""An nvcc that suits torch, the host compiler and the cards; and the proof that kernels were built for those."""

import logging
import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from vendorbox import process
from vendorbox.environment.programs import conda_forge
from vendorbox.errors import VendorboxError
from vendorbox.native import tools
from vendorbox.project.systems import Numbers, dotted, version_numbers
from vendorbox.runtime.native.toolchain import Toolchain, version_of

log = logging.getLogger(__name__)


def cuda_toolchain(
    cuda: str, cards: Sequence[str], path: Sequence[str], *, offline: bool, lasting: bool = False
) -> Toolchain:
    """Finds or installs an nvcc for a torch with that CUDA version, in the environment that has this `sys.path`."""
    others = []
    for nvcc in dict.fromkeys(filter(None, map(shutil.which, _places(cuda, path)))):
        release = re.search(r"release (\d+\.\d+)", version_of([nvcc]))
        if release and version_numbers(release[1])[0] == version_numbers(cuda)[0]:
            return _checked(_home_of(nvcc), cards)
        if release:
            others.append(f"{nvcc} is {release[1]}")
    return _checked(_install(cuda, others, offline, lasting), cards)


def _places(cuda: str, path: Sequence[str]) -> Iterator[str]:
    major = cuda.partition(".")[0]
    yield from (f"{home}/bin/nvcc" for home in map(os.environ.get, ("CUDA_HOME", "CUDA_PATH")) if home)
    yield from (os.path.join(folder, "nvcc") for folder in os.get_exec_path())
    yield from (f"{folder}/nvidia/cu{major}/bin/nvcc" for folder in path)
    yield from (f"/usr/local/cuda{suffix}/bin/nvcc" for suffix in (f"-{cuda}", f"-{major}", ""))


def _home_of(nvcc: str) -> Path:
    """The toolkit's folder. nvcc is asked, since the one on PATH is often a script that starts the real one."""
    said = process.run([nvcc, "--dryrun", "-E", "-x", "cu", os.devnull]).stderr
    here = re.search(r"#\$ _HERE_=(.+)", said)
    return (Path(here[1].strip()) if here else Path(nvcc).parent).parent


def _install(cuda: str, others: Sequence[str], offline: bool, lasting: bool) -> Path:
    major = version_numbers(cuda)[0]
    name = f"nvcc-{cuda}"
    home = None
    reason = ""
    try:
        if major >= 13:
            # As a set: a lone nvcc would bring a newer nvvm, whose output it cannot read.
            wanted = [f"cuda-toolkit[nvcc,cudart,cccl,crt,nvvm]=={cuda}.*"]
            folder = tools.from_pypi(name, wanted, Path(sys.executable), offline=offline, lasting=lasting)
            home = folder / "nvidia" / f"cu{major}"
        elif major == 12:  # PyPI's nvcc for CUDA 12 holds only ptxas
            wanted = [f"cuda-version={cuda}", "cuda-nvcc-impl", "cuda-cudart-dev", "cuda-cccl", "cuda-cuobjdump"]
            home = tools.from_conda_forge(name, wanted, offline=offline, lasting=lasting)
    except VendorboxError as error:
        reason = f"\n  {error.message}"
    if home is None:
        found = f" ({'; '.join(others)})" if others else ""
        hint = f"set CUDA_HOME to a CUDA {major} toolkit (on a cluster: `module load cuda/{cuda}`)"
        if major == 12 and not conda_forge.find_program():
            hint += ", or install micromamba, with which vendorbox fetches one"
        cause = "nvcc-version-mismatch" if others else "nvcc-missing"
        raise VendorboxError(f"torch needs nvcc {major}, and there is none{found}{reason}", hint=hint, cause=cause)
    with suppress(FileExistsError):
        (home / "lib64").symlink_to("lib")  # old scripts insist on the installer's layout
    return home


def _checked(home: Path, cards: Sequence[str]) -> Toolchain:
    toolchain = Toolchain(str(home))
    compiler = version_of(toolchain.cxx).partition("\n")[0]
    trial = process.run([toolchain.nvcc, "-ccbin", toolchain.cxx[-1], "-E", "-x", "cu", os.devnull, "-o", os.devnull])
    if not trial.ok:
        said = re.search(r"(?:#error -*|fatal +:) *([^!\n]+!?[^!\n]*)", trial.stderr)
        installed = sorted({each.name for folder in os.get_exec_path() for each in Path(folder).glob("g++-[0-9]*")})
        hint = "set CXX to one that it accepts"
        if installed:
            hint += f"; this machine has {', '.join(installed)}"
        raise VendorboxError(
            f"{toolchain.nvcc} refuses the host compiler, {compiler}:\n  {said[1] if said else trial.stderr.strip()}",
            hint=hint,
            cause="host-compiler-unsupported",
        )
    listed = re.findall(r"compute_(\d+)(\d)\b", process.run([toolchain.nvcc, "--list-gpu-arch"]).stdout)
    known = [(int(major), int(minor)) for major, minor in listed]
    toolchain.architectures = sorted(
        {_serving(version_numbers(card), known, toolchain.nvcc) for card in cards}, key=version_numbers
    )
    return toolchain


def _serving(card: Numbers, known: Sequence[Numbers], nvcc: str) -> str:
    """The capability that this nvcc should compile for, to serve a card.

    A card runs code for an earlier one of its generation. An nvcc before 11 does not list what it knows.
    """
    usable = [each for each in known or [card] if each[0] == card[0] and each <= card]
    if not usable:
        raise VendorboxError(
            f"{nvcc} cannot compile for compute capability {dotted(card)}",
            hint="set CUDA_HOME to the toolkit of torch's own CUDA version; `vendorbox doctor` shows both",
            cause="gpu-arch-unsupported",
        )
    return dotted(max(usable))


def require_kernels(library: Path, toolchain: Toolchain, *, offline: bool) -> None:
    """Raises unless a library holds machine code for each of the toolchain's cards."""
    program = shutil.which("cuobjdump", path=os.pathsep.join([f"{toolchain.cuda_home}/bin", *os.get_exec_path()]))
    try:
        if program is None:
            folder = tools.from_pypi(
                "cuobjdump-13", ["nvidia-cuda-cuobjdump<14"], Path(sys.executable), offline=offline
            )
            program = str(next(folder.glob("nvidia/*/bin/cuobjdump")))
    except VendorboxError:
        log.warning("there is no cuobjdump, so the built kernels are not checked against the cards; put one on PATH")
        return
    held = set(re.findall(r"sm_(\d+)", process.run([program, "--list-elf", library]).stdout))
    if absent := [each for each in toolchain.architectures if each.replace(".", "") not in held]:
        raise VendorboxError(
            f"{library.name} holds no kernels for compute capability {', '.join(absent)}",
            hint="look in the log for a flag that chooses other cards, and take it out with a patch",
            cause="gpu-arch-unsupported",
        )
