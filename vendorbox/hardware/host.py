"""What a machine offers to torch besides its GPUs."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

from vendorbox import process
from vendorbox.errors import VendorboxError

SHARED_MEMORY = Path("/dev/shm")


class Nvcc(NamedTuple):
    """A CUDA compiler on this machine."""

    path: Path
    version: str


def find_nvcc() -> Nvcc | None:
    """The CUDA compiler that torch.utils.cpp_extension would use."""
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    path = (
        shutil.which(Path(home, "bin", "nvcc"))
        if home
        else shutil.which("nvcc") or shutil.which("/usr/local/cuda/bin/nvcc")
    )
    try:
        found = path and re.search(r"release (\d+\.\d+)", process.run([path, "--version"], timeout=30).stdout)
    except VendorboxError:
        return None
    return Nvcc(Path(path), found[1]) if path and found else None


def shared_memory() -> int | None:
    """The bytes of shared memory, through which DataLoader workers pass their batches. None without /dev/shm."""
    return shutil.disk_usage(SHARED_MEMORY).total if SHARED_MEMORY.is_dir() else None
