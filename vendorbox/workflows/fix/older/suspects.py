"""Which libraries may be behind a failure."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from vendorbox.survey.repo_files import RepoFiles
from vendorbox.survey.source_text import SourceText
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.older.definitions import bases_of, classes_among
from vendorbox.workflows.fix.older.libraries import Libraries, Library
from vendorbox.workflows.fix.older.ranges import Asserted, asserted_in

_MOST_FILES = 2  # of the traceback, whose imports are suspected


class BoxCode:
    """The text of a box's Python files."""

    def __init__(self, repo: RepoFiles) -> None:
        self._repo = repo

    @cached_property
    def texts(self) -> dict[str, str]:
        """Each file's text, by its path."""
        return {name: self._repo.read(name) for name in self._repo.python}

    @cached_property
    def asserts(self) -> list[tuple[Asserted, str]]:
        """Each assert of a version, with its place."""
        found = ((name, each) for name, text in self.texts.items() for each in asserted_in(text))
        return [(each, f"{name}:{each.lines.start}") for name, each in found]

    def sources_with(self, pattern: str) -> Iterator[str]:
        """The texts that have a match for a pattern."""
        return (text for text in self.texts.values() if re.search(pattern, text))

    def with_bases(self, name: str) -> tuple[str, ...]:
        """The name of a class, and those of its bases as far as the box's code tells them."""
        return tuple(dict.fromkeys([name, *(base.rpartition(".")[2] for base in self._bases([name]))]))

    def modules_of_bases(self, classes: Sequence[str]) -> list[str]:
        """The modules from which these classes of the box take their bases."""
        bases = {base.partition(".")[0] for base in self._bases(classes)}
        texts = self.sources_with(rf"class \w+\(.*\b({'|'.join(sorted(bases))})\b") if bases else ()
        return [module for text in texts for word, module in imports_of(text) if word in bases]

    def _bases(self, classes: Sequence[str]) -> list[str]:
        return [base for each in classes_among(self, classes) for base in bases_of(each)]


def imports_of(text: str) -> list[tuple[str, str]]:
    """Each name that a file imports from outside its package, with the module that it comes from."""
    statements = (each for each in SourceText(text).imports if not (each.module or "").startswith("."))
    return [(alias or name.partition(".")[0], each.dotted(name)) for each in statements for name, alias in each.names]


def read_file(file: Path) -> str:
    """The text of a file of a traceback. Empty if it cannot be read."""
    return RepoFiles(file.parent).read(file.name)


def suspects(failure: Failure, libraries: Libraries, code: BoxCode) -> list[Library]:
    """The libraries that may have changed under the code, the likeliest first.

    They are those that the error names, that the failing class derives from, that raised it, and that its last files
    import.
    """
    named = re.findall(r"(?:module|from|named) '?([\w.]+)", failure.said)
    classes = re.findall(r"(\w+)'? object|object '(\w+)|(\w+)\.\w+\(\)", failure.said)
    bases = code.modules_of_bases(["".join(groups) for groups in classes])
    frames = failure.frames[::-1]
    raising = [libraries.of_file(frame.file) for frame in frames]
    own = list(dict.fromkeys(frame.file for frame in frames if not frame.is_installed))[:_MOST_FILES]
    words = failure.words_of_its_code
    imports = [each for frame in frames[:1] for each in imports_of(read_file(frame.file)) if each[0] in words]
    imports += [each for file in own for each in imports_of(read_file(file))]
    found = [
        *map(libraries.of_module, [*named, *bases]),
        *raising,
        *(libraries.of_module(module) for word, module in sorted(imports, key=lambda each: each[0] not in words)),
    ]
    return [each for each in dict.fromkeys(found) if each]
