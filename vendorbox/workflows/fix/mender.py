"""Mends one box: run, diagnose, try one remedy, run again. Only what has helped stays in the manifest."""

import logging
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from vendorbox.engine.change import Change, changing
from vendorbox.engine.onboarding.package_trial import PackageTrial
from vendorbox.engine.status import status
from vendorbox.engine.sync import lock_and_sync
from vendorbox.errors import VendorboxError
from vendorbox.runtime import layout
from vendorbox.runtime.cures import CURES
from vendorbox.smoke.results import Result
from vendorbox.support.undo import ChangedMeanwhile
from vendorbox.workflows.fix.remedies import Adviser, Remedy, write_remedies

log = logging.getLogger(__name__)

_MOST_TRIALS = 40  # for one box


@dataclass(frozen=True)
class FoundCheck:
    """A check that was looked for."""

    lines: Sequence[str]  # of its table, in TOML
    is_written: bool  # or else it is only the best attempt


@dataclass
class Repair:
    """What became of one box."""

    box: str
    results: list[Result]
    kept: list[Remedy] = field(default_factory=list)
    # Remedies that need --allow, and packages for an environment of the user's.
    proposed: list[Remedy] = field(default_factory=list)
    in_vain: list[Remedy] = field(default_factory=list)
    checks: list[FoundCheck] = field(default_factory=list)

    def take_remedies_of(self, stage: "Repair") -> None:
        """Adds what one stage of the work has tried."""
        self.kept += stage.kept
        self.proposed += stage.proposed
        self.in_vain += stage.in_vain


class Trial(Protocol):
    """What a remedy is judged by."""

    def run(self) -> list[Result]:
        """The results with the project as it is now."""

    def is_worth_trying(self, remedy: Remedy, failure: Result) -> bool:
        """Whether to spend a run on a remedy."""


