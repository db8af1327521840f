"""A project with a lock of vendorbox's own beside a uv.lock, and so with two environments."""

from collections.abc import Iterator
from contextlib import suppress

from vendorbox.engine.beside_uv.venv_link import is_ours
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Lock
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.runtime.layout import LOCK, UV_LOCK
from vendorbox.support.files import bytes_of
from vendorbox.support.text import first_few

_SHOWN = 8


def word_on_two_locks(project: Project, manifest: Manifest, lock: Lock) -> str | None:
    """What to tell of a project that has both locks, unless its manifest says that it wants them."""
    if manifest.environment or not lock.main_sets:
        return None
    if not any((folder / UV_LOCK).is_file() for folder in (project.root, *project.root.parents)):
        return None
    from vendorbox.environment.uv_project.lock_file import versions_in
    from vendorbox.environment.uv_project.workspace import Workspace

    with suppress(VendorboxError):
        if workspace := Workspace.if_locked(project.root):
            differences = list(_differences(lock, versions_in(bytes_of(workspace.lock_path))))
            listed = f" {LOCK} has {first_few(differences, _SHOWN)}." if differences else ""
            if workspace.prefix.is_symlink() and is_ours(workspace.prefix, project):
                return (
                    f"this project has both locks, and uv installs into vendorbox's environment through the link "
                    f".venv, so each undoes the other's work.{listed} `vendorbox join` makes the locks one; to keep "
                    'two environments, delete the link and write environment = "own" in [project]'
                )
            return (
                f"`uv run` and `vendorbox run` use two environments, since this project has both locks.{listed} "
                '`vendorbox join` makes them one; environment = "own" in [project] keeps them apart'
            )
    return None


def _differences(lock: Lock, of_uv: dict[str, set[str]]) -> Iterator[str]:
    ours = {(each.name, str(each.version)) for main in lock.main_sets for each in main.packages if each.index}
    for name, version in sorted(ours, key=lambda each: (each[0] != "torch", each)):
        if name in of_uv and version not in of_uv[name]:
            yield f"{name} {version} ({UV_LOCK}: {' and '.join(sorted(of_uv[name]))})"
