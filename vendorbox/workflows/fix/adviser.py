"""For a failed check: what might mend it, the least intrusive first."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from vendorbox.engine.onboarding.git_dependencies import git_provider_of
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.boxes import ALWAYS_SHARED, BoxSpec
from vendorbox.runtime.cures import CURES
from vendorbox.runtime.cures.cure import BY_AGE, BY_CONSENT, BY_FIX, EXACT, Cure
from vendorbox.support.text import one_line
from vendorbox.survey import names
from vendorbox.survey.builds import AT_IMPORT
from vendorbox.survey.needs import dependency_for
from vendorbox.survey.repairs import FileRepairs
from vendorbox.survey.source_text import SourceText
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.older.advice import ReleaseAdvice, private_importers
from vendorbox.workflows.fix.older.libraries import Libraries, Library
from vendorbox.workflows.fix.older.releases import Releases
from vendorbox.workflows.fix.older.suspects import read_file
from vendorbox.workflows.fix.reading import BoxReading
from vendorbox.workflows.fix.remedies import Remedy

log = logging.getLogger(__name__)

_MOST_GUESSES = 3
_LEAST_TRUSTING_FIRST = ("torch-load-tensors", "torch-load-objects", "torch-load-any")
_MAY_BE_A_NEWER_LIBRARY = (None, "removed-python-api", "missing-package", "module-shadowed")
_WANTS_A_FILE = r"FileNotFoundError|(?i:connection error|offline mode|couldn't connect|can't load)"
_NO_SUCH_NAME = r"cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'"


class Adviser:
    """Reads the failures of one box beside its code and its libraries, and suggests remedies."""

    def __init__(
        self, box: BoxSpec, reading: BoxReading, libraries: Libraries, releases: Releases, users_own: Collection[str]
    ) -> None:
        """`users_own` are the packages whose release the user has chosen for this box."""
        self._box = box
        self._reading = reading
        self._libraries = libraries
        self._releases = releases
        self._users_own = users_own
        self.dead_ends: list[str] = []  # why its remedies hold no older release of some library

    def remedies(self, failure: Failure, allowed: Collection[str]) -> Iterator[Remedy]:
        """The remedies for one failure, in the order in which to try them. What is `allowed` is wanted."""
        said = failure.said
        reason = failure.reason
        cures = [*self._own_cures(failure), *self._cures_for_a_library(failure)]
        yield from (each for each in cures if not each.consent)
        yield from (each for each in cures if each.consent in allowed)
        hints = re.findall(r'add "([^"]+)" to boxes\.\S+\.roots', said + failure.result.output)
        yield from (Remedy("roots", root, reason) for root in hints)
        yield from self._builds(said, reason)
        missing = re.findall(r"No module named '([\w.]+)'", said)
        present = self._libraries.of_module(missing[-1]) if missing else None
        if present and present.is_a_box:  # which an installed library cannot import
            importers = private_importers(failure, self._libraries, present) or ()
            yield from (replace(each, also=importers[1:]) for each in importers[:1])
        elif missing and not present:
            yield from self._packages(missing[-1], reason)
        yield from self._other_releases(failure, is_a_package_missing=bool(missing) and "." not in missing[-1])
        yield from (each for each in cures if each.consent)
        unbuilt = re.findall(_NO_SUCH_NAME, said) if failure.result.cause == "extension-not-built" else []
        for module in missing[-1:] or [f"{owner}.{name}" for name, owner in unbuilt]:
            if module != "torch":
                yield Remedy("stubs", module, reason, consent=f"stub:{module}")

    def _own_cures(self, failure: Failure) -> Iterator[Remedy]:
        """A private package is too large to search, so only its files in the traceback count."""
        private = [file for file, owner in self._files_of_libraries(failure).items() if owner.is_private]
        sources = [*_as_sources(private), *self._reading.sources]
        return (each for each in _cures(failure, sources) if each.value not in self._box.cures)

    def _cures_for_a_library(self, failure: Failure) -> Iterator[Remedy]:
        """Cures reach a box's private packages, so an installed library that needs one becomes private."""
        for file, library in list(self._files_of_libraries(failure).items())[-1:]:
            importers = private_importers(failure, self._libraries, library)
            if not library.is_private and importers is not None:
                for cure in _cures(failure, _as_sources([file])):
                    reason = f"so that it gets the cure {cure.value}"
                    yield Remedy("private", library.name, reason, cure.consent, also=(*importers, cure))

    def _files_of_libraries(self, failure: Failure) -> dict[Path, Library]:
        """The files of the traceback that belong to a library which may be private, with the innermost last."""
        owners = {frame.file: self._libraries.of_file(frame.file) for frame in failure.frames[::-1]}
        return {file: each for file, each in reversed(owners.items()) if each and each.name not in ALWAYS_SHARED}

    def _builds(self, said: str, reason: str) -> Iterator[Remedy]:
        """The entries for extensions of the box's own that `add` left out."""
        build = self._box.build
        if build and "build" not in self._box.written:  # a recipe's choice stands
            return
        if "at-import = true" in said and not (build and build.at_import):
            yield Remedy("build", "what it compiles at import", reason, entry=AT_IMPORT)
        present = {each.setup: each for each in build.setups} if build else {}
        for module in _absent_modules(said):
            for name, entry in self._reading.survey.builds.entries_for(module).items():
                script = present.get(entry if isinstance(entry, str) else str(entry["setup"]))
                # A `skip` with no `needed` beside it is the user's own.
                if script is None or (script.needed is not None and name in script.skip):
                    yield Remedy("build", name, reason, entry=entry)

    def _packages(self, module: str, reason: str) -> Iterator[Remedy]:
        asked = [canonicalize_name(each.name) for each in (*self._box.requirements.requires, *self._box.private)]
        dependency = dependency_for(module, self._reading.survey.stated)
        if dependency.providers and not set(dependency.providers).intersection((*asked, "torch")):
            first, *beside = (Remedy("requires", str(each), reason) for each in dependency.requirements())
            yield replace(first, also=tuple(beside))
        elif not dependency.providers and "." not in module:
            if from_git := git_provider_of(module, self._reading.survey.stated, offline=self._releases.offline):
                yield Remedy("requires", str(from_git), reason)
            # The repo has asked for these itself, under names that do not tell what they give.
            unexplained = [
                name for name in self._reading.survey.unused if name not in (*names.known_distributions(), *asked)
            ]
            declared = (
                self._reading.survey.stated.packages[name].requirement
                for name in unexplained
                if not names.is_unrelated_namesake(name)
            )
            for each in sorted(declared, key=lambda each: module.lower() not in each.name)[:_MOST_GUESSES]:
                yield Remedy("requires", str(each) if each.url else each.name, reason, is_guess=True)

    def _other_releases(self, failure: Failure, *, is_a_package_missing: bool) -> Iterator[Remedy]:
        reading = self._reading
        advice = ReleaseAdvice(
            failure, self._box, reading.code, reading.survey, self._libraries, self._releases, self._users_own
        )
        try:
            yield from advice.demanded()
            if not is_a_package_missing:
                is_unexplained = failure.result.cause in _MAY_BE_A_NEWER_LIBRARY
                yield from advice.suggested(may_guess=is_unexplained and not re.search(_WANTS_A_FILE, failure.said))
        except VendorboxError as error:
            log.warning("no older release could be looked for: %s", one_line(error.message))
            self.dead_ends.append("The package index could not be asked for older releases.")
        self.dead_ends += advice.dead_ends


