"""Packs all that `sync` would fetch or build for one target into one file."""

import logging
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement

from vendorbox.engine.boxes import look_at_boxes
from vendorbox.engine.change import changing
from vendorbox.engine.environments import EnvironmentChoice, managed_environment
from vendorbox.engine.locking import read_current_lock
from vendorbox.engine.options import Options
from vendorbox.engine.ready import require_ready
from vendorbox.environment import wheel_tags, wheelhouse
from vendorbox.environment.export_formats import addresses_of
from vendorbox.environment.programs import interpreters, uv
from vendorbox.environment.resolving.request import SourcedRequirement
from vendorbox.environment.resolving.resolver import Resolver
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.lock import Lock, Package, PackageSet, Pin
from vendorbox.project.manifest.dependencies.folders import PackageFolder
from vendorbox.project.manifest.dependencies.places import Places, joined
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime.overlay_record import OverlayRecord
from vendorbox.runtime.pinned.copies import PinnedTree
from vendorbox.sources.archives import unpack
from vendorbox.sources.cached_files import cached
from vendorbox.sources.download import provide_from_index
from vendorbox.sources.git.command import Git
from vendorbox.sources.git.lfs.fetching import provide_files, stored_copy
from vendorbox.sources.git.mirror import Mirror
from vendorbox.sources.git.parts import part_with
from vendorbox.sources.git.worktree import Worktree
from vendorbox.sources.pinned_files import place_files
from vendorbox.sources.release import archive_of
from vendorbox.workflows.bundle.contents import BundledWheel, repos_of, wheels_of
from vendorbox.workflows.bundle.zip_format import is_bundle, write_bundle

log = logging.getLogger(__name__)

_AT_ONCE = 4


@dataclass(frozen=True)
class Bundled:
    """A bundle that was written. Its fields are those of `bundle --json`."""

    bundle: Path
    target: str | None
    boxes: Sequence[str]
    wheels: int
    builds: int
    bytes: int


def make_bundle(project: Project, file: Path, options: Options) -> Bundled:
    """Writes a bundle of the project's sources, builds and wheels. With --env it holds no wheels.

    Without a selection, it serves every group and extra.
    """
    if file.exists() and not is_bundle(file):
        raise UsageError(f"{file} exists, and is not a bundle", hint="name another file")
    with changing(project, options) as change, _scratch_folder(project) as scratch:
        manifest = change.manifest
        sources_only = not options.environment.is_managed
        lock = read_current_lock(project, manifest, sources_only=sources_only, selection=options.selection)
        target = None
        if options.environment.is_managed:
            target = options.environment.target_in_use(project, lock)
            options = replace(options, environment=EnvironmentChoice(target=target))
        packing = _Packing(project, manifest, lock, options, Path(scratch))
        packing.add_sources()
        packing.add_builds()
        shared = None
        if target and options.selection:
            shared = managed_environment(project, manifest, lock, target, options.selection).locked.packages
        packing.add_wheels([*wheels_of(lock, target, shared), *packing.backend(lock.main_set(str(target)))])
        log.info("Writing %s", file)
        change.undo.make_folder(file.absolute().parent)
        write_bundle(file, lock, target, packing.members, packing.builds)
    wheels = sum(name.endswith(".whl") for name in packing.members)
    return Bundled(file.absolute(), target, list(lock.boxes), wheels, len(packing.builds), file.stat().st_size)


def _scratch_folder(project: Project) -> tempfile.TemporaryDirectory[str]:
    """A temporary folder in the state folder, since /tmp may be too small."""
    room = project.state_entry(StateEntry.SCRATCH)
    room.mkdir(exist_ok=True)
    return tempfile.TemporaryDirectory(dir=room)


