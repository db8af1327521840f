"""The releases that might mend a failure, by the strength of their evidence."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from vendorbox.project.manifest.boxes import ALWAYS_SHARED
from vendorbox.survey.names import TORCH_FAMILY
from vendorbox.survey.survey import Survey
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.older.libraries import Libraries, Library
from vendorbox.workflows.fix.older.losses import Loss, losses_in
from vendorbox.workflows.fix.older.ranges import asserted_in, stated_in
from vendorbox.workflows.fix.older.releases import Releases
from vendorbox.workflows.fix.older.suspects import BoxCode, read_file, suspects

_MOST_SUSPECTS = 3
_LARGEST_LIBRARY = 400 << 20  # bytes, installed. Looking into the wheels of a larger one would take too long


class Wanted(NamedTuple):
    """The versions of a library that some evidence asks for."""

    library: Library
    versions: SpecifierSet
    evidence: str
    is_binding: bool = False  # so that no release outside them will do
    is_guess: bool = False  # nothing shows that they would not raise the same error
    loss: Loss | None = None  # what a release must have


class Evidence:
    """Weighs one failure against a box's code, its declarations and the releases of its libraries."""

    def __init__(
        self, failure: Failure, code: BoxCode, survey: Survey, libraries: Libraries, releases: Releases
    ) -> None:
        self._failure = failure
        self._code = code
        self._survey = survey
        self._libraries = libraries
        self._releases = releases
        self.dead_ends: list[str] = []  # why a library has given no lead, in sentences

    def demands(self) -> list[Wanted]:
        """What the assert that has failed asks for, or else the error's words."""
        found = []
        for frame in self._failure.frames[-1:]:
            for each in asserted_in(read_file(frame.file)):
                if frame.line in each.lines and (library := self._library(each.module)):
                    found.append(Wanted(library, each.versions, f"as {frame.file.name} asserts", is_binding=True))
        raisers = filter(None, (self._libraries.of_file(frame.file) for frame in self._failure.frames[-1:]))
        for name, versions in stated_in(self._failure.said, next((each.name for each in raisers), "")):
            if library := self._library(name):
                found.append(Wanted(library, versions, "as the error says", is_binding=True))
        return [each for each in found if _is_news(each)]

    def leads(self, untouchable: Collection[str], *, may_guess: bool) -> Iterator[Wanted]:
        """What the repo asserts or pins, and the last release with what is missed. Guesses come after all of those."""
        libraries = suspects(self._failure, self._libraries, self._code)
        losses = losses_in(self._failure.said, self._code.with_bases)
        for library in libraries:
            if library.name in untouchable:
                self.dead_ends.append(f"You have chosen the release of {library.name}, so no other was tried.")
            elif library.name in TORCH_FAMILY and self._named_in(library, losses):
                self.dead_ends.append(f"A process has only one {library.name}, so no older one was tried here.")
        libraries = [each for each in libraries if each.name not in (*TORCH_FAMILY, *untouchable)]
        guesses: list[Wanted] = []
        for library in libraries[:_MOST_SUSPECTS]:
            # A repo's NumPy is mostly far older than it needs to be, and the whole project would get it.
            stated = [] if library.name in ALWAYS_SHARED else list(filter(_is_news, self._stated(library)))
            loss = self._loss_of(library, losses)
            proven = [each._replace(loss=loss) for each in stated if loss and self._has(each, loss)]
            yield from proven
            if loss and (newest := self._newest_with(loss, library)):
                yield Wanted(library, SpecifierSet(f"=={newest}"), f"the last with {loss}", loss=loss)
            elif not proven:
                if missed := loss or self._named_in(library, losses):
                    self.dead_ends.append(self._why_none_has(missed, library, was_searched=loss is not None))
                if may_guess and library.name not in ALWAYS_SHARED:
                    guesses += stated[:1] or filter(_is_news, self._as_of_its_date(library))
        yield from (each._replace(is_guess=True) for each in guesses)
        for each in guesses[:1]:  # the release of its time may be too old to run at all
            yield from self._before_its_last_break(each.library)

    def misses_a_name_of_torch(self) -> bool:
        """Whether the error is of a module or a name that torch or one of its own libraries lacks."""
        losses = losses_in(self._failure.said, self._code.with_bases)
        return any(each.module.partition(".")[0] in TORCH_FAMILY for each in losses)

    def _library(self, name: str) -> Library | None:
        return self._libraries.named(canonicalize_name(name)) or self._libraries.of_module(name)

    def _stated(self, library: Library) -> Iterator[Wanted]:
        for each, place in self._code.asserts:
            if self._library(each.module) == library:
                yield Wanted(library, each.versions, f"as {place} asserts", is_binding=True)
                break
        if declared := self._survey.stated.packages.get(library.name):
            yield Wanted(library, declared.requirement.specifier, f"as {declared.file} says")

    def _as_of_its_date(self, library: Library) -> Iterator[Wanted]:
        if version := self._of_its_date(library):
            yield Wanted(library, SpecifierSet(f"=={version}"), f"as of {self._survey.era.date}")

    def _before_its_last_break(self, library: Library) -> Iterator[Wanted]:
        series = str(library.version.major or f"0.{library.version.minor}")
        version = self._releases.newest(library.name, f"<{series}")
        of_its_date = self._of_its_date(library)
        if version and of_its_date and of_its_date < version:
            yield Wanted(library, SpecifierSet(f"=={version}"), f"the last before {series}", is_guess=True)

    def _of_its_date(self, library: Library) -> Version | None:
        day = self._survey.era.date
        return self._releases.newest(library.name, as_of=day) if day else None

    def _loss_of(self, library: Library, losses: Sequence[Loss]) -> Loss | None:
        """What the library may have lost. Where its present release seems to have a thing, its text tells nothing."""
        own = [each for each in losses if not each.module or self._libraries.of_module(each.module) == library]
        if not own or self._libraries.size_of(library) > _LARGEST_LIBRARY:
            return None
        return next((each for each in own if self._releases.has_lost(library.name, library.version, each)), None)

    def _named_in(self, library: Library, losses: Sequence[Loss]) -> Loss | None:
        """What the error itself says that the library lacks."""
        return next((each for each in losses if self._libraries.of_module(each.module) == library), None)

    def _why_none_has(self, loss: Loss, library: Library, *, was_searched: bool) -> str:
        if was_searched:
            return f"No older {library.name} for this Python was found to have {loss}."
        if self._libraries.size_of(library) > _LARGEST_LIBRARY:
            return f"The releases of {library.name} are too large to search for {loss}."
        return f"The source of {library.name} does not show which releases have {loss}."

    def _has(self, wanted: Wanted, loss: Loss) -> bool:
        version = self._releases.newest(wanted.library.name, str(wanted.versions))
        return version is not None and self._releases.has(wanted.library.name, version, loss)

    def _newest_with(self, loss: Loss, library: Library) -> Version | None:
        return self._releases.newest_with(library.name, loss, library.version, self._of_its_date(library))


def _is_news(wanted: Wanted) -> bool:
    return not wanted.versions.contains(wanted.library.version, prereleases=True)
