"""`vendorbox inspect`: surveys a checkout, and runs none of it."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from vendorbox.engine.onboarding.neighbours import neighbours_of
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.paths import Project
from vendorbox.runtime import layout
from vendorbox.survey.survey import Survey, survey


def inspect(folder: Path, roots: Sequence[str]) -> tuple[Survey, dict[str, list[str]]]:
    """The survey of a folder and its clashes, which inside a project include those with the lab and the boxes."""
    for root in roots:
        if not (folder / root).is_dir():
            raise UsageError(f"{folder} has no folder {root}", hint="give --root a folder inside it")
    found = survey(folder, roots)
    neighbours = {}
    if project_root := layout.find_project(os.getcwd()):
        project = Project(Path(project_root))
        with suppress(VendorboxError):  # it needs no project, so a broken one is no obstacle
            neighbours = neighbours_of(folder, project, project.read_manifest())
    return found, found.clashes(neighbours)
