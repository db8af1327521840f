"""The boxes that enter in one change: those that were asked for, and the dependencies that become boxes too."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from vendorbox.engine.change import Change
from vendorbox.engine.inferred_cures import Inference, infer_cures
from vendorbox.engine.locking import locked_names
from vendorbox.engine.onboarding.as_a_library import as_a_library, imports_of
from vendorbox.engine.onboarding.findings import present_packages, wanted_packages
from vendorbox.engine.onboarding.git_dependencies import git_dependency, git_provider_of
from vendorbox.engine.onboarding.naming import free_name_for, has_free_folder, is_still_placed
from vendorbox.engine.onboarding.newcomers import Newcomer, check_out, pin_newcomer
from vendorbox.engine.onboarding.torch_ties import TorchTies
from vendorbox.environment.resolving.request import excluded_packages, sourced_requirements, spare_requirements
from vendorbox.errors import VendorboxError
from vendorbox.project.lock import Pin
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.origins import GitOrigin, PypiOrigin
from vendorbox.runtime.boxes import needed_by
from vendorbox.runtime.redaction import hide_secrets
from vendorbox.support.text import one_line
from vendorbox.support.urls import without_credentials
from vendorbox.survey import names
from vendorbox.survey.declared.declarations import Declarations
from vendorbox.survey.needs import Dependency, Need
from vendorbox.survey.survey import Survey, survey

log = logging.getLogger(__name__)

# One code under two names. Of 1.x, only the second declares the operators; no other series has the second.
_MMCV = ("mmcv", "mmcv-full")
_SERVED_BY_SDPA = ("flash-attn", "xformers")


@dataclass(kw_only=True)
class Addition:
    """What a box is to get."""

    name: str
    found: Survey
    dependencies: Sequence[Dependency] = ()
    wanted: dict[Requirement, str] = field(default_factory=dict)  # packages, each with the reason
    private: set[str] = field(default_factory=set)  # the names of those among them that must see the needed boxes
    needs: dict[str, str] = field(default_factory=dict)  # boxes, each with the reason
    left_out: list[str] = field(default_factory=list)  # remarks


@dataclass(kw_only=True)
class Arrival(Addition):
    """A new box, with all that is to be written of it."""

    newcomer: Newcomer
    inferred: Inference


class Arrivals:
    """Gathers new boxes. It pins and checks out those that they need, and writes nothing."""

    def __init__(self, change: Change, ties: TorchTies | None = None) -> None:
        self._change = change
        self._ties = ties or TorchTies(change)
        self.boxes: list[Arrival] = []
        self.additions: list[Addition] = []  # to boxes that the manifest has
        self._present = present_packages(change)

    def add(self, box: Newcomer, found: Survey, needs: Sequence[str] = ()) -> None:
        """Takes in a box that has been checked out and surveyed."""
        change = self._change
        if change.options.environment.is_managed:
            found = _with_git_providers(found, offline=change.options.offline)
        inferred = infer_cures(box.folder)
        inferred.tell(box.name)
        wanted = wanted_packages(found, self._present, excluded_packages(change.manifest))
        self._present += [requirement.name for requirement in wanted]
        reasons = dict.fromkeys(needs, "")
        self.boxes.append(
            Arrival(name=box.name, found=found, wanted=wanted, needs=reasons, newcomer=box, inferred=inferred)
        )

    def extend(self, box: BoxSpec, wanted: dict[Requirement, str], dependencies: Sequence[Dependency] = ()) -> Addition:
        """Takes in more packages for a box that the manifest has."""
        found = survey(self._change.project.checkout_of(box), box.roots)
        self.additions.append(Addition(name=box.name, found=found, dependencies=dependencies, wanted=wanted))
        return self.additions[-1]

    def complete(self) -> None:
        """Leaves each box only the packages that uv may install. The others become boxes, or are left out."""
        if self._change.options.environment.is_managed:  # an environment of the user's has what they put there
            for addition in self.additions:
                self._sort_packages(addition, TorchTies(self._change, addition.name))
            for box in self.boxes:  # which grows
                self._sort_packages(box, self._ties)

    def _sort_packages(self, box: Addition, ties: TorchTies) -> None:
        asked = {each.package for each in sourced_requirements(self._change.manifest) if not each.is_constraint}
        asked.update(each.package for each in spare_requirements(self._change.manifest) if each.has_source)
        if self._change.manifest.joins_uv:  # uv knows where the lab takes them from
            asked.update(locked_names(self._change.project, self._change.manifest))
        ties.look_up(each for each in box.wanted if each.name not in asked)
        wanted, box.wanted = box.wanted, {}
        boxed = set()
        for requirement, reason in wanted.items():
            why_not = None
            if requirement.name in asked or not ties.is_for_a_target(requirement):
                box.wanted[requirement] = reason
            elif ties.lacks_its_gpu(requirement.name):
                why_not = "it has only CUDA code, and no target has a GPU"
            elif is_box_material(requirement, ties, is_editable=requirement.url in box.found.stated.editable):
                why_not = self._need(box, as_stated(requirement, box.found.stated), reason)
                boxed |= {each.module for each in box.found.dependencies if requirement.name in each.providers}
            elif (fit := ties.fit(requirement)).made_for:
                why_not = f"its wheel was made for torch {fit.made_for}"
            else:
                box.wanted[fit.requirement] = reason
            if why_not:
                cure = ". The cure attention-sdpa stands in for its attention" * (requirement.name in _SERVED_BY_SDPA)
                box.left_out.append(f"Needed, and left out of `requires` since {why_not}: {requirement.name}{cure}")
                log.warning("%s is left out, since %s%s", requirement.name, why_not, cure)
        # No installed package sees a box. One that is built on it, as mmdet is on mmcv, must be of the same age too.
        for requirement in [each for each in box.wanted if boxed and not each.url and each.name not in asked]:
            if ties.imports_any(requirement.name, boxed):
                box.wanted[as_stated(requirement, box.found.stated)] = box.wanted.pop(requirement)
                box.private.add(requirement.name)

    def _need(self, box: Addition, requirement: Requirement, reason: str) -> str | None:
        """Makes a box need the requirement's, or says why that cannot be had."""
        needed = self.find(requirement)
        if needed is None:
            try:
                newcomer = self.pin(requirement, or_newest=True)
            except VendorboxError as error:
                return f"it cannot be had ({one_line(without_credentials(hide_secrets(error.message)))})"
            if "pypi" in newcomer.keys:  # a range that has given way may lead to a release that is here
                needed = self.find(Requirement(str(newcomer.keys["pypi"])))
        if needed is None:
            self.bring(newcomer, requirement, box.found)
            needed = newcomer.name
        everyone = {name: list(each.needs) for name, each in self._change.manifest.boxes.items()}
        for each in (*self.additions, *self.boxes):
            everyone.setdefault(each.name, []).extend(each.needs)
        if box.name not in (needed, *needed_by(needed, everyone)):
            box.needs.setdefault(needed, reason)
        return None

    def find(self, requirement: Requirement) -> str | None:
        """A box that serves the requirement, in the project or among the new ones."""
        locked = self._change.project.read_lock().boxes
        shared = [box for box in self._change.manifest.boxes.values() if not box.isolation and box.targets is None]
        pins = {box.name: locked.get(box.name) for box in shared} | {box.name: box.newcomer.pin for box in self.boxes}
        serving = (name for name, pin in pins.items() if pin and serves(pin, requirement))
        return next((name for name in serving if self._has_root_for(name, requirement)), None)

    def _has_root_for(self, name: str, requirement: Requirement) -> bool:
        """One repo may hold several packages, each in its `subdirectory`."""
        source = git_dependency(requirement)
        if source is None or source.folder == ".":
            return True
        if new := next((each for each in self.boxes if each.name == name), None):
            folder, roots = new.newcomer.folder, new.found.roots
        else:
            box = self._change.manifest.boxes[name]
            folder, roots = self._change.project.checkout_of(box), box.roots
        return not (folder / source.folder).is_dir() or any(Path(each).is_relative_to(source.folder) for each in roots)

    def pin(self, requirement: Requirement, *, or_newest: bool = False, name: str | None = None) -> Newcomer:
        """Pins a new box for a requirement. With `or_newest`, a range that the index has nothing in gives way."""
        keys: dict[str, object]
        if source := git_dependency(requirement):
            keys = {"git": source.url, **({"rev": source.rev} if source.rev else {})}
        else:
            keys = {"pypi": self._release_for(requirement, or_newest)}
        name = name or self._free_name(
            str(keys.get("pypi", requirement.name)).partition("==")[0], source and source.url
        )
        # With a build, a release is pinned by its source archive.
        newcomer = pin_newcomer(self._change, name, {**keys, **({} if source else {"build": "setup.py"})})
        return replace(newcomer, keys={**keys, "brought-along": True})

    def bring(self, box: Newcomer, requirement: Requirement, importer: Survey, like: BoxSpec | None = None) -> None:
        """Checks out a box that `pin` has given, and takes it in for what another box imports from it.

        `like` is the release whose place it takes, and whose cures, packages, needs and way to build it keeps.
        """
        log.info("Bringing %s along, as a box of its own", box.name)
        check_out(self._change, [box])
        source = git_dependency(requirement)
        folder = source.folder if source else "."
        has_layout = (box.folder / folder / "src").is_dir() and not (box.folder / folder / "src/__init__.py").exists()
        roots = [folder, *([Path(folder, "src").as_posix()] if has_layout else [])]
        found = survey(box.folder, roots if (box.folder / folder).is_dir() else ())
        tops = set(found.top_level).difference(importer.top_level)
        imported = imports_of(importer, tops) or [each for each in tops if each in requirement.name.replace("-", "_")]
        found = as_a_library(found, imported, folder, like.build if like else None)
        if like:
            found = replace(found, cures={**{cure: ["its earlier release"] for cure in like.cures}, **found.cures})
        others = self._change.manifest.boxes
        self.add(box, found, [name for name in like.needs if not others[name].is_brought_along] if like else ())
        wanted = self.boxes[-1].wanted
        for each in like.requirements.requires if like else ():
            if each.name not in {other.name for other in wanted}:
                wanted[each] = "as for its earlier release"

    def _release_for(self, requirement: Requirement, or_newest: bool) -> str:
        name = canonicalize_name(requirement.name)
        within = _range_of(requirement)
        release = self._ties.newest(name, within)
        if name in _MMCV and (release is None or Version(str(release.package.version)).major == 1):
            release = self._ties.newest(_MMCV[1], within) or self._ties.newest(_MMCV[0], within)
        if release is None and within and or_newest:
            log.warning("the package index has no %s%s, so the newest release is taken", name, within)
            release = self._ties.newest(name)
        if release is None:
            raise VendorboxError(f"the package index has no {name}{within}", hint="check the name and the version")
        return f"{release.package.name}=={release.package.version}"

    def _free_name(self, package: str, url: str | None) -> str:
        project = self._change.project
        taken = [*self._change.manifest.boxes, *(box.name for box in self.boxes)]
        while True:
            name = free_name_for(Path(package), taken)
            if not url or has_free_folder(name, project) or is_still_placed(project, name, url):
                return name
            taken.append(name)


