"""`vendorbox init`: writes a first manifest."""

from pathlib import Path

from vendorbox.engine.change import changing
from vendorbox.engine.new_project import begin_project_if_new
from vendorbox.errors import UsageError
from vendorbox.project.paths import Project


def init(project: Project, listing: Path | None = None) -> None:
    """Starts a project for this machine, with the packages of the lab's own `listing` if one is given."""
    if project.manifest_path.exists():
        raise UsageError(f"{project.manifest_path} exists already", hint="add to it with `vendorbox add SOURCE`")
    with changing(project) as change:
        begin_project_if_new(change)
        if listing:
            from vendorbox.engine.onboarding.lab_requirements import take_in_lab_requirements

            take_in_lab_requirements(change, listing)
        change.save_manifest()
