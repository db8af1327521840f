"""What the cures would repair in a repo's files. Only the files that show a sign of it are parsed."""

import re

from vendorbox.runtime import cures
from vendorbox.runtime.cures.catalogue import old_syntax
from vendorbox.runtime.cures.cure import Cure
from vendorbox.runtime.cures.edits import Repair
from vendorbox.runtime.cures.syntax.source import Source
from vendorbox.survey.source_text import SourceText

# The strings that hold code, or the name of a module.
_TELLING_STRINGS = re.compile(r"""f(?:r?"{3}(?s:.*?)"{3}|r?'{3}(?s:.*?)'{3}|r?["'].*)""")
_LOOKUPS = re.compile(r"(?:__import__|import_module|getattr)\(\s*.*")


class FileRepairs:
    """One file, as the cures see it."""

    def __init__(self, text: SourceText) -> None:
        self.as_written = self.source = self._glanced_at(text)
        # The other cures see the file once it parses.
        if any(self.certain_lines(cure) for cure in old_syntax.CURES):
            self.source = Source(cures.apply([cure.id for cure in old_syntax.CURES], text.text))

    def of(self, cure: Cure) -> list[Repair]:
        """Every repair that a cure would make."""
        return cures.repairs_of(cure, self.as_written if cure in old_syntax.CURES else self.source)

    def certain_lines(self, cure: Cure) -> list[int]:
        """The lines that are sure to need a cure."""
        if not self._shows(cure):
            return []
        source = self.as_written if cure in old_syntax.CURES else self.source
        return sorted({each.line(source) for each in self.of(cure) if each.certain})

    def _shows(self, cure: Cure) -> bool:
        return re.search(cure.sign, self.as_written.glance) is not None

    @staticmethod
    def _glanced_at(text: SourceText) -> Source:
        strings = _TELLING_STRINGS.findall(text.text)
        if not text.words.isdisjoint(("__import__", "import_module", "getattr")):
            strings += _LOOKUPS.findall(text.text)
        return Source(text.text, "\n".join([text.code, *strings]))
