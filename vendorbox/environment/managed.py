"""The environment that vendorbox makes for a target, and keeps equal to the lock."""

import hashlib
import logging
import os
import shutil
import sys
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from packaging.utils import canonicalize_name
from packaging.version import Version

from vendorbox.environment.base import Environment
from vendorbox.environment.bytecode import compile_packages
from vendorbox.environment.copies import site_packages_of
from vendorbox.environment.folder_packages import state_of
from vendorbox.environment.installed import Installed
from vendorbox.environment.installer import Installer
from vendorbox.environment.programs import interpreters, uv
from vendorbox.environment.runtime_copy import PTH, link_to_state
from vendorbox.errors import VendorboxError
from vendorbox.project.hashed_forms import hashed_form
from vendorbox.project.lock import Package, PackageSet
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.dependencies.parts import in_words
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.pyproject import PYPROJECT, Pyproject, parts_asked_for
from vendorbox.project.manifest.targets import Target
from vendorbox.project.paths import Project
from vendorbox.project.selection import Selection
from vendorbox.project.systems import minor_version
from vendorbox.runtime import layout
from vendorbox.runtime.stored_json import read_json
from vendorbox.support.files import write_record
from vendorbox.support.hard_links import unshare, unshare_new
from vendorbox.support.user_folders import cache_folder

log = logging.getLogger(__name__)

_INTERRUPTED = ""  # in place of a fingerprint, while a package is being installed or removed


@dataclass(frozen=True)
class EnvironmentRecord:
    """What vendorbox installed, kept inside the environment. With it, a sync with nothing to do lists one folder."""

    target: str
    python: str
    editable_in: str | None = None  # the project's folder, where any package is installed editable
    lock: str | None = None  # None until the first sync is complete
    packages: dict[str, str] = field(default_factory=dict)  # those that vendorbox installed, with fingerprints
    listing: list[str] = field(default_factory=list)
    by_hand: list[str] = field(default_factory=list)
    overlaps: list[list[str]] = field(default_factory=list)
    is_unshared: bool = False  # that its files are no longer links to uv's cache
    selection: dict[str, Any] = field(default_factory=dict)  # of groups and extras


@dataclass(frozen=True)
class PackageChanges:
    """What a sync did to an environment's packages, by name."""

    installed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    by_hand: tuple[str, ...] = ()