def is_box_material(requirement: Requirement, ties: TorchTies, *, is_editable: bool) -> bool:
    """Whether a requirement is better served by a box than by uv.

    A well-known library from git stays a package, since other packages import it.
    """
    if git_dependency(requirement):
        is_known = canonicalize_name(requirement.name) in names.known_distributions()
        return is_editable or not is_known or ties.must_be_compiled(requirement.name)
    return not requirement.url and ties.must_be_compiled(requirement.name)


def is_of_package(pin: Pin, name: str) -> bool:
    """Whether a box is a release of this package."""
    twins = _twins_of(canonicalize_name(name))
    return isinstance(pin.origin, PypiOrigin) and canonicalize_name(pin.origin.requirement.name) in twins


def serves(pin: Pin, requirement: Requirement) -> bool:
    """Whether a box is the requirement's repo, at any revision, or a release in its range."""
    if source := git_dependency(requirement):
        return isinstance(pin.origin, GitOrigin) and source.is_at(pin.origin.url)
    within = _range_of(requirement)
    return is_of_package(pin, requirement.name) and within.contains(str(pin.version), prereleases=True)


def as_stated(requirement: Requirement, stated: Declarations) -> Requirement:
    """The requirement with the repo's whole range. Each box has its own copy, so a pin binds nobody else."""
    said = [stated.packages[name] for name in _twins_of(requirement.name) if name in stated.packages]
    best = min(said, key=lambda each: (each.is_optional, not each.requirement.specifier), default=None)
    return best.requirement if best and not requirement.url else requirement


def _twins_of(name: str) -> tuple[str, ...]:
    """All the names under which a package's code is published."""
    return _MMCV if name in _MMCV else (name,)


def _range_of(requirement: Requirement) -> SpecifierSet:
    """A requirement's versions without their labels, which name a wheel's torch."""
    return SpecifierSet(re.sub(r"\+[^,]*", "", str(requirement.specifier)))


def _with_git_providers(found: Survey, *, offline: bool) -> Survey:
    """Gives each needed import of no known package the git requirement that holds it, if one does."""
    dependencies = []
    for each in found.dependencies:
        is_sought = each.need == Need.REQUIRED and not each.providers
        if is_sought and (provider := git_provider_of(each.module, found.stated, offline=offline)):
            each = replace(each, providers=(provider.name,), declared=found.stated.packages[provider.name])
        dependencies.append(each)
    return replace(found, dependencies=dependencies)
