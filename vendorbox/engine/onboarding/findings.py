"""What the survey of a new box found, as keys and remarks in the manifest and as messages to the user."""

import logging
import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from vendorbox.engine.change import Change
from vendorbox.engine.inferred_cures import Inference
from vendorbox.engine.locking import locked_names
from vendorbox.engine.onboarding.cured_imports import unknown_imports
from vendorbox.engine.onboarding.provided import Provided
from vendorbox.environment.resolving.request import sourced_requirements
from vendorbox.project.manifest.editing import LEFT_OUT, ManifestText
from vendorbox.runtime.cures import CURES
from vendorbox.support.text import first_few
from vendorbox.survey import names
from vendorbox.survey.needs import Dependency, Need
from vendorbox.survey.survey import Survey

log = logging.getLogger(__name__)

LIKELIEST_MODEL = "The likeliest model is"  # begins a remark that goes once `--fix` has written a check
_WARNINGS_OF_A_KIND = 10


def present_packages(change: Change) -> list[str]:
    """The packages that the project asks for, and then those that it has locked."""
    asked = [each.package for each in sourced_requirements(change.manifest)]
    return [*asked, *locked_names(change.project, change.manifest)]


def wanted_packages(found: Survey, present: Collection[str], excluded: Collection[str]) -> dict[Requirement, str]:
    """The packages to install for a box, each with the reason."""
    wanted = packages_for(found.with_need(Need.REQUIRED), present, excluded)
    for cure in found.cures:
        for package in set(CURES[cure].requires).difference(each.name for each in wanted):
            wanted[Requirement(package)] = f"for the cure {cure}"
    return wanted


def packages_for(
    dependencies: Iterable[Dependency], present: Collection[str], excluded: Collection[str]
) -> dict[Requirement, str]:
    """A package for each dependency that has one, with the reason.

    Of several that give one import, one that is `present` already is taken.
    """
    wanted = {}
    for each in dependencies:
        if set(each.providers).issubset(excluded):
            continue
        reason = f"imported in {each.place}"
        if each.declared and each.declared.requirement.specifier:
            reason += f"; {each.declared.file} says {each.declared.requirement.specifier}"
        choices = [name for name in (*present, *each.providers) if name not in excluded]
        wanted[each.requirement(choices)] = reason
    return wanted


def write_findings(
    text: ManifestText,
    name: str,
    found: Survey,
    inferred: Inference,
    packages: Mapping[Requirement, str],
    left_out: Sequence[str],
) -> None:
    """Adds the keys and the remarks to a box's table, which must be the last thing in the text."""
    if list(found.roots) != ["."]:
        text.set_box_keys(name, {"roots": list(found.roots)})
    if found.licence:
        text.set_box_keys(name, {"licence": found.licence})
    if entries := found.builds.entries:
        text.set_box_keys(name, {"build": entries[0] if len(entries) == 1 and isinstance(entries[0], str) else entries})
    if packages:
        text.add_to_list(name, "requires", {str(requirement): reason for requirement, reason in packages.items()})
    if found.cures:
        text.add_to_list(
            name, "cures", {cure: f"needed in {first_few(places)}" for cure, places in found.cures.items()}
        )
    inferred.write(text, name)
    text.add_remarks([*_remarks(found), *left_out, *_likeliest_model(found)])


def _remarks(found: Survey) -> Iterator[str]:
    if found.era.torch:
        yield f"Written for torch {found.era.torch}: {found.era.evidence[0]}"
    lists = {
        "Optional imports": [each.providers[0] for each in found.with_need(Need.OPTIONAL)],
        _left_out_label(found): sorted({each.providers[0] for each in _not_required(found)}),
        "Imports of no known package": [each.module for each in unknown_imports(found)],
    }
    yield from (f"{label}: {', '.join(items)}" for label, items in lists.items() if items)
    yield from found.builds.remarks


