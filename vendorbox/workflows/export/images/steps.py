"""The steps of a build that are no commands of vendorbox's: `python -m vendorbox.workflows.export.images.steps`.

The exported files call them with the very vendorbox that wrote those files, so they promise nothing to anyone else.
"""

import json
import logging
import sys
from pathlib import Path

import click

from vendorbox.errors import VendorboxError
from vendorbox.project.paths import Project
from vendorbox.runtime import edits
from vendorbox.runtime.privacy import is_secret_file
from vendorbox.support.files import read_text, write_atomically
from vendorbox.support.logins import lists_sources
from vendorbox.support.urls import without_credentials
from vendorbox.workflows.export.images import torch_layer
from vendorbox.workflows.export.images.copy_context import Rules

log = logging.getLogger(__name__)


@click.group()
def steps() -> None:
    """Each runs in the project's folder."""


@steps.command(context_settings={"ignore_unknown_options": True})
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("choice", nargs=-1, type=click.UNPROCESSED)
@click.option("--target", required=True)
def list_torch(folder: Path, choice: tuple[str, ...], target: str) -> None:
    """Writes into FOLDER what installs torch."""
    torch_layer.list_torch(Project(Path.cwd()), folder, target, choice)


@steps.command()
@click.argument("folder", type=click.Path(exists=True, resolve_path=True, path_type=Path))
def install_torch(folder: Path) -> None:
    """Installs the torch that FOLDER lists."""
    torch_layer.install_torch(Project(Path.cwd()), folder)


@steps.command()
@click.argument("top", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("rules", type=click.Path(exists=True, path_type=Path))
def remove_secrets(top: Path, rules: Path) -> None:
    """Takes the logins and the secret files out of TOP, a copy of the context. Some are newer than the rules."""
    project = Project(Path.cwd())
    context = json.loads(read_text(rules))
    boxes = [project.box_folder(name, "git") for name, pin in project.read_lock().boxes.items() if pin.commit]
    needed = Rules(["*", *context["needed"]])
    for name in sorted(edits.files_in(str(top))):
        path = top / name
        if path.is_symlink() or any(map(path.is_relative_to, boxes)):
            continue
        if lists_sources(path) and (bare := without_credentials(read_text(path))) != read_text(path):
            log.warning("%s goes into the image without its logins", name)
            write_atomically(path, bare.encode())
        if needed.leave_out(name) and is_secret_file(str(path)):
            log.warning("%s is left out, as it seems to hold a secret; `vendorbox export --include` takes it", name)
            path.unlink()


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s", level=logging.INFO)
    try:
        steps()
    except VendorboxError as error:
        sys.exit(f"error: {error}")
