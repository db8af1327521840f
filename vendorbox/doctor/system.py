"""Faults in the machine itself."""

from collections.abc import Iterator

from vendorbox.doctor.examined_environment import Problem
from vendorbox.environment.torch_builds import InstalledBuild
from vendorbox.hardware.devices import Driver
from vendorbox.hardware.host import SHARED_MEMORY, Nvcc
from vendorbox.project.systems import dotted, version_numbers

# Docker gives 64 MiB. One batch of 256 images of 224 pixels takes 150, and each worker holds two.
_ENOUGH_SHARED_MEMORY = 512 * 2**20


def driver_problems(driver: Driver) -> Iterator[Problem]:
    """Finds an NVIDIA driver that is there and does not answer."""
    if driver.mismatch:
        message = "NVIDIA's library and its kernel module are of different versions, so no program can use a GPU"
        yield Problem("driver-library-mismatch", message, "reboot, which loads the driver that was last installed")
    elif driver.trouble:
        hint = "see what `nvidia-smi` and `dmesg` say, and show that to whoever looks after this machine"
        yield Problem("driver-unusable", f"NVIDIA's driver does not answer: {driver.trouble}", hint)


def shared_memory_problems(size: int | None) -> Iterator[Problem]:
    """Finds shared memory that is too small for DataLoader workers."""
    if size and size < _ENOUGH_SHARED_MEMORY:
        message = f"{SHARED_MEMORY} holds {size // 2**20} MiB, which DataLoader workers will soon exhaust"
        yield Problem(
            "shm-exhausted", message, "start the container with --shm-size=8g or --ipc=host, or use num_workers=0"
        )


def nvcc_problems(nvcc: Nvcc | None, torch: InstalledBuild | None) -> Iterator[Problem]:
    """Finds an nvcc of another major version of CUDA than torch's."""
    if nvcc and torch and torch.cuda and version_numbers(nvcc.version)[0] != torch.cuda[0]:
        message = f"{nvcc.path} is CUDA {nvcc.version}, so it cannot build extensions for {torch}"
        hint = f"set CUDA_HOME to a toolkit of CUDA {dotted(torch.cuda)}, or of another {torch.cuda[0]}.x"
        yield Problem("nvcc-version-mismatch", message, hint)
