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
    def __init__(self, packages: Mapping[Requirement, str], may_build: bool = False) -> None:
        """Each comes with its reason. `may_build` is for new packages that are not to give way."""
        self._may_build = may_build or bool(packages)
        self.packages = dict(packages)
        self.left_out: list[str] = []
        self._needs_old_setuptools = False

    def write_build_constraints(self, text: ManifestText, box: str) -> None:
        if self._needs_old_setuptools:
            text.add_to_list(box, "build-constraints", {"setuptools<81": "a package's setup.py imports pkg_resources"})

    def prefer(self, alternatives: Iterable[Sequence[str]], locked: Collection[str]) -> bool:
        """Takes another package for the same import, if that is locked anyway. True if anything has changed."""
        for names in alternatives:
            ours = next((each for each in self.packages if each.name == names[0]), None) if names else None
            other = next((name for name in names[1:] if name in locked), None)
            if ours and other:
                self.packages[Requirement(other)] = self.packages.pop(ours)
                return True
        return False

    def until_it_works(self, attempt: Callable[[], T]) -> T:
        while True:
            try:
                return attempt()
            except (Conflict, UvError) as error:
                if not self._give_way(error):
                    raise

    def _give_way(self, error: Conflict | UvError) -> bool:
        if isinstance(error, Conflict):
            blamed, why = error.packages, "no release of it fits the rest"
        elif self._may_build and "pkg_resources" in error.output and not self._needs_old_setuptools:
            self._needs_old_setuptools = True
            return True
        else:
            said = " ".join(error.output.split())
            blamed, why = set(re.findall(r"(?:build|because) `([\w.-]+)", said)), "it does not build"
        culprit = next((each for each in self.packages if each.name in blamed), None)
        if culprit is None:
            return False
        reason = self.packages.pop(culprit)
        if culprit.specifier:
            self.packages[Requirement(culprit.name)] = reason
        else:
            self.left_out.append(f"Needed, and not installed since {why}: {culprit}")
            log.warning("%s is left out, since %s; `vendorbox add --package %s` says more", culprit, why, culprit.name)
        return True
