"""What `doctor` looks at, and what it can find."""

import shlex
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from vendorbox.environment.installed import Installed
from vendorbox.environment.resolving import indexes
from vendorbox.environment.torch_builds import InstalledBuild, read_build
from vendorbox.hardware import facts
from vendorbox.hardware.judge import Question, is_on_pypi
from vendorbox.hardware.machine import Machine
from vendorbox.hardware.remedies import remedies_for
from vendorbox.hardware.solver import solve


class Problem(NamedTuple):
    """One fault that `doctor` reports, with its fix."""

    cause: str
    message: str
    hint: str


@dataclass(frozen=True)
class ExaminedEnvironment:
    """An environment on a machine, and the commands that would mend it."""

    machine: Machine
    python: Path
    python_version: str
    installed: Installed
    is_managed: bool

    @cached_property
    def builds(self) -> dict[str, InstalledBuild]:
        """The installed builds of torch and its companions, by name."""
        found = (read_build(self.installed, name, self.machine.platform) for name in ("torch", *facts.COMPANIONS))
        return {build.name: build for build in found if build}

    @property
    def question(self) -> Question:
        """What to ask the solver about this machine and environment."""
        machine = self.machine
        companions = {name: SpecifierSet() for name in facts.COMPANIONS if name in self.builds}
        return Question(
            self.python_version,
            machine.cards,
            machine.driver.version,
            machine.glibc,
            machine.platform,
            companions=companions,
        )

    def to_install(self, *arguments: str) -> str:
        """The hint for installing something here. `arguments` are pip's."""
        if self.is_managed:
            return (
                "run `vendorbox sync`, or `vendorbox add --package NAME` for a package that you installed by hand; "
                "if that does not help, `vendorbox lock --upgrade` first"
            )
        return f"run `{shlex.join([str(self.python), '-m', 'pip', 'install', *arguments])}`"

    def to_get_the_right_torch(self) -> str:
        """The hint for getting a torch that fits: of the installed release, if that has such a build."""
        if self.is_managed:
            return "describe this machine with `vendorbox target add NAME`, and run `vendorbox sync`"
        torch = self.builds.get("torch")
        same = replace(self.question, torch=SpecifierSet(f"=={torch.version}" if torch else ""))
        best = solve(same).best or solve(self.question).best
        if best is None:
            remedies = ", or ".join(remedy.text for remedy in remedies_for(self.question))
            return f"no build of torch fits {self.question}" + (f"; {remedies}" if remedies else "")
        release = best.build.release
        paired = [f"{name}=={version}" for name, version in release.companions.items() if name in self.builds]
        return self.to_replace([f"torch=={release.version}", *paired], best.build)

    def to_replace(self, lines: list[str], build: facts.TorchBuild | None) -> str:
        """The hint for replacing packages with those of a build.

        pip takes another build of the same version for the same package, unless it is forced.
        """
        options = [] if lines[0].startswith("torch==") else ["--no-deps"]
        if build and not is_on_pypi(build, self.machine.platform):
            options.append(f"--index-url={indexes.address_of(indexes.role_of(build.variant))}")
        return self.to_install("--force-reinstall", *lines, *options)
