"""Takes the values of secret variables out of messages and logs, in each form that a program may print them."""

from __future__ import annotations

import os
import re
from typing import Mapping

from vendorbox.runtime.privacy import secret_values

_SHORTEST_FRAGMENT = 3  # characters
_PIECE = 1 << 20


def hide_secrets(text: str) -> str:
    """A message with the name of its variable in the place of each secret that this process has now."""
    return Redactor(keep_lines=False).text(text)


def _printed_forms(value: str) -> tuple[str, ...]:
    """A secret as it is, as JSON has it, and as the `repr` of its bytes has it."""
    import json  # every command loads this module, and most have no secret to hide

    return value, json.dumps(value)[1:-1], repr(value.encode("utf-8", "replace"))[2:-1]


class Redactor:
    """Replaces secrets by the names of their variables, in any number of texts and files.

    It knows the secrets of this process, and `more`, which also maps values to names. With `keep_lines`, a secret of
    several lines is replaced line by line, so that a log keeps its line numbers.
    """

    def __init__(self, more: Mapping[str, str] | None = None, *, keep_lines: bool = True) -> None:
        self._names = {
            form: name
            for value, name in {**secret_values(), **(more or {})}.items()
            for form in _printed_forms(value)
            if not (keep_lines and "\n" in form)
        }
        self._pattern = re.compile("|".join(map(re.escape, sorted(self._names, key=len, reverse=True))))

    def __bool__(self) -> bool:
        return bool(self._names)

    def text(self, text: str) -> str:
        """The text, with each secret replaced."""
        if not any(secret in text for secret in self._names):  # which is many times quicker than the pattern
            return text
        return self._pattern.sub(lambda found: f"[{self._names[found.group()]}]", text)

    def excerpt(self, text: str, *, cut_start: bool, cut_end: bool) -> str:
        """Like `text`, for a piece of a longer text.

        A cut may have gone through a secret, and left a fragment of it.
        """
        text = self.text(text)
        for secret, name in self._names.items():
            lengths = range(len(secret) - 1, _SHORTEST_FRAGMENT - 1, -1)
            first = next((length for length in lengths if cut_start and text.startswith(secret[-length:])), 0)
            last = next((length for length in lengths if cut_end and text.endswith(secret[:length])), 0)
            if first:
                text = f"[{name}]{text[first:]}"
            if last:
                text = f"{text[:-last]}[{name}]"
        return text

    def file(self, path: str) -> None:
        """Replaces the secrets in a file, a piece at a time."""
        with open(path, "rb") as source, open(path + ".new", "wb") as target:
            for lines in iter(lambda: source.readlines(_PIECE), []):
                text = b"".join(lines).decode("utf-8", "surrogateescape")
                target.write(self.text(text).encode("utf-8", "surrogateescape"))
        os.replace(target.name, path)
