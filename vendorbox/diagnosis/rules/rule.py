"""The form of a rule, and of its patterns."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from vendorbox.diagnosis.dropped import Dropped
from vendorbox.diagnosis.names import MissingName


@dataclass(frozen=True, kw_only=True)
class Rule:
    """How one cause shows in a log.

    Any of the wordings shows the cause, if all the conditions hold. With no cause, it marks a look-alike.
    """

    cause: str | None
    wordings: tuple[str, ...]
    near: str = ""  # must be found in the same traceback, or in the lines around
    unless: str = ""  # must not be found there
    site: str = ""  # must be found between the innermost frame and the line's end
    name: Callable[[MissingName], bool] | None = None  # must hold for the wording's groups `owner`, `name` and `file`
    dropped: Callable[[MissingName], Dropped | None] | None = None  # must find the library behind those groups
    compiler: bool = False  # the line must be a compiler's error
    explains: str = ""  # even as a warning it counts, if the next failure reads like this
    grave: bool = False  # even as a warning it counts, if the log shows nothing after it
    until: str = ""  # only a later line like this shows that the run got over it


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compiles a rule's pattern.

    A space also matches the break in a wrapped line, and `.*` is bounded so that no search can take long.
    """
    return re.compile(pattern.replace(" ", r"\s").replace(".*", ".{0,300}?"), re.MULTILINE)


def any_of(words: str) -> str:
    """A pattern that matches any of these, which are separated by spaces."""
    return f"(?:{'|'.join(words.split())})"
