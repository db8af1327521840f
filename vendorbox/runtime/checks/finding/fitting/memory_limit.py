"""Keeps a bad guess at an input from filling the machine's memory."""

from __future__ import annotations

import os
import sys
from contextlib import contextmanager
from typing import Iterator

import torch

_MOST_BYTES = 6 << 30  # for one pass, beyond what the process has


@contextmanager
def limited_memory() -> Iterator[None]:
    """Within the block, taking too much memory raises. It does nothing off Linux, or beside CUDA's vast mappings."""
    if sys.platform != "linux" or getattr(torch.cuda, "is_initialized", bool)():
        yield
        return
    import resource

    with open("/proc/self/statm", encoding="ascii") as file:
        wanted = int(file.read().split()[5]) * os.sysconf("SC_PAGE_SIZE") + _MOST_BYTES
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    resource.setrlimit(resource.RLIMIT_DATA, (wanted if soft == resource.RLIM_INFINITY else min(soft, wanted), hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
