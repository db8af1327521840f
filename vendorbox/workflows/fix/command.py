"""`smoke --fix`: writes a check for each box that has none, and tries remedies on each box that fails."""

import logging
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from vendorbox.engine.change import changing
from vendorbox.engine.checks import prepare_for_checks, run_checks, save_search_results
from vendorbox.engine.onboarding.findings import LIKELIEST_MODEL
from vendorbox.engine.options import Options
from vendorbox.engine.sync import lock_and_sync
from vendorbox.errors import UsageError, nearest
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.checks import ModelCheck
from vendorbox.project.paths import Project
from vendorbox.runtime.cures import CURES
from vendorbox.smoke.results import Result
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.workflows.fix.advisers import Advisers
from vendorbox.workflows.fix.finding.search import REDIRECT, Attempt, CheckSearch
from vendorbox.workflows.fix.finding.writing import check_lines
from vendorbox.workflows.fix.last_hints import with_last_hint
from vendorbox.workflows.fix.mender import Mender, Setting
from vendorbox.workflows.fix.objections import Objections
from vendorbox.workflows.fix.progress import failures
from vendorbox.workflows.fix.remedies import ISOLATION, Remedy, write_remedies
from vendorbox.workflows.fix.repair import FoundCheck, Repair

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Checks:
    """A box's checks, as the trial of a remedy."""

    project: Project
    box: str
    options: Options
    settings: SmokeSettings

    def run(self, *, both_ways: bool = False) -> list[Result]:
        return run_checks(self.project, [self.box], self.options, self.settings, both_ways=both_ways)

    def is_worth_trying(self, remedy: Remedy, failure: Result) -> bool:
        return True


def fix(
    project: Project,
    names: Sequence[str],
    options: Options,
    settings: SmokeSettings,
    allowed: Collection[str] = (),
    model: str | None = None,
) -> list[Repair]:
    """Gives what became of each box. It may use the inexact remedies that are `allowed`. `model` is the user's."""
    for name in allowed:
        if name not in (*CURES, ISOLATION) and not re.fullmatch(r"stub:[\w.]+", name):
            raise UsageError(
                f"there is no cure `{name}`", hint=nearest(name, [*CURES, ISOLATION], "write a stub as stub:MODULE")
            )
    manifest = project.read_manifest()
    boxes = manifest.boxes_to_check(names)
    lacking = _lacking_model(boxes, model) if model is not None else [box for box in boxes if not box.checks]
    searches = _searches(project, lacking, replace(options, keep_moved=True), settings, model)
    others = [box.name for box in boxes if box.name not in searches]
    results = run_checks(project, others, options, settings) if others or not boxes else []
    repairs = [Repair(box.name, [each for each in results if each.box == box.name]) for box in boxes]
    if not searches and not failures(results):
        return [replace(each, results=list(map(with_last_hint, each.results))) for each in repairs]
    # One change, so that other commands wait for it, and a kill leaves no remedy that has not been tried.
    with changing(project, replace(options, keep_moved=True)) as change:
        objections = Objections(project, change.options, settings)
        setting = Setting(change, Advisers(change), objections, allowed)
        for repair in repairs:
            checks = _Checks(project, repair.box, change.options, settings)
            unfound = _find_checks(setting, repair, searches[repair.box]) if repair.box in searches else None
            if unfound and not any(each.is_written for each in repair.checks):
                repair.results = unfound
                if not manifest.boxes[repair.box].checks:
                    save_search_results(project, repair.box, change.options, unfound)
                continue
            if unfound is not None:
                change.undo.settle()  # an interruption from here on does not lose the check
                repair.results = checks.run(both_ways=True)
            if failures(repair.results):
                _mend_checks(setting, repair, checks)
            repair.results += unfound or []
    for repair in repairs:
        repair.results = [with_last_hint(each, setting.advisers.dead_ends(each)) for each in repair.results]
    return repairs


