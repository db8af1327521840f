"""The environment that uv keeps for a project: its `.venv`."""

import os
from pathlib import Path

from vendorbox.environment import wheelhouse
from vendorbox.environment.base import Environment
from vendorbox.environment.bytecode import compile_packages
from vendorbox.environment.copies import site_packages_of
from vendorbox.environment.installed import Installed
from vendorbox.environment.installer import Installer
from vendorbox.environment.managed import PackageChanges
from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.runtime_copy import PTH, link_to_state
from vendorbox.environment.uv_project.lock_file import names_in
from vendorbox.environment.uv_project.packages import exported
from vendorbox.environment.uv_project.record import UvRecord
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Package, PackageSet
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.targets import Target
from vendorbox.project.paths import Project
from vendorbox.project.selection import Selection
from vendorbox.project.uv_environment import is_as_recorded, listing_of
from vendorbox.runtime import layout
from vendorbox.support.files import bytes_of


class UvEnvironment(Environment):
    """uv's `.venv`, standing for one target. uv installs the packages, and vendorbox adds a link to its runtime."""

    target: Target

    def __init__(self, project: Project, workspace: Workspace, packages: PackageSet, selection: Selection) -> None:
        self._project = project
        self._workspace = workspace
        self.selection = selection
        self.locked = packages
        self.target = packages.request.target
        self.version = packages.request.python
        self.prefix = workspace.prefix
        self.python = Path(layout.interpreter_in(str(self.prefix)))
        self.path = [str(each) for each in site_packages_of(self.prefix)]

    def matches_lock(self) -> bool:
        record = UvRecord.read(self.prefix)
        if not (record and record.target == self.target.name and self.python.exists()):
            return False
        if self._project.environment_name(self.prefix) != record.target or not Path(self.path[0], PTH).exists():
            return False
        if record.editable_in not in (None, str(self._project.root)):
            return False
        if record.selection == self.selection and is_as_recorded(
            vars(record), str(self.prefix), str(self._workspace.top)
        ):
            return True
        return is_up_to_date(self._workspace, self.selection)

    def report_missing(self, manifest: Manifest) -> list[str]:
        return []

    def private_packages(
        self, box: BoxSpec, locked: list[Package], manifest: Manifest, root: Path, offline: bool
    ) -> list[Package]:
        return locked

    def sync(self, *, exact: bool, offline: bool) -> PackageChanges:
        """Has uv bring it up to uv.lock. As with `uv run`, other packages stay, unless `exact` or once locked."""
        self._require_torch()
        record = UvRecord.read(self.prefix)
        before = Installed(self.path).versions
        options = ["--frozen", *self._workspace.arguments_for(self.selection), *([] if exact else ["--inexact"])]
        is_bundled = offline and all(each.folder or wheelhouse.holds(each) for each in self.locked.packages)
        if is_bundled:  # uv would look only where uv.lock says, so it just makes the environment
            options = ["--frozen", "--inexact", *(f"--no-install-package={name}" for name in self._all_names())]
        self._workspace.run("sync", *options, doing="installing packages", offline=offline)
        self.path = [str(each) for each in site_packages_of(self.prefix)]
        if is_bundled:
            self._install_from_bundle(UvRecord.read(self.prefix))
        self._remove_departed(record)
        compile_packages(self.python, Path(self.path[0]))
        self.take_as_synced()
        after = Installed(self.path).versions
        installed = (name for name, version in after.items() if before.get(name) != version)
        return PackageChanges(tuple(sorted(installed)), tuple(sorted(before.keys() - after.keys())))

    def take_as_synced(self) -> None:
        """Links it to the project's runtime, and records what it was synced to."""
        state = self._project.state_folder
        is_beside = state.is_relative_to(self._workspace.top) and self.prefix.is_relative_to(self._workspace.top)
        place = os.path.relpath(state.resolve(), self.prefix.resolve()) if is_beside else str(state)
        link_to_state(Path(self.path[0]), place)
        UvRecord(
            self.target.name,
            place,
            self.selection,
            packages=sorted({entry["name"] for entry in exported(self._workspace, self.selection)}),
            files=self._workspace.fingerprints(),
            listing=listing_of(str(self.prefix)),
            editable_in=str(self._project.root) if any(each.editable for each in self.locked.packages) else None,
        ).write(self.prefix)

    def _all_names(self) -> list[str]:
        return names_in(bytes_of(self._workspace.lock_path))

    def _install_from_bundle(self, record: UvRecord | None) -> None:
        present = Installed(self.path).versions
        is_unchanged = record is not None and record.files == self._workspace.fingerprints()
        names = {
            each.name
            for each in self.locked.packages
            if each.name not in present or (present[each.name] != each.version if each.index else not is_unchanged)
        }
        packages = self.locked.packages
        Installer(self.python, self._project.root, packages, (), offline=True).install(names, present)

    def _remove_departed(self, record: UvRecord | None) -> None:
        """Uninstalls what the last sync had from uv.lock, and has left it since: mostly with a box."""
        departed = set(record.packages if record else ()).difference(self._all_names())
        if departed and (departed := departed & (installed := Installed(self.path)).versions.keys()):
            installed.give_up_shared_files(departed)
            arguments = ["pip", "uninstall", "--python", str(self.python), *sorted(departed)]
            self._workspace.run(*arguments, doing="removing packages")

    def _require_torch(self) -> None:
        """Where only an extra has torch, uv would take another build for the boxes' packages, or none."""
        choices = self._workspace.choices_of_torch()
        chosen = {*self.selection.arguments(), *(f"--group={name}" for name in self._workspace.default_groups())}
        is_any_chosen = self.selection.all_extras or self.selection.all_groups or chosen.intersection(choices)
        if choices and not is_any_chosen and not self._workspace.always_has_torch():
            lines = " or ".join(f"`uv sync {each.replace('=', ' ')}`" for each in choices)
            raise VendorboxError(
                "this project has torch only in an extra or a group, and none is chosen",
                hint=f"run {lines} first; `vendorbox sync` takes the same options",
            )


def is_up_to_date(workspace: Workspace, selection: Selection) -> bool:
    """Asks uv whether `.venv` has the packages of uv.lock. Folders are left out, which any touch makes outdated."""
    options = [
        "--check",
        "--frozen",
        "--inexact",
        "--no-install-local",
        "--no-cache",
        *workspace.arguments_for(selection),
    ]
    try:
        workspace.run("sync", *options, doing="checking the environment", offline=True)
    except UvError:
        return False
    return True
