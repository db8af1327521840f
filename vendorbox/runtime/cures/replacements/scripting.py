"""Helps replacements that TorchScript may compile. That leaves out whichever branch `is_scripting()` rules out."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import torch

is_scripting = getattr(torch.jit, "is_scripting", bool)


def with_methods(**methods: Any) -> Any:
    """Stands in for the receiver of one call."""
    return SimpleNamespace(**methods)