def _lacking_model(boxes: Sequence[BoxSpec], model: str) -> list[BoxSpec]:
    """The box that `--model` is meant for, unless it has a check of that model."""
    if len(boxes) != 1:
        raise UsageError("--model is for one box", hint="name it, as in `vendorbox smoke BOX --fix --model …`")
    if not re.fullmatch(r"\w[\w.]*:\w[\w.]*", model):
        raise UsageError(f"--model must be MODULE:NAME, not {model!r}", hint="write --model models.net:Net")
    (box,) = boxes
    if any(isinstance(check, ModelCheck) and check.model == model for check in box.checks):
        return []
    if box.recipe and box.checks:
        hint = f"write [[boxes.{box.name}.smoke]] yourself; the box's own checks replace its recipe's"
        raise UsageError(f"box `{box.name}` has its checks from a recipe", hint=hint)
    return [box]


def _searches(
    project: Project, boxes: Sequence[BoxSpec], options: Options, settings: SmokeSettings, model: str | None
) -> dict[str, CheckSearch]:
    """A search for each of the boxes that can run here and defines a model."""
    if not boxes:
        return {}
    environment, found = prepare_for_checks(project, project.read_manifest(), options, [box.name for box in boxes])
    searches = {}
    for box in boxes:
        is_elsewhere = box.isolation and box.isolation.device == "cpu" and settings.device_type != "cpu"
        if box.is_for(environment.target_name) and not is_elsewhere:
            placed = found.box(box.name)
            search = CheckSearch(project, box, placed.overlay or placed.path, options, settings, model)
            if search.has_a_model:
                searches[box.name] = search
            else:
                log.info(
                    "Box `%s` seems to have no model to import, so it gets no check; --model MODULE:NAME names one",
                    box.name,
                )
    return searches


def _find_checks(setting: Setting, repair: Repair, search: CheckSearch) -> list[Result]:
    """Writes the main model's check, or one for each of its halves. Gives the results of the searches that failed."""
    log.info("Looking for a check for %s", repair.box)
    first = _find_check(setting, repair, search)
    if first is None:
        log.info("The box's networks are only parts of a model from elsewhere; --model MODULE:NAME checks a part")
        return []
    attempts = [first]
    for model in search.other_halves(first) if first.result.status == "passed" else ():
        search.turn_to(model)
        attempts += filter(None, [_find_check(setting, repair, search)])
    return [each.result for each in attempts if each.result.status != "passed"]


def _find_check(setting: Setting, repair: Repair, search: CheckSearch) -> Attempt | None:
    """Searches, with remedies if need be, and writes the check if it is whole."""
    searching = Repair(repair.box, search.run())
    if not searching.results:
        return None
    if failures(searching.results):
        Mender(setting, searching, search).mend()
    repair.take_remedies_of(searching)
    attempt = search.attempt_behind(searching.results)
    change = setting.change
    with changing(change.project, change.options) as part:
        part.undo.require_unchanged(change.project.manifest_path)
        box = part.manifest.boxes[repair.box]
        name = _free_name(box, attempt.candidate.model)
        lines = check_lines(attempt, name, search.leads.configs.contents)
        repair.checks.append(FoundCheck(lines, is_written=attempt.result.status == "passed"))
        if repair.checks[-1].is_written:
            with part.editing_manifest() as text:
                if attempt.found["is_redirected"] and REDIRECT not in box.cures:
                    repair.kept.append(Remedy("cures", REDIRECT, "the model names CUDA itself"))
                    write_remedies(text, part.manifest, box.name, repair.kept[-1:])
                text.remove_remark(box.name, LIKELIEST_MODEL)
                text.add_check(box.name, lines)
            lock_and_sync(part)
    return attempt._replace(result=replace(attempt.result, check=name))


def _free_name(box: BoxSpec, model: str) -> str:
    taken = {check.name for check in box.checks}
    choices = ["train-step", model.partition(":")[2], *(f"train-step-{number}" for number in range(2, len(taken) + 2))]
    return next(name for name in choices if name not in taken)


def _mend_checks(setting: Setting, repair: Repair, checks: _Checks) -> None:
    mending = Repair(repair.box, repair.results)
    is_outdated = Mender(setting, mending, checks).mend()
    # `status` shows the last run, and the trials have not been run both ways.
    is_partly_mended = mending.kept and len(failures(mending.results)) < len(mending.results)
    repair.results = checks.run(both_ways=True) if is_outdated or is_partly_mended else mending.results
    repair.take_remedies_of(mending)
