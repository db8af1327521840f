"""Which box a dotted name means. It may spell the box as the manifest does, or as an identifier."""

from __future__ import annotations

from vendorbox.runtime.boxes import identifier
from vendorbox.runtime.state import current_lab


def box_names() -> list[str]:
    """The names of the project's boxes, ready or not."""
    lab = current_lab()
    return [*lab.boxes, *lab.unready]


def respelt(below: str) -> str | None:
    """What follows `vendorbox.boxes.`, with the box as an identifier. None if no box's name needs that."""
    names = [name for name in box_names() if f"{below}.".startswith(f"{name}.")]
    name = max(names, key=len, default=None)
    return identifier(name) + below[len(name) :] if name and identifier(name) != name else None


def is_part_of_a_name(below: str) -> bool:
    """Whether what follows `vendorbox.boxes.` is no box yet, as `ssd` is on the way to `ssd.pytorch`."""
    names = box_names()
    return any(name.startswith(below + ".") for name in names) and below.partition(".")[0] not in names
