"""A machine as `doctor --json` prints it, so that a target can be added from elsewhere."""

import json
from typing import Any

from vendorbox.errors import UsageError
from vendorbox.hardware.devices import Driver, Gpu, visible_devices
from vendorbox.hardware.machine import Machine
from vendorbox.project.systems import PLATFORMS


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
    """Reads what `describe_machine` wrote. Fields that it does not need may be absent, and later ones are ignored."""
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
