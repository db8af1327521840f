"""Turns on the cures for torch's silent changes where a box's code is older than the change, and nowhere else."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path, PurePosixPath

from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.editing import ManifestText
from vendorbox.runtime.cures.catalogue.silent import CHANGES, SilentChange
from vendorbox.runtime.cures.places import Place, Uncured, is_covered
from vendorbox.survey.declared.discovery import read_declared
from vendorbox.survey.era import held_torch
from vendorbox.survey.modules import read_module
from vendorbox.survey.repairs import FileRepairs
from vendorbox.survey.repo_files import list_repo_files
from vendorbox.survey.silent_changes import SilentChanges, SilentUse

log = logging.getLogger(__name__)


class BoxHistory:
    """The evidence in one box's folder."""

    def __init__(self, folder: Path) -> None:
        repo = list_repo_files(folder)
        files = (path for path in repo.python if not path.endswith("setup.py"))
        self._modules = {path: module for path in files if (module := read_module(repo, path))}
        self._changes = SilentChanges(repo, held_torch(read_declared(repo), list(self._modules.values())))
        self._repairs = cache(lambda path: FileRepairs(path, self._modules[path].source))

    def uses(self, change: SilentChange, files: Collection[str] | None = None, *, is_on: bool) -> list[SilentUse]:
        """The lines that a change bears on, in these files or in all. Empty if its cure is off and none can be old."""
        paths = [each for each in self._modules if files is None or each in files]
        if not is_on and not any(self._changes.may_be_old(each, change) for each in paths):
            return []
        return self._changes.of([self._repairs(each) for each in paths], change)


@dataclass
class Inference:
    """What to add to a box's lists, each value with its reason."""

    cures: dict[str, str] = field(default_factory=dict)
    uncured: dict[str, str] = field(default_factory=dict)
    conflicts: list[SilentUse] = field(default_factory=list)  # the first of each cure

    def write(self, text: ManifestText, box: str, inherited: BoxSpec | None = None) -> None:
        """Writes it into the box's table. `inherited` has the lists of its recipe."""
        if self.cures:
            text.add_to_list(box, "inferred-cures", self.cures, inherited.inferred_cures if inherited else ())
        if self.uncured:
            text.add_to_list(box, "uncured", self.uncured, inherited.uncured if inherited else ())

    def tell(self, box: str) -> None:
        """Logs what was chosen, in a line for each thing that the user should know."""
        if self.cures:
            log.info("Box `%s` predates silent changes in torch, so it gets the cures: %s", box, ", ".join(self.cures))
        if "grid-corners" in self.cures:
            log.info("Where your own code samples with grids or flows from box `%s`, give align_corners=True too", box)
        if self.conflicts:
            log.info(
                "The evidence conflicts on whether box `%s` needs %s (%s). "
                "The old behaviour was chosen, and `vendorbox smoke` tries both",
                box,
                ", ".join(each.change.id for each in self.conflicts),
                self.conflicts[0].evidence,
            )


def undecided_changes(box: BoxSpec | None) -> list[SilentChange]:
    """The changes on which the user, or the box's recipe, has not chosen for the whole box."""
    chosen = (*box.cures, *box.uncured) if box else ()
    return [each for each in CHANGES if each.can_be_undone and each.id not in chosen]


def infer_cures(folder: Path, box: BoxSpec | None = None) -> Inference:
    """Chooses for a new box. `box` is its table so far, if it has a recipe."""
    history = BoxHistory(folder)
    inference = Inference()
    for change in undecided_changes(box):
        uses = history.uses(change, is_on=False)
        old = [each for each in uses if each.is_old]
        if old and not (box and change.id in box.inferred_cures):
            inference.cures[change.id] = old[0].evidence
            inference.uncured |= entries_for([each for each in uses if not each.is_old], uses)
            inference.conflicts += [each for each in old if each.is_new][:1]
    return inference


def cured_places(folder: Path, box: BoxSpec) -> set[Place]:
    """The lines that a box's inferred cures repair as it stands."""
    return {use.place for use in _inferred_uses(folder, box) if not is_covered(use.place, box.uncured)}


def leave_out_new_code(folder: Path, box: BoxSpec, cured_before: Collection[Place]) -> Inference:
    """After an update: keeps the inferred cures from the lines that have come with it and are written for today."""
    uses = list(_inferred_uses(folder, box))
    new = [
        each
        for each in uses
        if not each.is_old and each.place not in cured_before and not is_covered(each.place, box.uncured)
    ]
    spared = [each for each in uses if each in new or is_covered(each.place, box.uncured)]
    return Inference(uncured=entries_for(new, [each for each in uses if each not in spared] + new))


def _inferred_uses(folder: Path, box: BoxSpec) -> Iterator[SilentUse]:
    changes = [each for each in undecided_changes(box) if each.id in box.inferred_cures]
    if changes and folder.is_dir():
        history = BoxHistory(folder)
        for change in changes:
            yield from history.uses(change, is_on=True)


def entries_for(wanted: Sequence[SilentUse], among: Sequence[SilentUse]) -> dict[str, str]:
    """Entries of `uncured` for the wanted lines and no others: whole folders, files or functions where possible."""
    chosen = set(wanted)
    others = [use.place for use in among if use not in chosen]
    entries: dict[str, str] = {}
    for use in wanted:
        cure, file, definition, code = use.place
        folders = [str(each) for each in reversed(PurePosixPath(file).parents) if each.name]
        wide_ones = (*(Uncured(cure, path) for path in (*folders, file)), Uncured(cure, file, definition))
        fitting = (each for each in wide_ones if not any(map(each.covers, others)))
        entry = next(fitting, Uncured(cure, file, definition, code))
        entries.setdefault(str(entry), use.evidence or "nothing shows that it is older than the change")
    return entries
