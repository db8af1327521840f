"""Shares the visible GPUs among checks, and watches each through NVML from the tool's side."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from vendorbox.hardware.devices import visible_devices
from vendorbox.hardware.machine import this_machine
from vendorbox.runtime.checks import protocol
from vendorbox.smoke.settings import SmokeSettings

_SAMPLE_SECONDS = 0.05


@dataclass(frozen=True)
class Seat:
    """Where one check at a time runs."""

    uuid: str | None = None
    variables: dict[str, str] = field(default_factory=dict)


def seats_for(settings: SmokeSettings) -> list[Seat]:
    """With `--gpu` each has its card as cuda:0, and the others after it for the steps that need two."""
    devices = visible_devices(this_machine().driver) if settings.gpu else []
    if index := settings.device.partition(":")[2]:
        cards = [Seat(device.uuid) for device in devices[int(index) :][:1]]
    else:
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = chosen.split(",")[: len(devices)] if chosen else list(map(str, range(len(devices))))
        cards = [
            Seat(device.uuid, {"CUDA_VISIBLE_DEVICES": ",".join(names[place:] + names[:place])})
            for place, device in enumerate(devices)
        ]
    cards = cards or [Seat()]
    return [cards[number % len(cards)] for number in range(settings.jobs or len(cards))]


@dataclass
class Observed:
    peak: int | None = None  # bytes
    idle_seconds: float | None = None  # at the end


@contextmanager
def observing(uuid: str | None, job_folder: Path) -> Iterator[Observed]:
    """What it gives is complete once the block has ended."""
    observed, is_over = Observed(), threading.Event()
    if uuid is None:
        yield observed
        return
    from vendorbox.hardware.nvml import meter

    def sample() -> None:
        own = on_card = 0
        last_busy = time.monotonic()
        while not is_over.wait(_SAMPLE_SECONDS):
            now = read()
            own = max(own, sum(now.used_by_pid.get(pid, 0) for pid in _pids_of(job_folder)))
            on_card = max(on_card, (now.used or 0) - (at_first.used or 0))
            observed.peak = own or on_card or None  # in a container NVML may not know our pids
            last_busy = time.monotonic() if now.busy else last_busy
            observed.idle_seconds = None if now.busy is None else time.monotonic() - last_busy

    with meter(uuid) as read:
        at_first, sampler = read(), threading.Thread(target=sample, daemon=True)
        sampler.start()
        try:
            yield observed
        finally:
            is_over.set()
            sampler.join()


def _pids_of(job_folder: Path) -> list[int]:
    with suppress(OSError, ValueError, psutil.Error):  # it has not begun, or has ended
        supervisor = psutil.Process(int((job_folder / protocol.SUPERVISOR_PID).read_text()))
        return [each.pid for each in supervisor.children(recursive=True)]
    return []
