"""Tells, as the code runs, whether one of its words is a library's. The names here have `__` for each dot."""

from __future__ import annotations

import sys
from typing import Any, Callable

_MISSING = object()


def __getattr__(written: str) -> Callable[[object], bool]:
    library, *attributes = written.split("__")

    def is_that(value: object) -> bool:
        found: Any = sys.modules.get(library, _MISSING)  # a library that is not loaded is nobody's value
        for attribute in attributes:
            found = getattr(found, attribute, _MISSING)
        return value is found

    if not library:
        raise AttributeError(written)
    return globals().setdefault(written, is_that)  # type: ignore[no-any-return]