def _not_required(found: Survey) -> list[Dependency]:
    return [*found.with_need(Need.OTHER_PARTS), *found.with_need(Need.SCRIPTS)]


def _left_out_label(found: Survey) -> str:
    return f"{LEFT_OUT}, since the {'model' if found.main_model else 'library'} does not need them"


def _likeliest_model(found: Survey) -> Iterator[str]:
    if model := found.main_model:
        yield f"{LIKELIEST_MODEL} {model.model} ({model.evidence})"


def warn_of_unknown(dependencies: Iterable[Dependency], box: str, provided: Provided) -> None:
    """Warns of each of these imports for which no package is known, unless the environment has the module."""
    for each in dependencies:
        if not each.providers and not provided.has_module(each.module):
            message = (
                "%s of box `%s` imports `%s`, which is in no known package; "
                "in [boxes.%s], add the package to `requires` or the module to `stubs`"
            )
            log.warning(message, each.place, box, each.module, box)


def tell_other_majors(box: str, dependencies: Iterable[Dependency], versions: Mapping[str, str]) -> None:
    """Logs which of the packages that a box has just got, at these `versions`, are far from what its repo states."""
    stated = {
        canonicalize_name(each.declared.requirement.name): each.declared for each in dependencies if each.declared
    }
    far = [
        f"{name} {versions[name]} ({said.file} says {said.requirement.specifier})"
        for name, said in stated.items()
        if name in versions and not _allows_major_of(said.requirement.specifier, Version(versions[name]))
    ]
    if far:
        log.info("Box `%s` gets another major version than its repo states: %s", box, ", ".join(far))


def _allows_major_of(stated: SpecifierSet, version: Version) -> bool:
    """A range that reaches into a major version holds its start, or a release at or just above one of its bounds."""
    bounds = [found[0] for each in stated if (found := re.match(rf"{version.major}\b(\.\d+)*", each.version))]
    samples = [str(version), str(version.major), *bounds, *(f"{each}.0.1" for each in bounds)]
    return any(stated.contains(each, prereleases=True) for each in samples)


def tell_findings(found: Survey, name: str, neighbours: Mapping[str, Collection[str]], provided: Provided) -> None:
    """Logs what the user should know of a new box: shared names, lacking imports, and what no cure can undo."""
    if shared := list(_shared_names(found, neighbours, provided)):
        log.info("Box `%s` shares module names with %s. Each keeps its own modules", name, first_few(shared))
    warn_of_unknown([each for each in unknown_imports(found) if each.need == Need.REQUIRED], name, provided)
    if lacking := sorted({each.providers[0] for each in _not_required(found) if not provided.serves(each)}):
        log.info("%s: %s", _left_out_label(found), ", ".join(lacking))
        command = shlex.quote(f"{name}:{found.trainers[0] if found.trainers else 'FILE'}")
        log.info("`vendorbox add --script %s` adds the packages that this script imports", command)
    lasting: dict[str, list[str]] = {}
    for use in found.silent:
        if not use.change.can_be_undone:
            lasting.setdefault(use.message, []).append(str(use))
    for change, places in lasting.items():
        message = "box `%s` behaves differently under newer torch: %s. No cure undoes that, so patch %s"
        log.warning(message, name, change, first_few(places))
    for note in found.notes[:_WARNINGS_OF_A_KIND]:
        log.info("Note on box `%s`: %s", name, note)


def _shared_names(found: Survey, neighbours: Mapping[str, Collection[str]], provided: Provided) -> Iterator[str]:
    """Each owner who has some of the box's top-level names too, with those names."""
    by_owner = {owner: [top for top in found.top_level if top in theirs] for owner, theirs in neighbours.items()}
    for top in found.top_level:
        for package in provided.packages.intersection(names.providers_of(top)):
            by_owner.setdefault(f"the package {package}", []).append(top)
    return (f"{owner} ({first_few(shared)})" for owner, shared in by_owner.items() if shared)