class _Packing:
    """Collects the files of a bundle, by their names in it."""

    def __init__(self, project: Project, manifest: Manifest, lock: Lock, options: Options, scratch: Path) -> None:
        self._project = project
        self._manifest = manifest
        self._lock = lock
        self._options = options
        self._scratch = scratch
        self._boxes = [box for box in manifest.boxes.values() if box.is_for(options.environment.target)]
        self.members: dict[str, Path] = {}
        self.builds: dict[str, Any] = {}

    def add_sources(self) -> None:
        project = self._project
        offline = self._options.offline
        for box in look_at_boxes(project, self._lock, None):
            if box.condition.state in ("missing", "moved"):
                raise VendorboxError(f"box `{box.name}` is {box.condition.state}", hint="run `vendorbox sync` first")
            if box.condition.edits:
                log.warning("the edits in box `%s` are not in the bundle; `vendorbox patch` keeps them", box.name)
            if box.pin.file:
                self.members[f"files/{box.pin.file.sha256}"] = archive_of(box.pin, project.root, offline)
            elif not box.pin.commit and not box.tree.folder.resolve().is_relative_to(project.root):
                log.warning("box `%s` is a folder outside the project, and is not in the bundle", box.name)
        for folder in sorted({each.folder for one in self._lock.sets for each in one.every_package if each.folder}):
            if not Places(project.root).locate(folder).resolve().is_relative_to(project.root):
                log.warning("%s is outside the project; the other machine needs it at the same path", folder)
        for repo in repos_of(self._lock):  # from the checkout, which outlives its upstream
            git = Git(project.box_folder(repo.box, "git") / repo.path)
            if not Worktree(git.folder).has_history():
                raise VendorboxError(f"{git.folder} has no history to pack", hint="make the bundle in a clone")
            if git("rev-parse", "--is-shallow-repository") == "true":
                raise VendorboxError(f"{git.folder} is a shallow clone", hint="run `git fetch --unshallow` there")
            self.members[repo.member] = self._scratch / repo.commit
            git("bundle", "create", "--quiet", self.members[repo.member], "HEAD", activity=f"packing {repo.box}")
        for name, pin in self._lock.boxes.items():
            self._add_lfs_files(pin, project.box_folder(name, "git"))
        files = [file for _, file in self._manifest.pinned_files(self._options.environment.target)]
        place_files(project, files, offline=offline)
        self.members |= {f"files/{file.sha256}": project.state_folder / file.place for file in files}
        for tree in (PinnedTree(str(project.state_folder), file.content) for file in files if file.is_folder):
            self.members |= {f"files/{copy.sha256}": Path(copy.stored) for copy in tree.members().values()}

    def _add_lfs_files(self, pin: Pin, checkout: Path) -> None:
        provide_files(pin, pin.lfs_files, checkout, offline=self._options.offline)
        for file in pin.lfs_files:
            stored = stored_copy(file.sha256, checkout / part_with(pin, file.name)[0].path)
            assert stored is not None
            self.members[f"files/{file.sha256}"] = stored

    def add_builds(self) -> None:
        built = [box for box in self._boxes if box.build]
        if not built:
            return
        ready = require_ready(self._project, self._options.environment)
        lab_name = self._project.environment_name(ready.environment.prefix)
        for box in built:
            if ready.status_of(box.name).state != "ok" or ready.status_of(box.name).editing:
                hint = f"run `vendorbox patch {box.name}` first"
                raise VendorboxError(f"box `{box.name}` is edited, so its build is not that of the lock", hint=hint)
            if box.build and box.build.at_import:
                message = (
                    "box `%s` compiles when it is imported, and the bundle holds no compiler; "
                    "the other machine needs one"
                )
                log.warning(message, box.name)
            for overlay in self._project.state_entry(StateEntry.BUILDS).glob(f"*/{box.name}"):
                if overlay.parent.name.partition("+")[0] == lab_name:
                    self._add_build(box.name, overlay)

    def _add_build(self, box: str, overlay: Path) -> None:
        record = OverlayRecord.read(str(overlay))
        if record and record.extensions and record.abi:
            key = record.extensions.content_key
            self.builds[key] = record.extensions.as_bundle_entry(box, record.abi)
            self.members |= {f"builds/{key}/{name}": overlay / name for name in record.extensions.outputs}

    def backend(self, main: PackageSet | None) -> Iterator[BundledWheel]:
        """The wheels that build the lab's own package, and those in its folders. The lock does not have them."""
        if main is None:
            return
        places = Places(self._project.root)
        paths = [package.folder for package in main.every_package if package.folder]
        paths += ["."] if self._manifest.pyproject and self._manifest.pyproject.installable else []
        folders = [PackageFolder(joined(places.origin, path), places) for path in paths]
        bounds = [SourcedRequirement("the project", Requirement(line), True) for line in main.request.build_constraints]
        request = replace(main.request, exclude=(), overrides=())
        packages: set[Package] = set()
        for needs, file in {each.build_requires: each.file for each in folders}.items():
            # Backends ask for these two only once they run.
            wanted = [*needs, Requirement("wheel"), Requirement("editables")]
            requirements = [SourcedRequirement(f"{file}, to be built,", requirement) for requirement in wanted]
            found = Resolver(
                request, [*requirements, *bounds], list(packages), self._project.root, self._options.offline
            )
            packages.update(found.resolve().values())
        for package in sorted(packages, key=lambda each: (each.name, str(each.version))):
            yield BundledWheel(
                package, replace(main, kind="build", whereabouts=None), wheel_tags.wheel_for(package, main.request)
            )

    def add_wheels(self, wheels: Sequence[BundledWheel]) -> None:
        paths = {wheel: self._at_hand(wheel) for wheel in wheels}
        lacking = [wheel for wheel, path in paths.items() if path is None]
        addresses: dict[str, str] = {}
        for locked in dict.fromkeys(wheel.locked.key for wheel in lacking):
            group = [wheel for wheel in lacking if wheel.locked.key == locked]
            packages = [each.package for each in group]
            addresses |= addresses_of(packages, group[0].locked, self._project.root, self._options.offline)
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            paths |= zip(lacking, pool.map(lambda wheel: self._fetch(wheel, addresses), lacking), strict=True)
        for wheel, path in paths.items():
            assert path is not None
            folder = f"wheels/{wheelhouse.BACKEND}" if wheel.locked.kind == "build" else wheel.folder
            self.members[f"{folder}/{wheel.file.name if wheel.file else path.name}"] = path

    def _at_hand(self, wheel: BundledWheel) -> Path | None:
        shelved = wheelhouse.shelf(wheelhouse.shelf_name(wheel.package)).glob(
            wheel.file.name if wheel.file else "*.whl"
        )
        return (cached(wheel.file.sha256) if wheel.file and wheel.file.sha256 else None) or next(shelved, None)

    def _fetch(self, wheel: BundledWheel, addresses: dict[str, str]) -> Path:
        package = wheel.package
        root = self._project.root
        offline = self._options.offline
        file = wheel.file or next((each for each in package.files if not each.name.endswith(".whl")), None)
        if package.files and (file is None or file.name not in addresses):
            message = f"the index has no file of {package.name} {package.version} for this target"
            raise VendorboxError(message, hint="check your mirror, or run `vendorbox lock --upgrade-package`")
        if wheel.file:
            return provide_from_index(addresses[wheel.file.name], wheel.file.sha256, root, offline=offline)
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        if file:
            archive = provide_from_index(addresses[file.name], file.sha256, root, offline=offline)
            source = unpack(archive, file.name, folder)
        else:
            source = _check_out(package, folder / "source", offline)
        return self._build_wheel(wheel, source / str(package.url).partition("#subdirectory=")[2], folder / "built")

    def _build_wheel(self, wheel: BundledWheel, source: Path, out: Path) -> Path:
        request = wheel.locked.request
        root = self._project.root
        offline = self._options.offline
        log.info("Building a wheel of %s", wheel.package.name)
        python = interpreters.provide(request.python, root, offline)
        bounds = uv.list_options(out.parent, {"build-constraints": request.build_constraints})
        arguments: list[str | Path] = [
            "build",
            "--wheel",
            "--no-sources",
            "--python",
            python,
            "--out-dir",
            out,
            *bounds,
            source,
        ]
        uv.run(arguments, cwd=root, doing=f"building {wheel.package.name}", offline=offline)
        (built,) = out.glob("*.whl")
        if not wheel_tags.can_install(built.name, request):
            message = f"{wheel.package.name} has no wheel, and what this machine builds does not run on the target"
            raise VendorboxError(message, hint=f"make the bundle on a {request.target.platform} machine")
        return built


def _check_out(package: Package, folder: Path, offline: bool) -> Path:
    url, _, commit = str(package.url).partition("#")[0].removeprefix("git+").rpartition("@")
    mirror = Mirror(url, trusted=True, offline=offline)
    mirror.provide(commit)
    folder.mkdir()
    git = Git(folder)
    git.clone(mirror.folder, ".", "--no-checkout")
    git("remote", "set-url", "origin", mirror.url)
    git("checkout", "--quiet", "--detach", commit)
    git("submodule", "update", "--quiet", "--init", "--recursive")
    return folder
