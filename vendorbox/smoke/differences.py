"""Whether a check gives other outputs when a box computes in another way. Two runs as it is show what is steady."""

import re
from collections.abc import Mapping
from typing import Any

from vendorbox.runtime.checks.outputs.fingerprint import change_between
from vendorbox.smoke.verdict import Outcome
from vendorbox.support.text import one_line

_ROUNDING = 1e-5  # all runs are on one machine, with the same seeds
_NUMBER = re.compile(r"-?\d+\.\d+(?:e[-+]?\d+)?|(?<![\w.:])-?\d+(?![\w.:])")
_TIME = re.compile(
    r"(?i)\b(?:\w*time\w*|eta|elapsed|took)\W*[\d:.]+|[\d.]+ ?(?:m?s|sec\w*|\w*/s|s/\w+)\b|\d+:\d[\d:.,]*"
)


def first_difference(kind: str, first: Outcome, second: Outcome, other: Outcome) -> tuple[bool, str | None]:
    """Whether the outputs can tell, and how the other way's first differs, if it does."""
    if first.result.status != "passed" or second.result.status != "passed":
        return False, None
    if other.result.status != "passed":
        return True, f"the other way the check fails with {one_line(other.result.message, 100)}"
    one, two, theirs = (_printed(each) if kind == "command" else _returned(each) for each in (first, second, other))
    steady = [name for name in one if not _change(one[name], two.get(name))]
    changes = (f"{name} {change} the other way" for name in steady if (change := _change(one[name], theirs.get(name))))
    return bool(steady), next(changes, None)


def _returned(outcome: Outcome) -> Mapping[str, Any]:
    outputs = outcome.fingerprint["outputs"] if outcome.fingerprint else {}
    return {f"`{name}`": summary for name, summary in outputs.items()}


def _printed(outcome: Outcome) -> Mapping[str, Any]:
    """The numbers that a command has printed, but for times and rates. Warnings differ with the cures themselves."""
    lines = (line for line in outcome.result.output.splitlines() if "Warning" not in line and line[:2] != "  ")
    numbers = (number for line in lines for number in _NUMBER.findall(_TIME.sub("", line)))
    return {f"number {place} of what it prints": number for place, number in enumerate(numbers, start=1)}


def _change(one: Any, other: Any) -> str | None:
    if isinstance(one, str):
        return None if one == other else f"is {other or 'gone'} in place of {one}"
    return change_between(other, one, _ROUNDING) and "differs"
