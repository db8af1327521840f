"""The compilers of one build, the cards that it is for, and how many compilers may run at once."""

from __future__ import annotations

import glob
import os
import shlex
import shutil
import subprocess
from contextlib import suppress
from dataclasses import dataclass, field

from vendorbox.runtime import edits
from vendorbox.runtime.errors import VendorboxError
from vendorbox.runtime.native.protocol import COMPILER_VARIABLES

HEADERS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "include")
# A compiler reads these by itself, or vendorbox passes them on.
VARIABLES = (
    *COMPILER_VARIABLES,
    *("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "MACOSX_DEPLOYMENT_TARGET"),
)
_MEMORY_PER_JOB = 2 << 30  # about what nvcc takes for a file that includes torch


@dataclass
class Toolchain:
    """The compilers of a build, and the cards that it is for. With no CUDA home, it is for the CPU alone."""

    cuda_home: str | None = None
    architectures: list[str] = field(default_factory=list)  # such as 8.0; none for a CPU build
    tools: list[str] = field(default_factory=list)  # folders with Python packages that only the build needs

    @property
    def cxx(self) -> list[str]:
        """The command of the C++ compiler."""
        return shlex.split(os.environ.get("CXX") or "c++")

    @property
    def cc(self) -> list[str]:
        """The command of the C compiler."""
        return shlex.split(os.environ.get("CC", "")) or [*self.cxx, "-x", "c"]

    @property
    def nvcc(self) -> str:
        """The path of nvcc, which needs a CUDA home."""
        return os.path.join(str(self.cuda_home), "bin", "nvcc")

    def cuda_folders(self, *names: str) -> list[str]:
        """The toolkit's folders of these names. NVIDIA's installer, its wheels and conda each have their own layout."""
        tops = [self.cuda_home, *glob.glob(f"{glob.escape(self.cuda_home)}/targets/*")] if self.cuda_home else []
        return [f"{top}/{name}" for top in tops for name in names if os.path.isdir(f"{top}/{name}")]

    def identity(self) -> dict[str, object]:
        """All of the toolchain that bears on a binary, and no path."""
        return {
            "cxx": version_of(self.cxx),
            "cc": version_of(self.cc) if os.environ.get("CC") else None,
            "libc": os.confstr("CS_GNU_LIBC_VERSION") if "CS_GNU_LIBC_VERSION" in os.confstr_names else None,
            "headers": {name: edits.content_hash(os.path.join(HEADERS, name)) for name in edits.files_in(HEADERS)},
            "variables": {name: os.environ[name] for name in VARIABLES if name in os.environ},
            "nvcc": version_of([self.nvcc]) if self.cuda_home else None,
        }


def version_of(compiler: list[str]) -> str:
    """What a compiler prints for `--version`. Raises if there is no such program."""
    if not shutil.which(compiler[0]):
        hint = "install g++ (Debian: build-essential; conda-forge: gxx; a cluster: `module load gcc`), or set CXX"
        raise VendorboxError(f"there is no compiler `{compiler[0]}`", hint=hint, cause="compiler-missing")
    command = [*compiler, "--version"]
    env = {**os.environ, "LC_ALL": "C"}
    return subprocess.run(command, env=env, capture_output=True, text=True, errors="replace").stdout


def jobs() -> int:
    """How many compilers may run at once: MAX_JOBS, as for torch; or else one for each core, as far as memory goes."""
    if os.environ.get("MAX_JOBS", "").isdecimal():
        return max(1, int(os.environ["MAX_JOBS"]))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, usable_memory() // _MEMORY_PER_JOB))


def usable_memory(system: str = "/") -> int:
    """The bytes of memory that this process can have.

    A login node, a Slurm job or a container may allow far less than the machine has.
    """
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    with suppress(OSError), open(f"{system}/proc/meminfo") as lines:
        limits += [int(line.split()[1]) << 10 for line in lines if line.startswith("MemAvailable:")]
    with suppress(OSError), open(f"{system}/proc/self/cgroup") as lines:
        for group in (line.strip().split(":", 2)[2].split("/") for line in lines):
            for above in ("/".join(group[:depth]) for depth in range(len(group) + 1)):
                for name in (f"{above}/memory.max", f"memory/{above}/memory.limit_in_bytes"):
                    with suppress(OSError, ValueError), open(f"{system}/sys/fs/cgroup/{name}") as limit:
                        limits.append(int(limit.read()))
    return min(limits)
