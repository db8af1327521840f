"""From the evidence for a release to remedies: a private package, the whole environment, or a process of its own."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import takewhile

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from vendorbox.project.manifest.boxes import ALWAYS_SHARED, BoxSpec
from vendorbox.survey.names import TORCH_FAMILY
from vendorbox.survey.survey import Survey
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.older.evidence import Evidence, Wanted
from vendorbox.workflows.fix.older.libraries import Libraries, Library
from vendorbox.workflows.fix.older.releases import Releases
from vendorbox.workflows.fix.older.suspects import BoxCode
from vendorbox.workflows.fix.remedies import ISOLATION, Remedy


class ReleaseAdvice:
    """The remedies for one failure that give a box another release of a library."""

    def __init__(
        self,
        failure: Failure,
        box: BoxSpec,
        code: BoxCode,
        survey: Survey,
        libraries: Libraries,
        releases: Releases,
        users_own: Collection[str],
    ) -> None:
        """`users_own` are the packages whose release the user has chosen for this box."""
        self._failure = failure
        self._box = box
        self._survey = survey
        self._libraries = libraries
        self._releases = releases
        self._users_own = users_own
        self._evidence = Evidence(failure, code, survey, libraries, releases)

    @property
    def dead_ends(self) -> list[str]:
        """Why the advice so far has no release of some library, in sentences."""
        return self._evidence.dead_ends

    def demanded(self) -> Iterator[Remedy]:
        """For an assert that has failed, or an error that states a range."""
        for wanted in self._evidence.demands():
            if wanted.library.name not in self._users_own:
                yield from self._remedies(wanted)

    def suggested(self, *, may_guess: bool) -> Iterator[Remedy]:
        """For any other error that a library's change may have caused."""
        for wanted in self._evidence.leads(self._users_own, may_guess=may_guess):
            yield from self._remedies(wanted)
        torch = self._survey.era.torch
        if torch and self._evidence.misses_a_name_of_torch() and not self._box.isolation:
            reason = f"{self._survey.era.evidence[0]}; {self._failure.reason}"
            yield Remedy(ISOLATION, f"=={torch}.*", reason, consent=ISOLATION, is_guess=True)

    def _remedies(self, wanted: Wanted) -> Iterator[Remedy]:
        name = wanted.library.name
        reason = f"{wanted.evidence}; {self._failure.reason}"
        if name == "torch" and not self._box.isolation:
            yield Remedy(ISOLATION, str(wanted.versions), reason, consent=ISOLATION)
        elif name in TORCH_FAMILY:
            return  # each is made for one torch
        elif wanted.library.is_a_box:
            if not wanted.is_guess:  # a box is not moved back again
                yield Remedy("needs", f"{name}{wanted.versions}", reason)
        elif version := self._releases.installable(name, str(wanted.versions), self._libraries):
            yield self._ladder(wanted, version, reason)
        elif anchor := self._releases.newest(name, str(wanted.versions)):
            nearest = None if wanted.is_binding else self._nearest(wanted, anchor)
            if nearest is None:
                obstacle = "it, or a package that it needs, has no wheel for this Python and would have to be compiled"
                yield self._out_of_reach(wanted, anchor, reason, obstacle)
            elif nearest != wanted.library.version:
                yield self._ladder(wanted, nearest, f"the nearest to {anchor} that compiles nothing, {reason}")
        elif version := self._releases.newest_for_any_python(name, str(wanted.versions)):
            yield self._out_of_reach(wanted, version, reason, "it has no wheel for this Python and platform")
        else:
            lack = f"The package index has no {name}{wanted.versions} that can be installed ({wanted.evidence})."
            self._evidence.dead_ends.append(lack)

    def _nearest(self, wanted: Wanted, anchor: Version) -> Version | None:
        """A release is mostly too old for this Python, so the later ones come first."""
        name = wanted.library.name
        later = f">{anchor},<={wanted.library.version}"
        for within, is_later in ((later, True), (f"=={anchor.major}.*,<{anchor}", False)):
            version = self._releases.installable(name, within, self._libraries, oldest=is_later)
            if version and (wanted.loss is None or self._releases.has(name, version, wanted.loss)):
                return version
        return None

    def _ladder(self, wanted: Wanted, version: Version, reason: str) -> Remedy:
        """The lightest way to a release, with the heavier ones behind it."""
        library = wanted.library
        bound = wanted.versions if wanted.is_binding else SpecifierSet(f"=={version}")
        hold = Remedy("constraints", f"{library.name}{bound}", reason, is_guess=wanted.is_guess)
        if self._box.isolation:
            return hold
        hold = replace(
            hold, fallback=Remedy(ISOLATION, "", reason, consent=ISOLATION, is_guess=hold.is_guess, also=(hold,))
        )
        importers = private_importers(self._failure, self._libraries, library)
        if library.name in ALWAYS_SHARED or importers is None:
            return hold
        return replace(hold, key="private", value=f"{library.name}=={version}", also=importers, fallback=hold)

    def _out_of_reach(self, wanted: Wanted, version: Version, reason: str, obstacle: str) -> Remedy:
        """The Python of the box's own time may have wheels of it."""
        pin = Remedy("constraints", f"{wanted.library.name}=={version}", reason, is_guess=wanted.is_guess)
        torch = self._survey.era.torch
        older = Remedy(ISOLATION, f"=={torch}.*", reason, consent=ISOLATION, is_guess=pin.is_guess, also=(pin,))
        return replace(
            pin, key="private", obstacle=obstacle, fallback=older if torch and not self._box.isolation else None
        )


def private_importers(failure: Failure, libraries: Libraries, library: Library) -> tuple[Remedy, ...] | None:
    """Makes private the libraries through which a box has reached one: only then do they see its private release.

    None if one of them can never be private.
    """
    since_the_box = list(takewhile(lambda frame: frame.is_installed, reversed(failure.frames)))[::-1]
    owned = ((frame, libraries.of_file(frame.file)) for frame in since_the_box)
    chain = [library.name]
    for frame, owner in reversed(list(takewhile(lambda each: each[1] != library, owned))):
        if owner is None or owner.is_private or owner.name in chain:
            continue
        if owner.name in ALWAYS_SHARED:
            if frame.is_an_import:
                return None
        elif frame.is_an_import or libraries.required_by(owner).intersection(chain):
            chain.append(owner.name)
    return tuple(Remedy("private", name, f"it leads to {library.name}") for name in chain[1:])
