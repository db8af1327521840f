"""Mends one box: run, diagnose, try one remedy, run again. Only what has helped stays in the manifest."""

import logging
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from vendorbox.engine.change import Change
from vendorbox.environment.programs.uv import UvError
from vendorbox.errors import VendorboxError
from vendorbox.runtime.cures import CURES
from vendorbox.smoke.results import Result
from vendorbox.support.text import one_line
from vendorbox.support.undo import ChangedMeanwhile
from vendorbox.workflows.fix.advisers import Advisers
from vendorbox.workflows.fix.applying import Applier
from vendorbox.workflows.fix.failure import Failure
from vendorbox.workflows.fix.objections import Objections
from vendorbox.workflows.fix.progress import failures, has_changed, has_surely_helped, may_have_helped
from vendorbox.workflows.fix.remedies import ISOLATION, Remedy
from vendorbox.workflows.fix.repair import Dropped, Repair

log = logging.getLogger(__name__)

_MOST_TRIALS = 40  # for one box


class Trial(Protocol):
    """What a remedy is judged by."""

    def run(self) -> list[Result]:
        """The results with the project as it is now."""

    def is_worth_trying(self, remedy: Remedy, failure: Result) -> bool:
        """Whether to spend a run on a remedy."""


class Setting(NamedTuple):
    """What all the mending of one command shares."""

    change: Change
    advisers: Advisers
    objections: Objections
    allowed: Collection[str]


class _Step(NamedTuple):
    """A remedy that stays for now, and the results without it."""

    remedy: Remedy
    before: list[Result]

    @property
    def is_for_a_private_package(self) -> bool:
        return any(frame.is_private for each in failures(self.before) for frame in Failure(each).frames)


