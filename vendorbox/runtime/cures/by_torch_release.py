"""Which cures an old torch has no use for."""

from __future__ import annotations

import re

from vendorbox.runtime.cures import CURES


def comes_after(cure: str, torch: str) -> bool:
    """Whether what a cure mends came with a later release than this torch.

    Of a span such as 1.2 to 2.0, the end counts.
    """
    broke_in = CURES[cure].broke_in if cure in CURES else ""
    releases = _releases_in(broke_in) if broke_in.startswith("torch ") else []
    if broke_in.startswith("torchvision "):  # 0.14 came with torch 1.13, and 0.15 with 2.0
        releases = [(1, minor - 1) if minor < 15 else (2, minor - 15) for _, minor in _releases_in(broke_in)]
    return bool(releases) and _releases_in(torch)[0] < (max(releases) if " to " in broke_in else min(releases))


def _releases_in(text: str) -> list[tuple[int, int]]:
    return [(int(major), int(minor)) for major, minor in re.findall(r"(\d+)\.(\d+)", text)]
