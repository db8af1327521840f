"""What any kind of check is given: the name of its device, and its data sets."""

from __future__ import annotations

from typing import Any, Mapping

from vendorbox.runtime import synthetic
from vendorbox.runtime.checks.enclosure import scratch
from vendorbox.runtime.checks.protocol import DEVICE_MARK


def with_device(value: Any, device: Any) -> Any:
    """The value with the device's name in place of `{device}`, in every string that it holds."""
    if isinstance(value, dict):
        return {key: with_device(item, device) for key, item in value.items()}
    if isinstance(value, list):
        return [with_device(item, device) for item in value]
    return value.replace(DEVICE_MARK, str(device)) if isinstance(value, str) else value


def write_data(data_sets: Mapping[str, Any], copy: str) -> None:
    """Writes a check's synthetic data sets into its copy of the box, in place of whatever is there."""
    for name, described in data_sets.items():
        getattr(synthetic, described["make"])(scratch.make_room(copy, name), **described["options"])
