"""What the remedies read in a failed check."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from vendorbox.runtime import layout
from vendorbox.runtime.redaction import hide_secrets
from vendorbox.smoke.results import Result
from vendorbox.support.text import one_line
from vendorbox.support.urls import without_credentials

_OUTPUT_LINES = 40


def without_home(text: str) -> str:
    """A text in which a box's modules go by the names that the box has for them."""
    return re.sub(r"\bvendorbox\.boxes\.\w+\.", "", text)


class Frame(NamedTuple):
    """One entry of a traceback."""

    file: Path
    line: int
    function: str

    @property
    def is_an_import(self) -> bool:
        """Whether it is at the top of a module."""
        return self.function == "<module>"

    @property
    def is_private(self) -> bool:
        """Whether it lies in a private package."""
        return any(each.name == layout.PRIVATE and (each.parent / layout.STATE).exists() for each in self.file.parents)

    @property
    def is_installed(self) -> bool:
        """Whether it lies in Python, or in a library: the environment's or a private one."""
        return self.is_private or re.search(r"-packages[/\\]|[/\\]lib[/\\]python|^<", str(self.file)) is not None


@dataclass(frozen=True)
class Failure:
    """A failed check's words and frames."""

    result: Result

    @cached_property
    def said(self) -> str:
        """Its errors, without the lines of code."""
        lines = self.result.traceback.splitlines() or self.result.output.splitlines()[-_OUTPUT_LINES:]
        return without_home("\n".join([*(line for line in lines if not line.startswith(" ")), self.result.message]))

    @cached_property
    def frames(self) -> list[Frame]:
        """Its traceback, with the innermost frame last."""
        found = re.findall(r'File "(.*)", line (\d+)(?:, in (.*))?', self._trace)
        return [Frame(Path(file), int(line), function) for file, line, function in found]

    @property
    def words_of_its_code(self) -> set[str]:
        """The words on the lines that its traceback shows."""
        return set(re.findall(r"\w+", "\n".join(re.findall(r"(?m)^    .*", self._trace))))

    @property
    def error_line(self) -> str:
        """The one line that says most about it."""
        lines = self.result.message.splitlines() or [""]
        line = next((line for line in lines if re.match(r"[\w.]+(Error|Exception)\b", line)), lines[0])
        line = re.sub(r" \(/[^()]*\)$", "", without_home(line))  # the path is this machine's
        return without_credentials(hide_secrets(line))

    @property
    def reason(self) -> str:
        """What is written beside its remedy in the manifest."""
        return one_line(f"{self.result.check}: {self.error_line}", 110)

    @property
    def _trace(self) -> str:
        return self.result.traceback or self.result.output
