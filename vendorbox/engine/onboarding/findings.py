"""Puts a survey to use: for `inspect`, in the manifest for `add`, and a lab's own list for `init --from`."""

import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from packaging.requirements import Requirement

from vendorbox.errors import UsageError, VendorboxError
from vendorbox.project.manifest.document import Manifest, parse_manifest
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.project.paths import Project
from vendorbox.project.systems import flaw_in
from vendorbox.runtime import layout
from vendorbox.runtime.cures import CURES
from vendorbox.sources.condition import first_few
from vendorbox.survey.declared.files import read_one_file
from vendorbox.survey.needs import Need
from vendorbox.survey.repo_files import RepoFiles
from vendorbox.survey.survey import Survey, survey

log = logging.getLogger(__name__)

_WARNINGS_OF_A_KIND = 10


def inspect(folder: Path, roots: Sequence[str]) -> tuple[Survey, dict[str, list[str]]]:
    """With its clashes, which inside a project include those with the other boxes."""
    for absent in (each for each in roots if not (folder / each).is_dir()):
        raise UsageError(f"{folder} has no folder {absent}", hint="give --root a folder inside it")
    found, root = survey(folder, roots), layout.find_project(os.getcwd())
    try:
        neighbours = _neighbours(Project(Path(root)), Project(Path(root)).read_manifest(), folder) if root else {}
    except VendorboxError:
        neighbours = {}  # it needs no project, so a broken one is no obstacle
    return found, found.clashes(neighbours)


def _neighbours(project: Project, manifest: Manifest, folder: Path) -> dict[str, set[str]]:
    places = {"the lab's own code": [project.root]}
    for box in manifest.boxes.values():
        top = project.checkout_of(box)
        if top.resolve() != folder.resolve():
            places[f"box `{box.name}`"] = [top / root for root in box.roots]
    return {
        who: {
            path.name.removesuffix(".py")
            for root in roots
            for path in root.glob("*")
            if path.suffix == ".py" or any(path.glob("*.py"))
        }
        for who, roots in places.items()
        if roots != [folder.resolve()]
    }


def wanted_packages(found: Survey, present: Collection[str], excluded: Collection[str]) -> dict[Requirement, str]:
    """Each with the reason. Of several that give one import, one that is `present` already is taken."""
    wanted = {}
    for each in found.with_need(Need.REQUIRED):
        said = each.declared.requirement.specifier if each.declared else None
        stated = f"; {each.declared.file} says {said}" if each.declared and said else ""
        if not set(each.providers).issubset(excluded):
            choices = [*present, *each.providers]
            wanted[each.requirement(name for name in choices if name not in excluded)] = (
                f"imported in {each.place}{stated}"
            )
    for cure in found.cures:
        for package in set(CURES[cure].requires).difference(each.name for each in wanted):
            wanted[Requirement(package)] = f"for the cure {cure}"
    return wanted


def write_findings(
    text: ManifestText, name: str, found: Survey, packages: Mapping[Requirement, str], left_out: Sequence[str]
) -> None:
    """For a box that is the last thing in the text."""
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
    text.add_remarks([*_remarks(found), *left_out, *_check_to_start_from(name, found)])


def _remarks(found: Survey) -> Iterator[str]:
    if found.era.torch:
        yield f"Written for torch {found.era.torch}: {found.era.evidence[0]}"
    lists = {
        "Optional, and not installed": [each.providers[0] for each in found.with_need(Need.OPTIONAL)],
        "Only its scripts import": [each.providers[0] for each in found.with_need(Need.SCRIPTS)],
        "Imports of no known package": [each.module for each in found.unknown],
        "Cures for what has changed in silence since": list(
            dict.fromkeys(each.cure for each in found.silent if each.cure)
        ),
    }
    yield from (f"{label}: {', '.join(items)}" for label, items in lists.items() if items)
    yield from found.builds.remarks


def _check_to_start_from(name: str, found: Survey) -> Iterator[str]:
    for model in found.models[:1]:
        yield "A check to start from, once it has the right arguments and inputs:"
        yield f"[[boxes.{name if '.' not in name else repr(name)}.smoke]]"
        yield f'model = "{model.model}"'
        yield from [f"kwargs = {{ {', '.join(f'{each} = …' for each in model.arguments)} }}"] * bool(model.arguments)
        yield "inputs = [{ shape = [2, 3, 32, 32] }]"


def tell_findings(found: Survey, name: str, project: Project, manifest: Manifest, folder: Path) -> None:
    clashes = found.clashes(_neighbours(project, manifest, folder))
    if contested := [each for each, others in clashes.items() if others[0].startswith(("box", "the lab"))]:
        log.info("It shares names with the project, and keeps its own: %s", first_few(contested))
    for each in (each for each in found.unknown if each.need == Need.REQUIRED):
        log.warning(
            "%s imports `%s`, which is in no known package; name it in boxes.%s.requires, or in `stubs`",
            each.place,
            each.module,
            name,
        )
    if scripts := [each.providers[0] for each in found.with_need(Need.SCRIPTS)]:
        log.info("Only its scripts need these, which are not installed: %s", ", ".join(scripts))
    for change in dict.fromkeys(each.change for each in found.silent):
        uses = [each for each in found.silent if each.change == change]
        places = ", ".join(f"{each.file}:{each.line}" for each in uses[:_WARNINGS_OF_A_KIND])
        more = ", and more that `vendorbox inspect` lists" * (len(uses) > _WARNINGS_OF_A_KIND)
        cure = f'. For the old result, add "{change}" to boxes.{name}.cures' * bool(uses[0].cure)
        log.warning("%s%s: %s%s", places, more, uses[0].message, cure)
    for note in found.notes[:_WARNINGS_OF_A_KIND]:
        log.info("Note: %s", note)


def with_labs_own(manifest: Manifest, project: Project, listing: Path) -> Manifest:
    """These are the lab's own pins, so they bind."""
    listing = listing.resolve()
    tree = RepoFiles(project.root if listing.is_relative_to(project.root) else listing.parent)
    stated, text = read_one_file(tree, listing.relative_to(tree.top).as_posix()), ManifestText(manifest.text)
    for note in tree.notes:
        log.warning("%s", note)
    if not (stated.packages or stated.versions):
        raise UsageError(f"{listing} names no package", hint="give a conda environment file or a requirements file")
    if python := stated.versions.get("python"):
        if flaw := flaw_in("python", python.value):
            log.warning("its Python is left out, since that %s", flaw.problem)
        else:
            text.set_project_key("python", python.value)
    if torch := stated.versions.get("torch"):
        text.set_project_key("torch", torch.value)
    lines = [str(each.requirement) for each in stated.packages.values() if not each.is_optional]
    if lines := lines + ["torchaudio"] * ("with-torchaudio" in stated.versions):
        text.set_project_key("requires", lines)
    return parse_manifest(str(text), project.root)
