"""Finds one target's packages: the solver's builds are tried, best first, until uv can resolve around one."""

import logging
import re
from collections.abc import Iterable
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from vendorbox.environment.resolving import indexes, unhashed
from vendorbox.environment.resolving.request import SourcedRequirement
from vendorbox.environment.resolving.resolver import Conflict, Packages, Resolver
from vendorbox.errors import VendorboxError
from vendorbox.hardware import facts
from vendorbox.hardware.judge import Question, Verdict, is_on_pypi
from vendorbox.hardware.solver import cautions, solve
from vendorbox.hardware.targets import cards_of, require_cards_of_its_platform
from vendorbox.project.lock import PackageSet
from vendorbox.project.manifest.dependencies.following import TORCHS_OWN

log = logging.getLogger(__name__)


class TorchSearch:
    """The search for one target's build of torch, and the packages around it.

    `locked` is the target's set so far, if its torch may stay. While it answers the request, it is the result.
    """

    def __init__(self, resolver: Resolver, locked: PackageSet | None, *, is_current: bool, dated: bool = False) -> None:
        """With `dated`, the other packages are those of that torch's time."""
        self._dated = dated
        self._resolver = resolver
        self._request = resolver.request
        self.target = self._request.target
        self._requirements = [
            each for each in resolver.requirements if each.applies_to(self._request) and each.package in TORCHS_OWN
        ]
        self._question = self._ask_solver()
        asked = {each.package for each in self._requirements if not each.is_constraint}
        self.uses_solver = "torch" in asked and not any(each.names_file_of("torch") for each in self._requirements)
        # Most research code imports torchvision and few repos say so. It is added wherever it fits.
        self._extras = [] if "torchvision" in (*asked, *self._request.exclude) else ["torchvision"]
        self.locked = locked
        self._locked_build = locked.torch if locked else None
        self._kept = next((each.version for each in resolver.keep if each.name == "torch"), None)
        self._conflict: Conflict | None = None
        self._refused: tuple[Version, str] | None = None  # the best release that a package has ruled out, and how
        self._candidates = self._solve() if self.uses_solver else []
        self._found: dict[Version, tuple[PackageSet, Verdict | None]] = {}
        self._current = locked if is_current else None
        if self._current:
            for candidate in self._candidates:
                if self._is_kept(candidate):
                    self._found[_version(candidate)] = self._current, None

    def roles(self) -> set[str]:
        """The indexes that the search will ask first."""
        return {indexes.PYPI, *map(self._role, self._candidates[:1])}

    def versions(self) -> dict[Version, tuple[bool, bool]]:
        """The releases of torch that may yet work, the best first.

        For each: whether it is the locked one, and whether it is a safe choice.
        """
        ranked: dict[Version, tuple[bool, bool]] = {}
        # Agreement with other targets is not worth a first call that takes minutes.
        compiled = [each for each in self._candidates if all(warning.id != "ptx-jit" for warning in each.warnings)]
        for candidate in compiled or self._candidates:
            ranked.setdefault(_version(candidate), (self._is_kept(candidate), self._is_safe(candidate)))
        return ranked

    def attempt(self, version: Version) -> bool:
        """Tries the builds of one release, and tells whether the packages resolve around any."""
        while version not in self._found:
            candidate = next((each for each in self._candidates if _version(each) == version), None)
            if candidate is None:
                return False
            try:
                as_of = candidate.build.release.in_use_on() if self._dated else None
                resolver = replace(self._resolver, as_of=as_of)
                packages = resolver.try_out(self._extras, self._bounds(candidate), self._role(candidate))
                self._found[version] = replace(self._package_set(packages, candidate), as_of=as_of), candidate
            except Conflict as conflict:
                self._conflict = self._conflict or conflict
                if asked := re.search(r"(\S+) depends? on (torch[<>=!~]\S*\d)", conflict.message):
                    self._refused = self._refused or (version, f"{asked[1]} depends on {asked[2]}")
                self._rule_out(candidate, conflict)
        return True

    def finish(self, version: Version | None) -> PackageSet:
        """The target's package set: around a version that `attempt` has passed, or else around the best that works."""
        if version is None and self._current:
            return self._current
        if not self.uses_solver:
            return self._package_set(self._resolver.resolve(), None)
        found, verdict = self._found[version or self._first_that_works()]
        if verdict and self.is_news(found) and self._refused and _version(verdict) < self._refused[0]:
            message = "target `%s` gets torch %s, and not %s, since %s"
            log.warning(message, self.target.name, found.torch, *self._refused)
        if verdict and self.is_news(found):
            self._tell_of(verdict, str(found.torch))
        return found if found is self._current else replace(found, packages=unhashed.with_hashes(found.packages))

    def _tell_of(self, verdict: Verdict, torch: str) -> None:
        for text in cautions(self._question):
            log.warning("target `%s`, torch %s: %s", self.target.name, torch, text)
        for remark in verdict.warnings:
            if remark.id == "minor-compat":  # as on most clusters, where the user can do nothing about the driver
                log.info("Target `%s`, torch %s: %s", self.target.name, torch, remark.text)
            else:
                log.warning("target `%s`, torch %s: %s", self.target.name, torch, remark.text)
        if self._question.pypi_only:
            on_pypi, anywhere = (solve(replace(self._question, pypi_only=each)).best for each in (True, False))
            if on_pypi and anywhere and _version(anywhere) > _version(on_pypi) >= _version(verdict):
                message = (
                    "PyTorch's index has torch %s for target `%s`, which is newer than any on PyPI that fits. "
                    'If your machines reach that index, write torch-index = "pytorch" in [project]'
                )
                log.info(message, anywhere.build, self.target.name)

    def is_news(self, found: PackageSet) -> bool:
        """Whether the torch, or the machine that it is for, differs from the lock. If not, the user has been told."""
        if self.locked is None:
            return True
        before = self.locked.request
        return (self.locked.torch, before.target, before.python) != (found.torch, self.target, self._request.python)

    def obstacle(self) -> VendorboxError | None:
        """Why the packages resolve around no build. None if they do."""
        try:
            if not self.uses_solver:
                self._resolver.try_out()
        except Conflict as conflict:
            return conflict
        while self._candidates:
            if self.attempt(_version(self._candidates[0])):
                return None
        return self._failure() if self.uses_solver else None

    def _first_that_works(self) -> Version:
        while self._candidates:
            if self.attempt(version := _version(self._candidates[0])):
                return version
        if not self._extras:
            raise self._failure()
        self._extras = []
        self._conflict = None
        self._candidates = self._solve()
        version = self._first_that_works()
        if self.locked is None or any(each.name == "torchvision" for each in self.locked.every_package):
            message = (
                "target `%s`: torchvision is left out, since no release of it fits torch %s and the other packages; "
                "`vendorbox add --package torchvision` shows the conflict"
            )
            log.warning(message, self.target.name, version)
        return version

    def _ask_solver(self) -> Question:
        direct = {each.package for each in self._requirements if not each.is_constraint and not each.requirement.url}
        require_cards_of_its_platform(self.target)
        return Question(
            self._request.python,
            cards_of(self.target),
            self.target.driver,
            self.target.glibc,
            self.target.platform,
            self._range_of("torch"),
            {name: self._range_of(name) for name in facts.COMPANIONS if name in direct},
            pypi_only=self._request.torch_index == indexes.PYPI,
        )

    def _range_of(self, package: str) -> SpecifierSet:
        return SpecifierSet(
            ",".join(str(each.requirement.specifier) for each in self._requirements if each.package == package)
        )

    def _solve(self) -> list[Verdict]:
        """The builds to try, the best first.

        A release newer than the facts comes last, unless a card is newer than they are too.
        """
        extras = {name: self._range_of(name) for name in self._extras}
        question = replace(self._question, companions={**self._question.companions, **extras})
        beyond = replace(question, torch=question.torch & f">{max(facts.releases())}")
        by_build = {str(each.build): each for asked in (question, beyond) for each in solve(asked).usable}
        return sorted(
            by_build.values(),
            key=lambda each: (self._is_kept(each), str(each.build) == self._locked_build, self._is_safe(each)),
            reverse=True,
        )

    def _is_kept(self, candidate: Verdict) -> bool:
        if self._kept is None:
            return False
        release = candidate.build.release
        known = facts.release_of(self._kept)
        return release.assumed if known is None else known.version == release.version

    def _is_safe(self, candidate: Verdict) -> bool:
        has_new_card = any(warning.id == "unknown-card" for warning in candidate.warnings)
        return candidate.build.confirmed and candidate.build.release.assumed == has_new_card

    def _role(self, candidate: Verdict) -> str:
        """The index to take a build from. For a CPU on macOS and Windows, PyTorch itself points to PyPI."""
        is_native = "linux" not in self.target.platform and is_on_pypi(candidate.build, self.target.platform)
        return indexes.PYPI if self._question.pypi_only or is_native else indexes.role_of(candidate.build.variant)

    def _bounds(self, candidate: Verdict) -> list[SourcedRequirement]:
        build = candidate.build
        release = candidate.build.release
        if release.assumed:
            older = max(known for known in facts.releases() if known < release.version)
            lines = [f"torch>{older}", *(f"torch!={known}" for known in facts.releases() if known > older)]
            return _constraints("a torch that vendorbox does not know", lines)
        is_tagged = self._question.has_facts and not build.untagged
        paired = [f"{name}=={version}" for name, version in release.companions.items()]
        lines = [f"torch=={build if is_tagged else release.version}", *paired, *release.bounds]
        return _constraints(f"torch {release.version}", lines)

    def _rule_out(self, failed: Verdict, conflict: Conflict) -> None:
        """Drops the candidate, and all that the conflict or one more question to uv shows to be as hopeless."""
        self._candidates.remove(failed)
        if not conflict.packages.intersection(TORCHS_OWN):
            blamed = {bound for bound in failed.build.release.bounds if Requirement(bound).name in conflict.packages}
            self._drop(each for each in self._candidates if blamed.issubset(each.build.release.bounds))
            return
        role = self._role(failed)
        older = [
            each
            for each in self._candidates
            if self._role(each) == role and _version(each) < _version(failed) and not each.build.release.assumed
        ]
        if len(older) > 1:
            newest = self._newest_that_resolves(older, role)
            self._drop(each for each in older if newest is None or _version(each) > newest)

    def _newest_that_resolves(self, candidates: list[Verdict], role: str) -> Version | None:
        versions = [_version(each) for each in candidates]
        bounds = _constraints("the solver", [f"torch>={min(versions)},<={max(versions)}"])
        free = replace(self._resolver, keep=[each for each in self._resolver.keep if each.name not in TORCHS_OWN])
        try:
            return Version(Version(str(free.try_out(["torch"], bounds, role)["torch"].version)).public)
        except Conflict:
            return None

    def _drop(self, candidates: Iterable[Verdict]) -> None:
        dropped = {str(each.build) for each in candidates if _version(each) not in self._found}
        self._candidates = [each for each in self._candidates if str(each.build) not in dropped]

    def _package_set(self, packages: Packages, candidate: Verdict | None) -> PackageSet:
        torch = packages["torch"].version if "torch" in packages else None
        if torch and candidate and "+" not in torch:
            build = candidate.build
            if self._role(candidate) != indexes.PYPI or (build.cuda and not build.release.assumed):
                torch = f"{torch}+{build.variant}"
        return PackageSet(self._request, tuple(packages[name] for name in sorted(packages)), torch)

    def _failure(self) -> VendorboxError:
        from vendorbox.hardware.remedies import no_answer, remedies_for

        answer = solve(self._question)
        if answer.best and self._conflict:
            return self._conflict
        requirements = tuple(str(each) for each in self._requirements if each.requirement.specifier)
        return no_answer(answer, remedies_for(self._question), f"target `{self.target.name}`: ", requirements)


def _version(candidate: Verdict) -> Version:
    return candidate.build.release.version


def _constraints(who: str, lines: list[str]) -> list[SourcedRequirement]:
    return [SourcedRequirement(who, Requirement(line), is_constraint=True) for line in lines]
