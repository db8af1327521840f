"""What NVIDIA's driver says of this machine. No driver, and a question that it cannot answer, are ordinary."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

import pynvml

from vendorbox.hardware.devices import Driver, Gpu, Slice
from vendorbox.project.systems import dotted

T = TypeVar("T")

# A login node often has the library of the compute nodes, and no card.
_NO_DRIVER = (pynvml.NVML_ERROR_LIBRARY_NOT_FOUND, pynvml.NVML_ERROR_DRIVER_NOT_LOADED, pynvml.NVML_ERROR_GPU_NOT_FOUND)


def read_driver() -> Driver:
    """Asks NVML for the driver's version and the cards."""
    try:
        pynvml.nvmlInit()
    except pynvml.NVMLError as error:
        if error.value in _NO_DRIVER:
            return Driver()
        return Driver(trouble=str(error), mismatch=error.value == pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH)
    try:
        return _read_cards()
    finally:
        _query(pynvml.nvmlShutdown)


def _read_cards() -> Driver:
    gpus = []
    trouble = None
    try:
        count = pynvml.nvmlDeviceGetCount()
    except pynvml.NVMLError as error:
        count = 0
        trouble = str(error)
    for index in range(count):
        try:
            gpus.append(_read_gpu(pynvml.nvmlDeviceGetHandleByIndex(index)))
        except pynvml.NVMLError as error:
            if error.value != pynvml.NVML_ERROR_NO_PERMISSION:  # it belongs to another job
                trouble = f"GPU {index}: {error}"
    cuda = _query(pynvml.nvmlSystemGetCudaDriverVersion)
    return Driver(
        _query(pynvml.nvmlSystemGetDriverVersion),
        f"{cuda // 1000}.{cuda % 1000 // 10}" if cuda else None,
        tuple(gpus),
        trouble,
    )


def _read_gpu(handle: Any) -> Gpu:
    name = _query(pynvml.nvmlDeviceGetName, handle)
    pci = _query(pynvml.nvmlDeviceGetPciInfo, handle)
    capability = _query(pynvml.nvmlDeviceGetCudaComputeCapability, handle)
    if name and not capability:
        from vendorbox.hardware.cards import known_card

        card = known_card(name)
        capability = card.capability if card else None
    return Gpu(
        name or "unknown GPU",
        dotted(capability) if capability else None,
        _query(pynvml.nvmlDeviceGetUUID, handle),
        _memory(handle),
        (pci.domain, pci.bus, pci.device) if pci else (),
        _read_slices(handle),
    )


def _read_slices(parent: Any) -> tuple[Slice, ...]:
    mode = _query(pynvml.nvmlDeviceGetMigMode, parent)
    if not mode or mode[0] != pynvml.NVML_DEVICE_MIG_ENABLE:
        return ()
    places = range(_query(pynvml.nvmlDeviceGetMaxMigDeviceCount, parent) or 0)
    handles = [_query(pynvml.nvmlDeviceGetMigDeviceHandleByIndex, parent, place) for place in places]
    return tuple(
        Slice(
            _query(pynvml.nvmlDeviceGetUUID, handle),
            _query(pynvml.nvmlDeviceGetGpuInstanceId, handle),
            _query(pynvml.nvmlDeviceGetComputeInstanceId, handle),
            _memory(handle),
        )
        for handle in handles
        if handle is not None
    )


def _memory(handle: Any) -> int | None:
    memory = _query(pynvml.nvmlDeviceGetMemoryInfo, handle)
    return memory.total if memory else None


def _query(question: Callable[..., T], *arguments: object) -> T | None:
    try:
        return question(*arguments)
    except pynvml.NVMLError:
        return None


class GpuReading(NamedTuple):
    """A GPU's load at one moment. None stands for what the driver would not say."""

    used: int | None  # bytes, on the whole card or MIG device
    busy: int | None  # per cent of the time
    used_by_pid: dict[int, int]  # in a container, these may be the host's pids


@contextmanager
def gpu_meter(uuid: str) -> Iterator[Callable[[], GpuReading]]:
    """Gives a function that reads one card, or one MIG device."""
    _query(pynvml.nvmlInit)
    handle = _query(pynvml.nvmlDeviceGetHandleByUUID, uuid)

    def read() -> GpuReading:
        if handle is None:
            return GpuReading(None, None, {})
        memory = _query(pynvml.nvmlDeviceGetMemoryInfo, handle)
        rates = _query(pynvml.nvmlDeviceGetUtilizationRates, handle)
        users = _query(pynvml.nvmlDeviceGetComputeRunningProcesses, handle) or []
        by_pid = {user.pid: user.usedGpuMemory for user in users if user.usedGpuMemory}
        return GpuReading(memory.used if memory else None, rates.gpu if rates else None, by_pid)

    try:
        yield read
    finally:
        _query(pynvml.nvmlShutdown)
