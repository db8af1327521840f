"""The steps of a build that are no commands of vendorbox's: `python -m vendorbox.workflows.export.images.steps`.

The exported files call them with the very vendorbox that wrote those files, so they promise nothing to anyone else.
"""

import json
import logging
import os
import re
import sys
from pathlib import Path
from typing import Any

import click
import tomlkit

from vendorbox.environment.managed import ManagedEnvironment
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Lock, PackageSet, Request, format_lock, read_lock
from vendorbox.project.manifest.pyproject import PYPROJECT
from vendorbox.project.manifest.targets import Target
from vendorbox.project.paths import Project
from vendorbox.runtime import edits, layout
from vendorbox.runtime.privacy import is_secret_file
from vendorbox.support.files import parse_toml, read_text, write_atomically
from vendorbox.support.logins import lists_sources
from vendorbox.support.urls import without_credentials
from vendorbox.workflows.export.images.copy_context import Rules

log = logging.getLogger(__name__)

# torch, and the large binaries that come and go with it. Its small dependencies move with other packages.
_OF_TORCH = re.compile(r"torch|(pytorch-)?triton(-rocm|-xpu)?|nvidia-(cu(?!da-python)|nccl|nvjitlink|nvshmem|nvtx).*")
_INDEX_SETTINGS = ("index", "index-url", "extra-index-url", "index-strategy", "native-tls", "allow-insecure-host")
_UV_SETTINGS = "uv.toml"


@click.group()
def steps() -> None:
    """Each runs in the project's folder."""


@steps.command(context_settings={"ignore_unknown_options": True})
@click.argument("folder", type=click.Path(path_type=Path))
@click.argument("selection", nargs=-1, type=click.UNPROCESSED)
@click.option("--target", required=True)
def list_torch(folder: Path, selection: tuple[str, ...], target: str) -> None:
    """Writes what installs torch into FOLDER/main and FOLDER/isolated. Those files change only when torch does."""
    project = Project(Path.cwd())
    sets = [_torch_alone(each) for each in project.read_lock().sets if each.key[0] == target]
    settings = _index_settings(project.root)
    for kind in ("main", "isolated"):
        lock = Lock(sets=tuple(each for each in sets if each.kind == kind))
        write_atomically(folder / kind / layout.LOCK, format_lock(lock).encode())
        write_atomically(folder / kind / _UV_SETTINGS, settings.encode())


def _torch_alone(locked: PackageSet) -> PackageSet:
    packages = tuple(each for each in locked.packages if _is_torchs(each.name, each.url or ""))
    target = Target(locked.request.target.name, locked.request.target.platform)
    request = Request(target, locked.request.python, locked.request.torch_index)
    return PackageSet(request, packages, locked.torch, locked.kind, locked.box)


def _is_torchs(name: str, url: str) -> bool:
    """A wheel that lies in the project comes with the project."""
    return bool(_OF_TORCH.fullmatch(name)) and not url.startswith(("file:", "git+"))


def _index_settings(root: Path) -> str:
    """What the project tells uv of its indexes, as a uv.toml."""
    table: dict[str, Any] = {}
    if (root / _UV_SETTINGS).is_file():
        table = parse_toml(read_text(root / _UV_SETTINGS), _UV_SETTINGS)
    elif (root / PYPROJECT).is_file():
        table = parse_toml(read_text(root / PYPROJECT), PYPROJECT).get("tool", {}).get("uv", {})
    kept = {key: table[key] for key in _INDEX_SETTINGS if key in table}
    kept["index"] = [each for each in kept.get("index", ()) if "://" in each.get("url", "")]
    kept["pip"] = {key: value for key, value in table.get("pip", {}).items() if key in _INDEX_SETTINGS}
    return without_credentials(tomlkit.dumps({key: value for key, value in kept.items() if value}))


@steps.command()
@click.argument("folder", type=click.Path(exists=True, resolve_path=True, path_type=Path))
def install_torch(folder: Path) -> None:
    """Begins each environment that FOLDER lists. A sync then finds torch there, and adds the rest."""
    project = Project(Path.cwd())
    os.environ["UV_CONFIG_FILE"] = str(folder / _UV_SETTINGS)
    layout.make_state_folder(str(project.state_folder))
    for locked in (read_lock(folder / layout.LOCK) or Lock()).sets:
        name = layout.isolated_name(locked.key[0], locked.box) if locked.box else ""
        ManagedEnvironment(project, locked, None, name).sync(exact=False, offline=False)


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
