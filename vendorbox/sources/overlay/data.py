"""Shows the lab's data in a box's overlay."""

import logging
import os
import shutil
from pathlib import Path

from vendorbox.errors import ManifestError
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.paths import Project
from vendorbox.runtime.errors import BoxError
from vendorbox.runtime.outputs.data import missing_data, set_switches, switch_of
from vendorbox.sources.overlay.files import Staged
from vendorbox.support.moving import is_behind_link

log = logging.getLogger(__name__)


def link_data(project: Project, box: BoxSpec, staged: Staged) -> list[str]:
    """Puts a link for each of a box's `data` into its staged copy, in place of what is there. Gives their names."""
    for name in box.data:
        path = staged.folder / name
        if path.is_dir() and not path.is_symlink() and not is_behind_link(staged.folder, name):
            if code := sorted(path.rglob("*.py")):
                raise ManifestError(
                    f"the data at {name} would hide code of box `{box.name}`: {code[0].relative_to(staged.folder)}",
                    hint=f"name the folder in it that the box reads, as {name}/NAME, in boxes.{box.name}.data",
                )
            shutil.rmtree(path)
        link = staged.make_room(name)
        switch = Path(switch_of(str(project.state_folder.resolve()), box.name, name))
        link.symlink_to(os.path.relpath(switch, link.parent.resolve()))
    return list(box.data)


def show_data(project: Project, box: BoxSpec) -> None:
    """Leads a box's overlay to its data on this machine, and warns of what is missing."""
    if not box.data:
        return
    try:
        set_switches(str(project.root), box.name, box.data, hold=False)
    except BoxError as error:
        log.warning("%s", error.message)
    for sentence in missing_data(str(project.root), box.name, box.data):
        log.warning("%s", sentence)
