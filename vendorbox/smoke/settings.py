"""How a run of checks was asked for."""

import re
from dataclasses import dataclass

from vendorbox.errors import UsageError


@dataclass(frozen=True)
class SmokeSettings:
    """The options that hold for every check of a run."""

    device: str = "cpu"  # as torch names it. `--gpu` is "cuda", which spreads the checks over the visible cards
    jobs: int | None = None  # checks at a time; by default one, or one for each card
    profile: bool = False
    record: bool = False

    @property
    def device_type(self) -> str:
        return self.device.partition(":")[0]

    @property
    def gpu(self) -> bool:
        """Whether the checks run on CUDA."""
        return self.device_type == "cuda"


def chosen_device(gpu: bool, device: str | None) -> str:
    """The device that --gpu and --device name. Only its form is checked, since only the lab's torch knows the types."""
    if device is None:
        return "cuda" if gpu else "cpu"
    if device == "gpu" or not re.fullmatch(r"[a-z_]+(:(0|[1-9][0-9]*))?", device):
        raise UsageError(f"{device!r} is not a torch device", hint="write --gpu, --device mps or --device cuda:1")
    if gpu and device.partition(":")[0] != "cuda":
        raise UsageError(f"--gpu means CUDA, and --device says {device}", hint="give one of them")
    return device
