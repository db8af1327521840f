"""Text for people to read."""

import re
from collections.abc import Sequence

from vendorbox.support.urls import without_credentials

_COLOUR_CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
# From U+202A on are the marks that would show the text after them backwards.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Makes text from a repo safe to show: it cannot drive a terminal, break XML or give away a login."""
    plain = _COLOUR_CODES.sub("", text).replace("\r\n", "\n")
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], without_credentials(plain))


def format_size(number: float) -> str:
    """A number of bytes in the unit that suits it, as in `1.5 MiB`."""
    for unit in ("B", "KiB", "MiB"):
        if abs(number) < 1024:
            return f"{number:.4g} {unit}"
        number /= 1024
    return f"{number:.4g} GiB"


def format_count(number: int, one: str, several: str) -> str:
    """A number with the singular or the plural of its noun."""
    return f"{number} {one if number == 1 else several}"


def first_few(names: Sequence[str], shown: int = 3) -> str:
    """Lists the first names for a message, and counts the rest."""
    more = f" and {len(names) - shown} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def one_line(text: str, longest: int = 200) -> str:
    """Text as one printable line, cut to a length."""
    line = " ".join(printable(text).split())
    return line if len(line) <= longest else line[: longest - 1] + "…"
