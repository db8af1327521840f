"""A private package's loggers are its own, so that its handlers and levels reach its modules and not the lab's copy."""

from __future__ import annotations

import sys
from functools import wraps

from vendorbox.runtime.sandbox import authors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def route(logging: Any) -> None:
    """Where a box names a logger after one of its private packages, gives it the one under that package's home."""
    original = logging.getLogger

    @wraps(original)
    def get_logger(name: Any = None) -> Any:
        author = authors.author_of(sys._getframe(1).f_globals)
        if isinstance(name, str) and not isinstance(author, str) and author.has_private(name.partition(".")[0]):
            name = author.real_name(name) or name
        return original(name)

    logging.getLogger = get_logger
