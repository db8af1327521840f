"""What the cures would repair in a repo's files. Only the files that show a sign of it are parsed."""

import re
from collections.abc import Iterator
from functools import cached_property

from vendorbox.runtime import cures
from vendorbox.runtime.cures.catalogue import old_syntax
from vendorbox.runtime.cures.cure import Cure
from vendorbox.runtime.cures.edits import Repair
from vendorbox.runtime.cures.syntax.meanings import CUSTOMARY
from vendorbox.runtime.cures.syntax.source import Source, words_of
from vendorbox.survey.source_text import SourceText

_FSTRINGS = re.compile(r"""fr?(?:"{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|["'].*)""")
_IMPORTS_BY_CALL = re.compile(r"(?:__import__|import_module)\(\s*.*")
_LAST_WORD_BACKWARDS = re.compile(r"\s*(\w*)")
_NAME_ASSIGNED = re.compile(r"(?m) = (\w+)[\w.]* *$")
_OF_OLD_SYNTAX = frozenset(cure.id for cure in old_syntax.CURES)


class _SurveyedSource(Source):
    """A source whose imports a survey has read already. They rule out most mentions without any parsing."""

    def __init__(self, text: SourceText) -> None:
        self._imports_by_call = not text.words.isdisjoint(("__import__", "import_module"))
        strings = _FSTRINGS.findall(text.text) + (_IMPORTS_BY_CALL.findall(text.text) if self._imports_by_call else [])
        super().__init__(text.text, "\n".join([text.code, *strings]), text.words | words_of(" ".join(strings)))
        self._imported = {
            f"{each.module}.{name}" if each.module else name: alias or (name if each.module else "")
            for each in text.imports
            for name, alias in each.names
        }

    def may_mention(self, name: str) -> bool:
        parent, _, word = name.rpartition(".")
        if word not in self.words or not super().may_mention(name):
            return False
        if (
            self.has_star_import
            or self._imports_by_call
            or any(f"{each}.".startswith(f"{name}.") for each in self._imported)
        ):
            return True
        spellings = {parent.rpartition(".")[2], self._imported.get(parent)}
        spellings.update(short for short, full in CUSTOMARY.items() if full == parent)
        return any(owner in spellings or self._is_an_alias(owner) for owner in set(self._owners_of(word)))

    def _owners_of(self, word: str) -> Iterator[str]:
        for found in re.finditer(rf"\.\s*{word}\b", self.glance):
            last = _LAST_WORD_BACKWARDS.match(self.glance[max(0, found.start() - 40) : found.start()][::-1])
            yield last[1][::-1] if last else ""

    def _is_an_alias(self, word: str) -> bool:
        """Whether the file has a line such as `xp = numpy`."""
        return bool(word) and any(self.glance.endswith(word, 0, end) for end in self._ends_of_aliases)

    @cached_property
    def _ends_of_aliases(self) -> list[int]:
        imported = {*self._imported, *self._imported.values()}
        return [found.start() for found in _NAME_ASSIGNED.finditer(self.glance) if found[1] in imported]


class FileRepairs:
    """One file, as the cures see it."""

    def __init__(self, path: str, text: SourceText) -> None:
        self.path = path
        self.as_written: Source = _SurveyedSource(text)
        self.source: Source = self.as_written
        if any(self.certain_lines(cure) for cure in old_syntax.CURES):  # the other cures see the file once it parses
            self.source = Source(cures.apply(_OF_OLD_SYNTAX, text.text))

    def of(self, cure: Cure) -> list[Repair]:
        """Every repair that a cure would make."""
        return cures.repairs_of(cure, self._source_for(cure))

    def certain(self, cure: Cure) -> list[Repair]:
        """The repairs that the file is sure to need."""
        if cure.sign and not cure.sign(self.as_written):
            return []
        return [each for each in self.of(cure) if each.certain]

    def certain_lines(self, cure: Cure) -> list[int]:
        """The lines of those."""
        repairs = self.certain(cure)
        return sorted({each.line(self._source_for(cure)) for each in repairs}) if repairs else []

    def _source_for(self, cure: Cure) -> Source:
        return self.as_written if cure.id in _OF_OLD_SYNTAX else self.source
