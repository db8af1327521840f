"""A machine: this one, or one that `doctor --json` has described."""

import os
import platform
import sys
from dataclasses import dataclass
from functools import cache

from vendorbox.errors import VendorboxError
from vendorbox.hardware.devices import Driver, Gpu, visible_devices
from vendorbox.hardware.facts import Card
from vendorbox.project.systems import PLATFORMS, minor_version, version_numbers

_SYSTEMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}


@dataclass(frozen=True)
class Machine:
    """A machine's system and GPUs."""

    platform: str
    glibc: str | None
    macos: str | None
    driver: Driver
    gpus: tuple[Gpu, ...]  # those that count: the visible ones, or all if every one is hidden

    @property
    def capabilities(self) -> set[str]:
        return {gpu.capability or "unknown" for gpu in self.gpus}

    @property
    def cards(self) -> tuple[Card, ...]:
        """The models of its GPUs whose capability is known, each once."""
        return tuple(
            dict.fromkeys(Card(gpu.name, version_numbers(gpu.capability)) for gpu in self.gpus if gpu.capability)
        )

    def __str__(self) -> str:
        cards = dict.fromkeys(f"{gpu.name} ({gpu.capability or 'capability unknown'})" for gpu in self.gpus)
        driver = [f"driver {self.driver.version}"] if self.gpus else ["no GPU"]
        return ", ".join([self.platform, *cards, *driver])

    def target_keys(self) -> dict[str, object]:
        """The keys of a target for this machine, as the manifest has them."""
        if self.platform not in PLATFORMS:
            raise VendorboxError(
                f"torch has no current wheels for {self.platform}",
                hint="use an environment that has torch already, with --env PYTHON",
            )
        keys = {
            "platform": self.platform,
            "gpus": list(dict.fromkeys(map(_name_for_manifest, self.gpus))),
            "driver": self.driver.version if self.gpus else None,
            "glibc": self.glibc,
            "macos": self.macos,
        }
        return {key: value for key, value in keys.items() if value}


def _name_for_manifest(gpu: Gpu) -> str:
    """A GPU's name; or its capability, where this vendorbox would not find that from the name."""
    from vendorbox.hardware.cards import known_card

    card = known_card(gpu.name)
    if card and (gpu.capability is None or card.capability == version_numbers(gpu.capability)):
        return gpu.name
    if gpu.capability is None:
        hint = "describe the machine by hand, as in `vendorbox target add NAME --gpu 8.6 --driver 535.104.05`"
        raise VendorboxError(f"the driver does not tell the compute capability of {gpu.name}", hint=hint)
    return gpu.capability


@cache
def this_machine() -> Machine:
    """The machine that the tool runs on, examined once."""
    from vendorbox.hardware.nvml import read_driver

    driver = read_driver()
    visible = [device.gpu for device in visible_devices(driver)] if "CUDA_VISIBLE_DEVICES" in os.environ else []
    processor = platform.machine().lower().replace("amd64", "x86_64")
    library, version = platform.libc_ver()
    return Machine(
        f"{_SYSTEMS.get(sys.platform, sys.platform)}-{processor}",
        minor_version(version) if library == "glibc" else None,
        platform.mac_ver()[0].partition(".")[0] or None,
        driver,
        tuple(visible) or driver.gpus,
    )