class Mender:
    """Tries remedies on one box. Each set of them is applied in a part of the change, which can fail by itself."""

    def __init__(self, change: Change, repair: Repair, trial: Trial, allowed: Collection[str]) -> None:
        self._project = change.project
        self._options = change.options
        self._undo = change.undo
        self._repair = repair
        self._trial = trial
        self._allowed = allowed
        self._manifest_before = change.project.read_manifest()  # with what has mended other boxes
        self._lock_before = change.undo.seen(change.project.lock_path)
        self._applied: list[Remedy] = []

    def mend(self) -> bool:
        """Leaves the project with the remedies that have helped. True if the last run was with others."""
        repair = self._repair
        try:
            for _ in range(_MOST_TRIALS):
                remedy = self._next_remedy()
                if remedy is None:
                    break
                log.info("Trying %s on %s", remedy, repair.box)
                results = self._try([*repair.kept, remedy])
                if results and _has_helped(repair.results, results):
                    repair.kept.append(remedy)
                    repair.results = results
                    repair.in_vain = [each for each in repair.in_vain if each.is_guess]
                else:
                    repair.in_vain.append(remedy)
            self._drop_what_is_not_needed()
        except KeyboardInterrupt:
            self._apply(repair.kept)
            self._undo.settle()  # what has helped so far stays
            raise
        is_outdated = self._applied != repair.kept
        self._apply(repair.kept)
        return is_outdated

    def _next_remedy(self) -> Remedy | None:
        repair = self._repair
        self._apply(repair.kept)
        for path in (self._project.manifest_path, self._project.lock_path):
            self._undo.require_unchanged(path)
        manifest = self._project.read_manifest()
        found = status(self._project, manifest, self._options.environment)
        assert found.environment is not None
        state = str(self._project.state_folder)
        private = layout.private_folder(
            state, layout.environment_name(state, str(found.environment.prefix)), repair.box
        )
        folder = next(box.path for box in found.boxes if box.name == repair.box)
        adviser = Adviser(manifest.boxes[repair.box], folder, Path(private), self._project.root)
        repair.proposed = []
        for remedy in self._worth_trying(adviser):
            if remedy not in (*repair.kept, *repair.in_vain, *repair.proposed):
                is_isolated = manifest.boxes[repair.box].isolation is not None
                is_barred = remedy.key == "requires" and not self._options.environment.is_managed and not is_isolated
                if not is_barred and remedy.consent in (None, *self._allowed):
                    return remedy
                repair.proposed.append(remedy)
        return None

    def _worth_trying(self, adviser: Adviser) -> Iterator[Remedy]:
        for failure in failures(self._repair.results):
            yield from (each for each in adviser.remedies(failure) if self._trial.is_worth_trying(each, failure))

    def _drop_what_is_not_needed(self) -> None:
        """A later remedy can make an earlier one needless, and a guess may only have changed the error."""
        repair = self._repair
        for remedy in reversed(list(repair.kept)):
            later = repair.kept[repair.kept.index(remedy) + 1 :]
            is_superseded = any(each.key == "private" or _are_rivals(each, remedy) for each in later)
            is_unproven = (remedy.is_guess or remedy.value.startswith("torch-load")) and bool(failures(repair.results))
            if is_superseded or is_unproven:
                others = [each for each in repair.kept if each != remedy]
                results = self._try(others)
                if results and not _has_helped(results, repair.results, surely=is_unproven and not later):
                    repair.kept = others
                    repair.results = results
                    repair.in_vain.append(remedy)

    def _try(self, remedies: list[Remedy]) -> list[Result] | None:
        try:
            self._apply(remedies)
        except VendorboxError as error:
            if isinstance(error, ChangedMeanwhile) or self._undo.is_stuck:
                raise
            log.info("  That cannot be done: %s", error.message)
            return None
        return self._trial.run()

    def _apply(self, remedies: list[Remedy]) -> None:
        """Locks and syncs with exactly these remedies.

        It starts from the manifest and the lock as they were, so that a remedy that is dropped leaves no trace.
        """
        if remedies == self._applied:
            return
        box = self._manifest_before.boxes[self._repair.box]
        trial = PackageTrial(may_build=any(each.key in ("requires", "private") for each in remedies))

        def attempt() -> None:
            part.manifest = self._manifest_before
            with part.editing_manifest() as text:
                trial.write_build_constraints(text, box.name)
                write_remedies(text, box, remedies)
            lock_and_sync(part)

        with changing(self._project, self._options) as part:
            part.undo.require_unchanged(self._project.manifest_path)
            part.undo.write(self._project.lock_path, self._lock_before)
            trial.until_it_works(attempt)
        self._applied = list(remedies)


def failures(results: Sequence[Result]) -> list[Result]:
    """Those of the results that have failed."""
    return [each for each in results if each.status == "failed"]


def _are_rivals(first: Remedy, second: Remedy) -> bool:
    return first.key == second.key == "cures" and CURES[first.value].symptom == CURES[second.value].symptom != ""


def _has_helped(before: Sequence[Result], after: Sequence[Result], surely: bool = False) -> bool:
    """No check has fallen back, and one has got further; or, unless `surely`, one now stops at another error."""
    pairs = list(zip(before, after, strict=True))
    if any(_progress(new) < _progress(old) for old, new in pairs):
        return False
    return any(
        _progress(new) > _progress(old) or (_place(new) != _place(old) if surely else _error(new) != _error(old))
        for old, new in pairs
        if old.status == "failed"
    )


def _progress(result: Result) -> int:
    return next((place for place, step in enumerate(result.steps) if step.status == "failed"), len(result.steps))


def _place(result: Result) -> list[str]:
    """The lines of the box's own code that the traceback passes through."""
    frames = re.findall(r'File "(.*)", line (\d+)', result.traceback or result.output)
    return [
        f"{file}:{line}"
        for file, line in frames
        if not re.search(r"-packages[/\\]|[/\\]private[/\\]|[/\\]lib[/\\]python", file)
    ]


def _error(result: Result) -> tuple[object, ...]:
    return re.sub(
        r"0x[0-9a-f]+|/\S+", "", result.message.partition("\n")[0] if result.traceback else result.message
    ), _place(result)