class Mender:
    """Tries remedies on one box.

    An old release often fails at first, for want of a cure or of a library as old as itself. So it stays while those
    are looked for, and is taken out with them if the box has got no further in the end.
    """

    def __init__(self, setting: Setting, repair: Repair, trial: Trial) -> None:
        self._setting = setting
        self._project = setting.change.project
        self._undo = setting.change.undo
        self._repair = repair
        self._trial = trial
        self._applier = Applier(setting.change, repair.box, setting.advisers.releases_for(Path(sys.executable)))
        self._was_isolated = self._project.read_manifest().boxes[repair.box].isolation is not None
        self._steps: list[_Step] = []
        self._brought: list[Remedy] = []  # needed boxes, which are never taken out
        # Each remedy that was dropped, under the remedies that it came after. True if a heavier way may do.
        self._dropped: dict[tuple[tuple[Remedy, ...], Remedy], bool] = {}
        self._proposed_further_on: list[Remedy] = []

    def mend(self) -> bool:
        """Leaves the project with the remedies that have helped. True if the last run was with others."""
        try:
            for _ in range(_MOST_TRIALS):
                if remedy := self._next_remedy():
                    self._try_out(remedy)
                elif not self._leave_a_dead_end() and not self._heed_objections():
                    break
            else:
                while self._leave_a_dead_end() or self._heed_objections():
                    pass
            self._drop_what_is_not_needed()
        except KeyboardInterrupt:
            if not self._error_in_applying(self._proven()):
                self._undo.settle()  # what has helped so far stays
            raise
        is_outdated = self._applier.applied != self._kept
        self._applier.apply(self._kept)
        self._report()
        return is_outdated

    @property
    def _kept(self) -> list[Remedy]:
        return [step.remedy for step in self._steps]

    def _next_remedy(self) -> Remedy | None:
        repair = self._repair
        repair.proposed = []
        if not failures(repair.results):
            return None
        self._applier.apply(self._kept)
        for path in (self._project.manifest_path, self._project.lock_path):
            self._undo.require_unchanged(path)
        advice = self._setting.advisers.remedies(repair.box, failures(repair.results), self._setting.allowed)
        for failure, first in advice:
            for remedy in self._open_ways(first) if self._trial.is_worth_trying(first, failure) else ():
                if remedy.obstacle or self._may_apply(remedy):
                    return remedy
                repair.proposed.append(remedy)
        return None

    def _open_ways(self, first: Remedy) -> Iterator[Remedy]:
        """A remedy and its fallbacks, from the first that has not been tried."""
        guesses = [
            remedy for (_, remedy), may_fall_back in self._dropped.items() if remedy.is_guess and not may_fall_back
        ]
        remedy: Remedy | None = first
        while remedy and remedy not in (*self._kept, *self._brought, *guesses):
            may_fall_back = self._dropped.get((tuple(self._kept), remedy))
            if may_fall_back is None:
                yield remedy
            elif not may_fall_back:
                return
            remedy = remedy.fallback

    def _may_apply(self, remedy: Remedy) -> bool:
        """Nothing is installed into an environment of the user's."""
        barred = ["needs"] if self._is_isolated() else ["needs", "requires", "constraints"]
        if remedy.key in barred and not self._setting.change.options.environment.is_managed:
            return False
        return remedy.consent in (None, *self._setting.allowed)

    def _is_isolated(self) -> bool:
        return self._was_isolated or any(each.key == ISOLATION for each in self._kept)

    def _try_out(self, remedy: Remedy) -> None:
        repair = self._repair
        if remedy.obstacle:
            self._drop(Dropped(remedy, "not-installed", remedy.obstacle), may_fall_back=True)
            return
        log.info("Trying %s on %s", remedy, repair.box)
        if error := self._error_in_applying([*self._kept, remedy]):
            why = self._applier.in_brief(remedy, error)
            log.info("  That remedy could not be installed: %s", why)
            self._drop(Dropped(remedy, "not-installed", why), may_fall_back=not isinstance(error, UvError))
            return
        results = self._trial.run()
        if remedy in self._brought:
            repair.results = results
        elif (has_changed if remedy.chooses_a_release else may_have_helped)(repair.results, results):
            self._steps.append(_Step(remedy, repair.results))
            repair.results = results
        else:
            self._drop(Dropped(remedy, "no-help"))

    def _drop(self, dropped: Dropped, *, may_fall_back: bool = False) -> None:
        self._dropped[tuple(self._kept), dropped.remedy] = may_fall_back
        self._repair.dropped.append(dropped)

    def _go_back_to(self, place: int) -> Remedy:
        """Forgets the step at a place and all after it, and gives its remedy."""
        step = self._steps[place]
        del self._steps[place:]
        self._repair.results = step.before
        return step.remedy

    def _unproven_releases(self) -> list[int]:
        """The places of the releases since which the box has got no further."""
        releases = ((place, step) for place, step in enumerate(self._steps) if step.remedy.chooses_a_release)
        return [place for place, step in releases if not has_surely_helped(step.before, self._repair.results)]

    def _leave_a_dead_end(self) -> bool:
        """Takes out the last release that has led nowhere, if there is one."""
        places = self._unproven_releases()
        if places:
            stopped_at = one_line(Failure(failures(self._repair.results)[0]).error_line)
            release = self._go_back_to(places[-1])
            self._proposed_further_on += [] if release.is_guess else self._repair.proposed
            self._drop(Dropped(release, "not-enough", stopped_at))
        return bool(places)

    def _holds(self) -> list[int]:
        """The places of the remedies that change the releases of the whole project."""
        if self._is_isolated():
            return []
        return [place for place, each in enumerate(self._kept) if each.key == "constraints"]

    def _heed_objections(self) -> bool:
        """Takes out what holds the whole project, if another box's check fails with it."""
        places = self._holds()
        objection = places and self._setting.objections.to(self._kept, self._repair.box, self._applier)
        if objection:
            self._drop(Dropped(self._go_back_to(places[0]), "objected", objection), may_fall_back=True)
        return bool(objection)

    def _proven(self) -> list[Remedy]:
        """The remedies before the first that is still on trial."""
        return self._kept[: min([*self._unproven_releases(), *self._holds()], default=len(self._steps))]

    def _drop_what_is_not_needed(self) -> None:
        """A later remedy can make an earlier one needless, and a guess may only have changed the error."""
        repair = self._repair
        for step in reversed(list(self._steps)):
            remedy = step.remedy
            later = self._kept[self._steps.index(step) + 1 :]
            if any(each.supersedes(remedy) for each in later) and not remedy.also:
                self._steps.remove(step)
                continue
            is_outdone = any(_may_outdo(each, step) for each in self._steps[self._steps.index(step) + 1 :])
            is_a_guess = (remedy.is_guess and not remedy.chooses_a_release) or remedy.value.startswith("torch-load")
            is_unproven = is_a_guess and bool(failures(repair.results))
            others = [each for each in self._kept if each != remedy]
            if (is_outdone or is_unproven) and not self._error_in_applying(others):
                results = self._trial.run()
                has_helped = has_surely_helped if is_unproven and not later else may_have_helped
                if not has_helped(results, repair.results):
                    self._steps.remove(step)
                    repair.results = results
                    repair.dropped.append(Dropped(remedy, "no-help"))

    def _error_in_applying(self, remedies: Sequence[Remedy]) -> VendorboxError | None:
        try:
            for each in remedies:
                if each.key == "needs":
                    self._applier.bring_along(each)
                    self._brought.append(each)
            self._applier.apply([each for each in remedies if each.key != "needs"])
        except VendorboxError as error:
            if isinstance(error, ChangedMeanwhile) or self._undo.is_stuck:
                raise
            return error
        return None

    def _report(self) -> None:
        repair = self._repair
        repair.kept = [*self._brought, *self._kept]
        further_on = self._proposed_further_on if failures(repair.results) else []
        repair.proposed = list(dict.fromkeys([*repair.proposed, *further_on]))
        repair.dropped = list({each.remedy: each for each in repair.dropped if each.remedy not in repair.kept}.values())


def _may_outdo(later: _Step, step: _Step) -> bool:
    """Whether a later step may have made one needless. What a private package has asked for belongs with it."""
    if later.remedy.key == step.remedy.key == "cures":
        symptom = CURES[later.remedy.value].symptom
        return bool(symptom and symptom == CURES[step.remedy.value].symptom)
    is_a_companion = later.is_for_a_private_package or step.is_for_a_private_package
    return later.remedy.chooses_a_release and step.remedy.key in ("cures", "private") and not is_a_companion
