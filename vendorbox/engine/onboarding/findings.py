"""What the survey of a new box found, as keys and remarks in the manifest and as messages to the user."""

import logging
import shlex
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from vendorbox.engine.change import Change
from vendorbox.engine.inferred_cures import Inference
from vendorbox.engine.locking import locked_names
from vendorbox.engine.onboarding.neighbours import neighbours_of
from vendorbox.environment.resolving.request import sourced_requirements
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.paths import Project
from vendorbox.runtime.cures import CURES
from vendorbox.support.text import first_few
from vendorbox.survey.needs import Dependency, Need
from vendorbox.survey.survey import Survey

log = logging.getLogger(__name__)

LIKELIEST_MODEL = "The likeliest model is"  # begins a remark that goes once the box has a check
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
        "Optional, and not installed": [each.providers[0] for each in found.with_need(Need.OPTIONAL)],
        "Only other parts than the model import": [each.providers[0] for each in found.with_need(Need.OTHER_PARTS)],
        "Only its scripts import": [each.providers[0] for each in found.with_need(Need.SCRIPTS)],
        "Imports of no known package": [each.module for each in found.unknown],
    }
    yield from (f"{label}: {', '.join(items)}" for label, items in lists.items() if items)
    yield from found.builds.remarks


def _likeliest_model(found: Survey) -> Iterator[str]:
    if model := found.main_model:
        yield f"{LIKELIEST_MODEL} {model.model} ({model.evidence}); `vendorbox smoke --fix` writes its check"


def warn_of_unknown(dependencies: Iterable[Dependency], box: str) -> None:
    """Warns of each of these imports for which no package is known."""
    for each in dependencies:
        if not each.providers:
            message = "%s imports `%s`, which is in no known package; name it in boxes.%s.requires, or in `stubs`"
            log.warning(message, each.place, each.module, box)


def tell_findings(found: Survey, name: str, project: Project, manifest: Manifest, folder: Path) -> None:
    """Logs what the user should know of a new box: clashes, unknown imports, and what no cure can undo."""
    clashes = found.clashes(neighbours_of(folder, project, manifest))
    if contested := [each for each, others in clashes.items() if others[0].startswith(("box", "the lab"))]:
        log.info("It shares names with the project, and keeps its own: %s", first_few(contested))
    warn_of_unknown([each for each in found.unknown if each.need == Need.REQUIRED], name)
    if others := sorted(
        each.providers[0] for need in (Need.OTHER_PARTS, Need.SCRIPTS) for each in found.with_need(need)
    ):
        command = shlex.quote(f"{name}:{found.trainers[0] if found.trainers else 'FILE'}")
        log.info("Not installed, since only its scripts and side parts import them: %s", ", ".join(others))
        log.info("`vendorbox add --script %s` adds what that script needs", command)
    if lasting := [each for each in found.silent if not each.change.can_be_undone]:
        log.warning("%s: %s", first_few([str(each) for each in lasting]), lasting[0].message)
    for note in found.notes[:_WARNINGS_OF_A_KIND]:
        log.info("Note: %s", note)
