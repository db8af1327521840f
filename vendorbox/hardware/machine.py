"""A machine: this one, or one that `doctor --json` has described."""

import json
import os
import platform
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any

from vendorbox.errors import UsageError, VendorboxError
from vendorbox.hardware.devices import Driver, Gpu, visible_devices
from vendorbox.hardware.facts import Card
from vendorbox.project.systems import PLATFORMS, version_numbers

_SYSTEMS = {"linux": "linux", "darwin": "macos", "win32": "windows"}


@dataclass(frozen=True)
class Machine:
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
        return tuple(
            dict.fromkeys(Card(gpu.name, version_numbers(gpu.capability)) for gpu in self.gpus if gpu.capability)
        )

    def __str__(self) -> str:
        cards = dict.fromkeys(f"{gpu.name} ({gpu.capability or 'capability unknown'})" for gpu in self.gpus)
        driver = [f"driver {self.driver.version}"] if self.gpus else ["no GPU"]
        return ", ".join([self.platform, *cards, *driver])

    def target_keys(self) -> dict[str, object]:
        """Its table in the manifest."""
        if self.platform not in PLATFORMS:
            raise VendorboxError(
                f"torch has no current wheels for {self.platform}",
                hint="use an environment that has torch already, with --env PYTHON",
            )
        keys = {
            "platform": self.platform,
            "gpus": list(dict.fromkeys(map(_name_for_manifest, self.gpus))),
            "driver": self.gpus and self.driver.version,
            "glibc": self.glibc,
            "macos": self.macos,
        }
        return {key: value for key, value in keys.items() if value}


def _name_for_manifest(gpu: Gpu) -> str:
    """The capability, where this vendorbox would not find it from the name."""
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
    from vendorbox.hardware.nvml import read_driver

    driver = read_driver()
    visible = [device.gpu for device in visible_devices(driver)] if "CUDA_VISIBLE_DEVICES" in os.environ else []
    processor = platform.machine().lower().replace("amd64", "x86_64")
    library, version = platform.libc_ver()
    return Machine(
        f"{_SYSTEMS.get(sys.platform, sys.platform)}-{processor}",
        ".".join(version.split(".")[:2]) if library == "glibc" else None,
        platform.mac_ver()[0].partition(".")[0] or None,
        driver,
        tuple(visible) or driver.gpus,
    )


def describe_machine(machine: Machine) -> dict[str, Any]:
    """This machine's part of `doctor --json`."""
    visible = visible_devices(machine.driver)

    def describe_gpu(gpu: Gpu) -> dict[str, Any]:
        places = {device.slice: place for place, device in enumerate(visible) if device.gpu is gpu}
        slices = [{"uuid": each.uuid, "memory": each.memory, "visible_index": places.get(each)} for each in gpu.slices]
        fields = {"name": gpu.name, "capability": gpu.capability, "uuid": gpu.uuid, "memory": gpu.memory}
        return {**fields, "visible_index": min(places.values(), default=None), "mig": slices}

    return {
        "platform": machine.platform,
        "glibc": machine.glibc,
        "macos": machine.macos,
        "driver": machine.driver.version,
        "driver_cuda": machine.driver.cuda,
        "driver_trouble": machine.driver.trouble,
        "gpus": [describe_gpu(gpu) for gpu in machine.driver.gpus],
    }


def parse_description(text: str, name: str) -> Machine:
    """The reverse of `describe`. Fields that it does not need may be absent, and later ones are ignored."""
    try:
        document = json.loads(text)
        rows = [row for row in document["gpus"] if row.get("visible_index") is not None] or document["gpus"]
        gpus = tuple(Gpu(_text(row, "name") or "unknown GPU", _text(row, "capability"), None) for row in rows)
        driver = Driver(_text(document, "driver"), gpus=gpus, trouble=_text(document, "driver_trouble"))
        system = _text(document, "platform") or PLATFORMS[0]
        return Machine(system, _text(document, "glibc"), _text(document, "macos"), driver, gpus)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UsageError(
            f"{name} is not what `vendorbox doctor --json` prints",
            hint="on that machine run `vendorbox doctor --json > doctor.json`, with nothing else going into the file",
        ) from error


def _text(fields: dict[str, Any], key: str) -> str | None:
    value: str | None = fields.get(key)
    return value if value is None else value.strip()
