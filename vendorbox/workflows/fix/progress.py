"""Whether a remedy has brought a box's checks on."""

import re
from collections.abc import Sequence

from vendorbox.smoke.results import Result
from vendorbox.workflows.fix.failure import Failure, Frame, without_home


def failures(results: Sequence[Result]) -> list[Result]:
    """Those of the results that have failed."""
    return [each for each in results if each.status == "failed"]


def has_changed(before: Sequence[Result], after: Sequence[Result]) -> bool:
    """Whether a check that failed now stops at another step or error, or not at all."""
    return any(_steps(new) != _steps(old) or _error(new) != _error(old) for old, new in _once_failed(before, after))


def has_fallen_back(before: Sequence[Result], after: Sequence[Result]) -> bool:
    """Whether a check fails that did not, or fails at an earlier step."""
    return any(
        new.status == "failed" and (old.status != "failed" or _steps(new) < _steps(old))
        for old, new in zip(before, after, strict=True)
    )


def may_have_helped(before: Sequence[Result], after: Sequence[Result]) -> bool:
    """No check has fallen back, and one has got further or stops at another error."""
    return has_changed(before, after) and not has_fallen_back(before, after)


def has_surely_helped(before: Sequence[Result], after: Sequence[Result]) -> bool:
    """No check has fallen back, and one has got further in the box's own code."""
    is_further = any(
        new.status != "failed" or _steps(new) > _steps(old) or _is_later(_place(old), _place(new))
        for old, new in _once_failed(before, after)
    )
    return is_further and not has_fallen_back(before, after)


def _once_failed(before: Sequence[Result], after: Sequence[Result]) -> list[tuple[Result, Result]]:
    return [(old, new) for old, new in zip(before, after, strict=True) if old.status == "failed"]


def _steps(result: Result) -> int:
    return next((place for place, step in enumerate(result.steps) if step.status == "failed"), len(result.steps))


def _place(result: Result) -> list[Frame]:
    """The lines of the box's own code that the traceback passes through."""
    return [frame for frame in Failure(result).frames if not frame.is_installed]


def _is_later(old: Sequence[Frame], new: Sequence[Frame]) -> bool:
    """Where two tracebacks part, they are in the same function, unless they are in two files."""
    for before, after in zip(old, new, strict=False):
        if before != after:
            return after.file != before.file or after.line > before.line
    return bool(new) and len(old) != len(new)  # a crash has no frames


def _error(result: Result) -> tuple[str, list[Frame]]:
    """A library may wrap any error in the same words, so the errors behind it count too."""
    message = result.message.partition("\n")[0] if result.traceback else result.message
    behind = re.findall(r"(?m)^[\w.]+(?:Error|Exception)\b.*", result.traceback)
    words = without_home("\n".join([*behind, message]))
    return re.sub(r"0x[0-9a-f]+|/\S+", "", words), _place(result)
