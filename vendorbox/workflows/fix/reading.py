"""One box, as the advisers read it."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from vendorbox.survey.repairs import FileRepairs
from vendorbox.survey.repo_files import list_repo_files
from vendorbox.survey.source_text import SourceText
from vendorbox.survey.survey import Survey, survey
from vendorbox.workflows.fix.older.suspects import BoxCode


@dataclass(frozen=True)
class BoxReading:
    """What a box's files show. They are read once, however many remedies are tried."""

    folder: Path
    roots: tuple[str, ...]

    @cached_property
    def survey(self) -> Survey:
        return survey(self.folder, self.roots)

    @cached_property
    def code(self) -> BoxCode:
        return BoxCode(list_repo_files(self.folder))

    @cached_property
    def sources(self) -> list[FileRepairs]:
        """Its files, as the cures see them."""
        return [FileRepairs(name, SourceText(text)) for name, text in self.code.texts.items()]
