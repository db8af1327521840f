"""Makes the random numbers of a check the same in every run."""

from __future__ import annotations

import random
import sys
from typing import Any


def seed(number: int) -> None:
    """Seeds `random`, and NumPy and torch if they are loaded."""
    random.seed(number)
    numpy: Any = sys.modules.get("numpy")
    if hasattr(numpy, "random"):
        numpy.random.seed(number)
    torch: Any = sys.modules.get("torch")
    if hasattr(torch, "manual_seed"):
        torch.manual_seed(number)
