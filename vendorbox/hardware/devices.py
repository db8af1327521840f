"""A machine's GPUs, and which of them a CUDA process sees, by the rules in torch-facts.toml."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from vendorbox import process
from vendorbox.project.systems import version_numbers

_SEVERAL_SLICES_FROM_DRIVER = 570
# In a child, since a process that has started CUDA cannot fork, and holds on to the driver.
_ASK_CUDA = """
import ctypes, sys, uuid
cuda = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
count, device, found = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(16)
assert not (cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)))
for index in range(count.value):
    assert not (cuda.cuDeviceGet(ctypes.byref(device), index) or cuda.cuDeviceGetUuid(found, device))
    print(f"GPU-{uuid.UUID(bytes=found.raw)}")
"""


class Slice(NamedTuple):
    """A MIG device."""

    uuid: str | None
    gpu_instance: int | None
    compute_instance: int | None
    memory: int | None


class Gpu(NamedTuple):
    """One card of a machine. None stands for what the driver would not say."""

    name: str
    capability: str | None
    uuid: str | None
    memory: int | None = None  # in bytes
    bus: tuple[int, ...] = ()
    slices: tuple[Slice, ...] = ()


@dataclass(frozen=True)
class Driver:
    """What NVIDIA's driver reports. On a machine without one, every field is empty."""

    version: str | None = None
    cuda: str | None = None  # the newest toolkit that it fully supports
    gpus: tuple[Gpu, ...] = ()  # in NVML's order, which is nvidia-smi's
    trouble: str | None = None  # why it is there and does not answer, for some card or for all
    mismatch: bool = False  # between the kernel's module and the library, as after an update with no reboot


class Device(NamedTuple):
    """What CUDA gives one number to."""

    gpu: Gpu
    slice: Slice | None = None

    @property
    def uuid(self) -> str | None:
        return self.slice.uuid if self.slice else self.gpu.uuid


def visible_devices(driver: Driver) -> list[Device]:
    """The devices cuda:0, cuda:1 and so on, for a process that is started with our variables."""
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None:
        devices = [_whole(gpu) for gpu in _in_cuda_order(driver.gpus)]
    elif chosen.startswith("MIG-"):
        devices = _by_uuid(chosen, "MIG-", _slices_by_name(driver.gpus))
    elif chosen.startswith("GPU-"):
        devices = _by_uuid(chosen, "GPU-", {gpu.uuid: _whole(gpu) for gpu in driver.gpus if gpu.uuid})
    else:
        indices = _indices(chosen, len(driver.gpus))
        ordered = _in_cuda_order(driver.gpus) if indices else []
        devices = [_whole(ordered[index]) for index in indices]
    return _within_limits_of_mig(devices, driver.version)


def _whole(gpu: Gpu) -> Device:
    return Device(gpu, gpu.slices[0] if gpu.slices else None)


def _indices(chosen: str, count: int) -> list[int]:
    indices = []
    for entry in chosen.split(","):
        found = re.match(r"\s*\+?([0-9]+)", entry)
        if found is None:
            break
        if int(found[1]) in indices:
            return []
        indices.append(int(found[1]))
    return indices[: next((place for place, index in enumerate(indices) if index >= count), None)]


def _by_uuid(chosen: str, kind: str, known: dict[str, Device]) -> list[Device]:
    devices: list[Device] = []
    for entry in chosen.split(","):
        matches = {device for name, device in known.items() if name.startswith(entry)}
        if not entry.startswith(kind) or len(matches) != 1:
            break
        if matches.intersection(devices):
            return []
        devices += matches
    return devices


def _slices_by_name(gpus: Sequence[Gpu]) -> dict[str, Device]:
    """The MIG devices, under every name that each goes by. Drivers before 470 name a slice by its place in the card."""
    return {
        name: Device(gpu, each)
        for gpu in gpus
        for each in gpu.slices
        for name in (each.uuid, f"MIG-{gpu.uuid}/{each.gpu_instance}/{each.compute_instance}")
        if name
    }


def _within_limits_of_mig(devices: list[Device], driver: str | None) -> list[Device]:
    allows_several = version_numbers(driver or "0")[0] >= _SEVERAL_SLICES_FROM_DRIVER
    kept: dict[object, Device] = {}
    for place, device in enumerate(devices):
        limit = (device.gpu, device.slice.gpu_instance) if device.slice and allows_several else "one slice"
        kept.setdefault(limit if device.slice else place, device)
    return list(kept.values())


def _in_cuda_order(gpus: Sequence[Gpu]) -> list[Gpu]:
    """The cards as CUDA numbers them.

    CUDA puts the fastest card first, by a rule of its own, so among unlike cards it must be asked.
    """
    by_bus = sorted(gpus, key=lambda gpu: gpu.bus) if all(gpu.bus for gpu in gpus) else list(gpus)
    if len({gpu.name for gpu in gpus}) < 2 or os.environ.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID":
        return by_bus
    asked = process.run([sys.executable, "-I", "-S", "-c", _ASK_CUDA], env={"CUDA_VISIBLE_DEVICES": None}, timeout=60)
    order = asked.stdout.split() if asked.ok else []
    return sorted(by_bus, key=lambda gpu: order.index(gpu.uuid) if gpu.uuid in order else len(order))
