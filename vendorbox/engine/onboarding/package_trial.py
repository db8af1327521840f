"""Packages that vendorbox has chosen for a box by itself. One that cannot be had gives way, with a warning."""

import logging
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from packaging.requirements import Requirement

from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.resolving.resolver import Conflict
from vendorbox.project.manifest.editing import ManifestText

log = logging.getLogger(__name__)

T = TypeVar("T")


class PackageTrial:
    """Tries a change again and again, each time with one package unbounded, exchanged or left out."""

    def __init__(self, wanted: Iterable[Requirement] = (), *, may_build: bool = False) -> None:
        """`may_build` says that the change has other new packages, which may be built but do not give way."""
        self._standing = {each: each for each in wanted}  # what now stands for each package that was wanted
        self._left_out: dict[Requirement, str] = {}  # with a remark for the manifest
        self._may_build = may_build or bool(self._standing)
        self._needs_old_setuptools = False

    def standing_for(self, wanted: Mapping[Requirement, str]) -> dict[Requirement, str]:
        """The packages that now stand for the `wanted` ones, with the same reasons."""
        return {self._standing[each]: reason for each, reason in wanted.items() if each in self._standing}

    def left_out(self, wanted: Iterable[Requirement]) -> list[str]:
        """A remark for each of the `wanted` packages that could not be had."""
        return [self._left_out[each] for each in wanted if each in self._left_out]

    def write_build_constraints(self, text: ManifestText, box: str, inherited: Sequence[Requirement] = ()) -> None:
        """Holds the box to an older setuptools, if a package has failed to build without it."""
        if self._needs_old_setuptools:
            reasons = {"setuptools<81": "a package's setup.py imports pkg_resources"}
            text.add_to_list(box, "build-constraints", reasons, [str(each) for each in inherited])

    def prefer(self, alternatives: Iterable[Sequence[str]], locked: Collection[str]) -> bool:
        """Takes another package for the same import, if that is locked anyway. True if anything has changed."""
        for names in alternatives:
            ours = self._first_named(names[:1])
            other = next((name for name in names[1:] if name in locked), None)
            if ours and other:
                self._exchange(ours, Requirement(other))
                return True
        return False

    def until_it_works(self, attempt: Callable[[], T]) -> T:
        """Repeats the attempt while a package can give way to its error."""
        while True:
            try:
                return attempt()
            except (Conflict, UvError) as error:
                if not self._give_way(error):
                    raise

    def _give_way(self, error: Conflict | UvError) -> bool:
        if isinstance(error, Conflict):
            culprit = self._first_named(error.packages)
            why = "no release of it fits the rest"
        elif error.is_network_fault:
            return False
        elif self._may_build and "pkg_resources" in error.output and not self._needs_old_setuptools:
            self._needs_old_setuptools = True
            return True
        else:
            said = " ".join(error.output.split())
            culprit = self._first_named(re.findall(r"(?:build|because) `([\w.-]+)", said))
            why = "it does not build"
            # uv.lock is for every machine, so uv finds this out only as it installs.
            if culprit is None and (unfit := re.search(r"Distribution `([\w.-]+)\S* .*? can't be installed", said)):
                culprit = self._first_named([unfit[1]])
                why = "it has no wheel for this machine"
            if culprit is None and (gone := re.search(r"download `([\w.-]+) @ .*client error \(4(04|10)", said)):
                culprit = self._first_named([gone[1]])
                why = "its address is dead"
        if culprit is None:
            return False
        if culprit.specifier:
            self._exchange(culprit, Requirement(culprit.name))
            return True
        for wanted in self._withdraw(culprit):
            self._left_out[wanted] = f"Needed, and left out of `requires` since {why}: {culprit}"
        log.warning(
            "%s is left out, since %s; `vendorbox add --package %s` shows the error", culprit, why, culprit.name
        )
        return True

    def _first_named(self, names: Collection[str]) -> Requirement | None:
        return next((each for each in self._standing.values() if each.name in names), None)

    def _exchange(self, old: Requirement, new: Requirement) -> None:
        """The new one goes to the end, so that the other suspects get their turn first."""
        for wanted in self._withdraw(old):
            self._standing[wanted] = new

    def _withdraw(self, package: Requirement) -> list[Requirement]:
        """Takes a package out of the trial, and gives the wanted ones that it stood for."""
        stood_for = [wanted for wanted, standing in self._standing.items() if standing == package]
        for wanted in stood_for:
            del self._standing[wanted]
        return stood_for
