"""What would mend an environment that uv keeps: lines of pyproject.toml, and uv's own commands."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from vendorbox.doctor.examined_environment import ExaminedEnvironment
from vendorbox.environment.uv_project import torch_lines
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.hardware import facts
from vendorbox.hardware.judge import Question


@dataclass(frozen=True)
class ExaminedUvEnvironment(ExaminedEnvironment):
    """The `.venv` of a project that has joined its uv.lock."""

    workspace: Workspace
    targets: Sequence[Question]  # which one torch should serve, beside this machine

    def to_install(self, *arguments: str) -> str:
        return f"run `{shlex.join(['uv', 'add', *arguments])}`" if arguments else "run `vendorbox sync`"

    def to_get_the_right_torch(self) -> str:
        torch = self.builds.get("torch")
        questions = [self.question, *self.targets]
        return torch_lines.for_machines(self.workspace, questions, torch.version if torch else None, self.builds)

    def to_replace(self, lines: list[str], build: facts.TorchBuild | None) -> str:
        if build is None:
            return self.to_install(*lines)
        return torch_lines.for_build(self.workspace, build, self.builds, self.machine.platform)