def _as_sources(files: Iterable[Path]) -> list[FileRepairs]:
    return [FileRepairs(file.name, SourceText(read_file(file))) for file in files]


def _cures(failure: Failure, sources: list[FileRepairs]) -> Iterator[Remedy]:
    order = [*(each for each in CURES if each not in _LEAST_TRUSTING_FIRST), *_LEAST_TRUSTING_FIRST]
    for cure in (CURES[id] for id in order):
        if cure.turned_on != BY_AGE and _explains(cure, failure.said, sources):
            needs_consent = cure.turned_on == BY_CONSENT or (cure.fidelity != EXACT and cure.turned_on != BY_FIX)
            yield Remedy("cures", cure.id, failure.reason, consent=cure.id if needs_consent else None)


def _absent_modules(said: str) -> list[str]:
    """The modules whose absence could give this error.

    A guarded import leaves its name unbound, and the folder of an extension's sources imports as an empty package.
    """
    whole = r"No module named '([\w.]+)'|extension ([\w.]+) is not built|name '(\w+)' is not defined"
    found = ["".join(groups) for groups in re.findall(rf"{whole}|module '([\w.]+)' has no attribute", said)]
    found += [f"{owner}.{name}" for name, owner in re.findall(_NO_SUCH_NAME, said)]
    return list(dict.fromkeys(found))


def _explains(cure: Cure, said: str, sources: list[FileRepairs]) -> bool:
    """The error must be the one that it mends, and the code must have what it edits."""
    edits = (edit for source in sources for edit in source.of(cure))
    if cure.symptom:
        return bool(re.search(cure.symptom, said)) and any(edits)
    words = set(re.findall(r"\w+", said))
    missing = tuple(f"{module}." for module in re.findall(r"No module named '([\w.]+)'", said))
    return any(
        name.rpartition(".")[2] in words or name.startswith(missing) for edit in edits for name in edit.name.split()
    )
