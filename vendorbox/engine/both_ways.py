"""Runs a check with the old and with today's behaviour, where it is open which of the two a box should have.

That is so where the evidence conflicts, and where the manifest differs from the evidence without the user's say.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from vendorbox.engine.inferred_cures import BoxHistory, entries_for, undecided_changes
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.runtime.cures.by_torch_release import comes_after
from vendorbox.runtime.cures.places import is_covered
from vendorbox.smoke.differences import first_difference
from vendorbox.smoke.jobs import Job
from vendorbox.smoke.results import StepResult
from vendorbox.smoke.verdict import Outcome
from vendorbox.support.text import first_few
from vendorbox.survey.silent_changes import SilentUse

STEP = "both-ways"


@dataclass(frozen=True)
class OpenChoice:
    """One cure, and the lines of a check's code that might need the opposite of what they get."""

    lines: Sequence[SilentUse]
    is_on: bool
    to_spare: Sequence[str]  # the entries of `uncured` that go with the other way
    is_all: bool  # every line of the box that the cure bears on is open

    @property
    def cure(self) -> str:
        """The cure's id."""
        return self.lines[0].change.id

    @property
    def is_worth_a_warning(self) -> bool:
        """Nearly every repo has a `zero_grad` and a division, and they seldom matter."""
        return self.cure != "zero-grad" and any(each.is_likely for each in self.lines)

    def other_way(self, job: Job) -> Job:
        """The job, with the opposite for these lines."""
        return replace(job, inferring=() if self.is_on else (self.cure,), sparing=tuple(self.to_spare))

    def hint(self, box: str) -> str:
        """How to choose."""
        entries = ", ".join(f'"{each}"' for each in self.to_spare)
        spare = f", and {entries} to `uncured`" if entries and not self.is_on else ""
        todays = entries if self.is_on and not self.is_all else f'"{self.cure}"'
        return (
            f'Choose in boxes.{box}. For the old result, add "{self.cure}" to `cures`{spare}. '
            f"For today's, add {todays} to `uncured`."
        )


class BothWays:
    """The further runs that one passed check calls for, and the verdict on them."""

    def __init__(self, job: Job, outcome: Outcome, box: BoxSpec, history: BoxHistory) -> None:
        self._job = job
        self._outcome = outcome
        self._choices = list(_open_choices(box, history, outcome.reached, str(outcome.result.torch)))
        as_it_is = replace(job, probing=True, fingerprint=None, trace=None)
        others = [each.other_way(as_it_is) for each in self._choices]
        self.jobs = [as_it_is, as_it_is, *others] if others else []

    def judge(self, outcomes: Sequence[Outcome]) -> Outcome:
        """The check's outcome, failed if an open choice changes its outputs. `outcomes` are those of `jobs`."""
        if not self.jobs:
            return self._outcome
        first, second, *others = outcomes
        result = self._outcome.result
        step = StepResult(STEP, "passed")
        messages, hints, warnings = [], [], []
        for choice, other in zip(self._choices, others, strict=True):
            is_known, difference = first_difference(self._job.check.kind, first, second, other)
            where = f"{first_few([str(each) for each in choice.lines])}: {choice.lines[0].message}"
            if difference:
                messages.append(f"{where}, and {difference} ({choice.lines[0].evidence})")
                hints.append(choice.hint(self._job.box))
            elif not is_known:
                step = StepResult(STEP, "skipped", "the check has no steady output")
                if choice.is_worth_a_warning:
                    warnings.append(f"{where}; no steady output of the check shows whether `{choice.cure}` matters")
        if messages:
            step = StepResult(STEP, "failed", "\n".join(messages), "silent-change")
            result = replace(result, status="failed", cause=step.cause, message=step.message, hint="\n".join(hints))
        result = replace(result, steps=(*result.steps, step), warnings=(*result.warnings, *warnings))
        return Outcome(result) if messages else self._outcome._replace(result=result)


def _open_choices(box: BoxSpec, history: BoxHistory, reached: Sequence[str], torch: str) -> Iterator[OpenChoice]:
    for change in undecided_changes(box):
        is_on = change.id in box.inferred_cures
        lines = [] if comes_after(change.id, torch) else _open(history.uses(change, reached, is_on=is_on), box)
        if lines:
            uses = history.uses(change, is_on=is_on)  # the choice is for the whole box
            spared = _open(uses, box) if is_on else [each for each in uses if not each.is_old]
            yield OpenChoice(lines, is_on, list(entries_for(spared, uses)), len(spared) == len(uses))


def _open(uses: Sequence[SilentUse], box: BoxSpec) -> list[SilentUse]:
    """The lines with some evidence against what they get, and of which the user has said nothing."""
    doubted = (each for each in uses if (each.is_new if each.change.id in box.inferred_cures else each.is_old))
    return [each for each in doubted if not is_covered(each.place, box.uncured)]
