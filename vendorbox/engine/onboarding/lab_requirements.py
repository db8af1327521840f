"""The lab's own conda or requirements file, taken into a new manifest by `init --from` and `adopt --from`."""

import logging
from pathlib import Path

from vendorbox.engine.change import Change
from vendorbox.errors import UsageError
from vendorbox.project.systems import flaw_in
from vendorbox.survey.declared.discovery import read_one_file
from vendorbox.survey.repo_files import RepoFiles

log = logging.getLogger(__name__)


def take_in_lab_requirements(change: Change, listing: Path) -> None:
    """Writes the file's Python, torch and packages into the manifest. These pins are the lab's own, so they bind."""
    root = change.project.root
    listing = listing.resolve()
    tree = RepoFiles(root if listing.is_relative_to(root) else listing.parent)
    stated = read_one_file(tree, listing.relative_to(tree.top).as_posix())
    for note in tree.notes:
        log.warning("%s", note)
    if not (stated.packages or stated.versions):
        raise UsageError(f"{listing} names no package", hint="give a conda environment file or a requirements file")
    requires = [str(each.requirement) for each in stated.packages.values() if not each.is_optional]
    if "with-torchaudio" in stated.versions:
        requires.append("torchaudio")
    with change.editing_manifest() as text:
        if python := stated.versions.get("python"):
            if change.manifest.joins_uv:
                log.warning(
                    "the Python of %s is left out, since uv chooses that; `uv python pin` sets one", listing.name
                )
            elif flaw := flaw_in("python", python.value):
                log.warning("the Python of %s is left out, since that version %s", listing.name, flaw.problem)
            else:
                text.set_project_key("python", python.value)
        if torch := stated.versions.get("torch"):
            text.set_project_key("torch", torch.value)
        if requires:
            text.set_project_key("requires", requires)
