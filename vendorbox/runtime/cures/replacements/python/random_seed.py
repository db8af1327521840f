"""`random.seed` as before Python 3.11."""

from __future__ import annotations

import random
from typing import Any


def seed(a: Any = None, version: int = 2) -> None:
    """Seeds `random`, by the hash of a value whose type Python no longer takes."""
    is_accepted = a is None or isinstance(a, (int, float, str, bytes, bytearray))
    random.seed(a if is_accepted else hash(a) % 2**64, version)
