"""The packages of a box that has an environment of its own."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement

from vendorbox.environment.resolving.request import request_for, sourced_requirements
from vendorbox.errors import VendorboxError
from vendorbox.hardware import facts
from vendorbox.hardware.judge import Question, is_wanted
from vendorbox.hardware.solver import solve
from vendorbox.hardware.targets import cards_of
from vendorbox.project.lock import PackageSet, Request
from vendorbox.project.manifest.boxes import BoxSpec, Isolation
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.targets import Target
from vendorbox.project.systems import version_numbers

log = logging.getLogger(__name__)

_OLDEST_PYTHON = (3, 7)


@dataclass(frozen=True)
class IsolatedRequest:
    """What an isolated box asks of its own environment, on one target."""

    box: str
    manifest: Manifest  # in which the box is alone
    request: Request

    @classmethod
    def of(
        cls, manifest: Manifest, box: BoxSpec, target: Target, python: str, isolation: Isolation | None = None
    ) -> "IsolatedRequest":
        """The request of a box on a target. `python` is the lab's. `isolation` stands in for the box's own."""
        isolation = isolation or box.isolation
        assert isolation is not None
        alone = manifest.alone(box, isolation)
        target = replace(target, python=isolation.python or _python_for(isolation, python), torch=None)
        if isolation.device == "cpu":
            target = replace(target, gpus=(), driver=None)
        return cls(box.name, alone, request_for(alone, target, None))

    def resolve(self, before: PackageSet | None, freed: Collection[str], root: Path, *, offline: bool) -> PackageSet:
        """Finds the box's packages, as of its torch's time.

        Versions from `before` stay where they can, unless they are `freed`.
        """
        if before and before.request == self.request and not freed:
            return before
        from vendorbox.environment.resolving.resolver import Resolver, warn_of_source_builds
        from vendorbox.environment.resolving.torch_search import TorchSearch

        target = self.request.target
        log.info("Resolving the environment of box %s, for %s", self.box, target.name)
        # Versions from another torch's time are not worth keeping.
        same_era = before and _torch_asked(before.request) == _torch_asked(self.request)
        keep = [each for each in before.packages if each.name not in freed] if before and same_era else []
        asked = [
            replace(each, who=f"box `{self.box}`") if each.who == "the project" else each
            for each in sourced_requirements(self.manifest)
        ]
        resolver = Resolver(self.request, asked, keep, root, offline)
        try:
            found = TorchSearch(
                resolver, before if "torch" not in freed else None, is_current=False, dated=True
            ).finish(None)
        except VendorboxError as error:
            error.message = f"box `{self.box}`: {error.message}"
            on_cpu = Question(self.request.python, platform=target.platform, torch=self.manifest.torch)
            if solve(on_cpu).best and not solve(replace(on_cpu, cards=cards_of(target), driver=target.driver)).best:
                error.hint = f'write device = "cpu" in boxes.{self.box} to run it without the GPU, or {error.hint}'
            raise
        warn_of_source_builds(found.packages, before.packages if before else ())
        return replace(found, kind="isolated", box=self.box)


def _torch_asked(request: Request) -> list[str]:
    return [request.python, *(line for line in request.requires if Requirement(line).name == "torch")]


def _python_for(isolation: Isolation, labs: str) -> str:
    """The Python for an isolated box: the lab's if its torch has wheels for that, and otherwise that torch's newest."""
    releases = [build.release for build in facts.builds() if is_wanted(build, isolation.torch)]
    if not releases or any(version_numbers(labs)[:2] in map(version_numbers, release.pythons) for release in releases):
        return labs
    return max(
        (each for each in releases[-1].pythons if version_numbers(each) >= _OLDEST_PYTHON),
        key=version_numbers,
        default=labs,
    )