class ManagedEnvironment(Environment):
    """A virtual environment in the state folder, with the packages of one locked set."""

    target: Target

    def __init__(
        self,
        project: Project,
        packages: PackageSet,
        pyproject: Pyproject | None,
        name: str = "",
        selection: Selection | None = None,
    ) -> None:
        """It is named after its target, unless it is a box's own. With no `selection`, it keeps the one that it has."""
        self._project = project
        self._request = packages.request
        self._editable = pyproject.name if pyproject and pyproject.installable else None
        self.target = self._request.target
        self.prefix = project.environment(name or self.target.name)
        self.python = Path(layout.interpreter_in(str(self.prefix)))
        self.version = minor_version(self._request.python)
        library = "Lib" if sys.platform == "win32" else f"lib/python{self.version}"
        self._site_packages = self.prefix / library / "site-packages"
        self.path = [str(self._site_packages)]
        self._selection = selection or _selection_in(self.prefix)
        if selection:
            parts = parts_asked_for(selection, pyproject)
            if pyproject and not self._request.optional:
                _refuse_unlocked(parts - pyproject.dependencies.parts.defaults, pyproject)
        else:  # a group that has left pyproject.toml since is no error
            parts = pyproject.dependencies.parts.chosen(self._selection) if pyproject else frozenset()
        self.locked = packages.with_parts(parts)

    def matches_lock(self) -> bool:
        record = self._usable_record()
        if record is None or record.packages != self._fingerprints() or not (self._site_packages / PTH).exists():
            return False
        return record.listing == self._listing() or not self._outdated(
            record, Installed([self._site_packages]).versions
        )

    def take_as_synced(self) -> None:
        """Marks the copy of an environment that matched the lock as synced, in the project where it now lies."""
        record = _read_record(self.prefix)
        assert record is not None
        self._mark_as_synced(replace(record, packages=self._fingerprints()))

    def report_missing(self, manifest: Manifest) -> list[str]:
        return []

    def private_packages(
        self, box: BoxSpec, locked: list[Package], manifest: Manifest, root: Path, offline: bool
    ) -> list[Package]:
        return locked

    def sync(self, *, exact: bool, offline: bool) -> PackageChanges:
        """Makes the environment, or brings it up to the lock. With `exact`, what was installed by hand goes."""
        record = self._usable_record()
        told = set(record.by_hand if record else ())
        if record is None:
            record, changes = self._create(offline)
        elif (record.packages, record.listing) != (self._fingerprints(), self._listing()) or (exact and record.by_hand):
            record, changes = self._update(record, exact, offline)
        else:
            changes = PackageChanges()
        if not record.is_unshared:
            unshare(self.prefix)
        self._move_off_the_cache(offline)
        compile_packages(self.python, self._site_packages)
        link_to_state(self._site_packages)
        self._mark_as_synced(replace(record, is_unshared=True))
        if not told.issuperset(record.by_hand):
            message = (
                "these packages were installed by hand, and are kept until `sync --exact`: %s. "
                "Other machines will lack them, unless you run `vendorbox add --package NAME`"
            )
            log.warning(message, ", ".join(record.by_hand))
        for first, second in record.overlaps:
            log.warning("%s and %s own the same files; keep one, and list the other in `exclude`", first, second)
        return replace(changes, by_hand=tuple(record.by_hand))

    def _create(self, offline: bool) -> tuple[EnvironmentRecord, PackageChanges]:
        base = interpreters.provide(self._request.python, self._project.root, offline)
        log.info("Creating an environment with Python %s", self._request.python)
        previous = self.prefix.with_name(f".{self.prefix.name}.previous")
        record = _read_record(self.prefix)
        if previous.exists() and not (record and record.lock):
            shutil.rmtree(self.prefix, ignore_errors=True)  # begun by a command that was killed
        elif self.prefix.exists():
            shutil.rmtree(previous, ignore_errors=True)
            self.prefix.rename(previous)
        try:
            self._make_venv(base)
            made, changes = self._update(EnvironmentRecord(self.target.name, self._request.python), False, offline)
            (self.prefix / layout.ENVIRONMENT_RECORD).unlink()  # after a kill, the next sync begins anew
            unshare_new(self.prefix)
            self._write(made := replace(made, is_unshared=True))
        except BaseException:
            shutil.rmtree(self.prefix, ignore_errors=True)
            if previous.exists():
                previous.rename(self.prefix)
            raise
        if lost := _installed_by_hand(previous):
            log.warning("the environment was made anew, without what was installed by hand: %s", ", ".join(lost))
        shutil.rmtree(previous, ignore_errors=True)
        return made, changes

    def _make_venv(self, base: Path, *options: str) -> None:
        options += ("--python", str(base), "--no-project", "--relocatable", f"--prompt={self._project.root.name}")
        uv.run(["venv", *options, self.prefix], cwd=self._project.root, doing="creating the environment")

    def _move_off_the_cache(self, offline: bool) -> None:
        """Rebases an environment whose Python lies in the cache, which may be deleted. It keeps its packages."""
        if self.python.resolve().is_relative_to((cache_folder() / interpreters.BUCKET).resolve()):
            try:
                base = interpreters.provide(self._request.python, self._project.root, offline)
            except VendorboxError as error:
                log.warning("keep the cache, which holds this environment's Python: %s", error.message)
            else:
                self._make_venv(base, "--allow-existing")

    def _update(
        self, record: EnvironmentRecord, exact: bool, offline: bool
    ) -> tuple[EnvironmentRecord, PackageChanges]:
        self._forget_half_installed(record)
        before = Installed([self._site_packages])
        wanted = self._fingerprints()
        extra = before.versions.keys() - wanted.keys()
        remove = extra if exact else extra & record.packages.keys()
        # Of two packages with the same files, the one that stays must be the last to have written them.
        pairs = [*record.overlaps, *(before.overlaps() if remove else ())]
        staying = before.versions.keys() - remove
        survivors = {name for pair in pairs if not staying.issuperset(pair) for name in pair if name in wanted}
        install = self._outdated(record, before.versions) | survivors

        installer = Installer(
            self.python,
            self._project.root,
            self.locked.packages,
            self._request.build_constraints,
            offline,
            self._editable,
        )
        listing = self._listing()
        unsettled = dict.fromkeys(install | (remove & record.packages.keys()), _INTERRUPTED)
        self._write(replace(record, packages=record.packages | unsettled, is_unshared=False))
        try:
            installer.install(install, present=before.versions)
        except uv.UvError:
            if self._listing() == listing:  # uv fetches and builds everything before it changes anything
                self._write(record)
            raise
        if remove:
            Installed([self._site_packages]).give_up_shared_files(remove)
            installer.uninstall(remove)
            self._forget_half_installed(record)  # uv leaves a folder in which a killed sync has left a stray file

        wanted = self._fingerprints()  # a build may write into its folder
        after = Installed([self._site_packages])
        overlaps = [list(pair) for pair in after.overlaps()]
        by_hand = after.others_than(wanted)
        record = replace(
            record, packages=wanted, listing=self._listing(), by_hand=by_hand, overlaps=overlaps, is_unshared=False
        )
        return record, PackageChanges(tuple(sorted(install)), tuple(sorted(remove)))

    def _forget_half_installed(self, record: EnvironmentRecord) -> None:
        """Deletes the metadata that a killed install left, by whose name uv would take the package as present."""
        for info in self._site_packages.glob("*.dist-info"):
            is_ours = canonicalize_name(info.name.partition("-")[0]) in record.packages
            needed = (info / "METADATA", info / "RECORD")
            if is_ours and not all(file.is_file() and file.stat().st_size for file in needed):
                shutil.rmtree(info)

    def _outdated(self, record: EnvironmentRecord, versions: dict[str, str]) -> set[str]:
        locked = {package.name: package.version for package in self.locked.packages}
        return {
            name
            for name, fingerprint in self._fingerprints().items()
            if name not in versions
            or record.packages.get(name) != fingerprint
            or Version(versions[name]) != Version(locked.get(name) or versions[name])
        }

    def _fingerprints(self) -> dict[str, str]:
        described = {package.name: hashed_form(package) for package in self.locked.packages}
        root = self._project.root
        described |= {package.name: state_of(package, root) for package in self.locked.packages if package.folder}
        if self._editable:
            described[self._editable] = f"{root} {layout.fingerprint(str(root / PYPROJECT))}"
        return {name: hashlib.sha256(os.fsencode(text)).hexdigest()[:16] for name, text in described.items()}

    def _listing(self) -> list[str]:
        return sorted(name for name in os.listdir(self._site_packages) if name.endswith((".dist-info", ".egg-info")))

    def _usable_record(self) -> EnvironmentRecord | None:
        record = _read_record(self.prefix)
        usable = record and record.python == self._request.python and self.python.exists()
        return record if usable and self._site_packages.is_dir() else None

    def _mark_as_synced(self, record: EnvironmentRecord) -> None:
        has_editable = self._editable or any(package.editable for package in self.locked.packages)
        editable_in = str(self._project.root) if has_editable else None
        record = replace(record, selection={key: value for key, value in asdict(self._selection).items() if value})
        self._write(replace(record, editable_in=editable_in, lock=layout.fingerprint(str(self._project.lock_path))))

    def _write(self, record: EnvironmentRecord) -> None:
        write_record(self.prefix / layout.ENVIRONMENT_RECORD, asdict(record))


def _refuse_unlocked(parts: Collection[str], pyproject: Pyproject) -> None:
    """Raises for a group or an extra that has packages, where the lock has left all of those to uv.lock."""
    for each in pyproject.dependencies.optional:
        if each.part in parts and each.requirement.marker is None and not each.conditions:
            raise VendorboxError(
                f"the {in_words(str(each.part))} is in uv.lock alone",
                hint='run `vendorbox join`; or write environment = "own" in [project], to lock it here too',
            )


def _selection_in(prefix: Path) -> Selection:
    """The groups and extras that an environment was last synced with."""
    record = _read_record(prefix)
    return Selection.from_json(record.selection if record else {})


def _read_record(folder: Path) -> EnvironmentRecord | None:
    saved = read_json(str(folder / layout.ENVIRONMENT_RECORD))
    return (
        EnvironmentRecord(**{each.name: saved[each.name] for each in fields(EnvironmentRecord) if each.name in saved})
        if saved
        else None
    )


def _installed_by_hand(folder: Path) -> list[str]:
    record = _read_record(folder)
    return Installed(site_packages_of(folder)).others_than(record.packages) if record else []
