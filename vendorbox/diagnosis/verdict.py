"""Picks the clue that ended the run: the first that the run did not get over, and that no later failure displaces."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable

from vendorbox.diagnosis.causes import CAUSES
from vendorbox.diagnosis.clues import Clue
from vendorbox.diagnosis.lines import LineKind, LogLine
from vendorbox.diagnosis.rules import Rule, compiled

_RAISED = (LineKind.EXCEPTION, LineKind.MESSAGE)
_FATAL = (*_RAISED, LineKind.COMPILER_ERROR, LineKind.TOOL_ERROR)
_PROSE = (LineKind.REMARK, LineKind.WARNING, LineKind.MESSAGE, LineKind.PROGRESS)
# Code tries such imports, and has a second plan for when they fail.
_ABSENCES = ("missing-package", "extension-not-built", "removed-python-api", "torch-too-old-for-source")
_FEW = 3  # lines
_LONGEST_FAREWELL = 20

# Exceptions that only pass on another's failure: a child's, a compiler's, a kernel's, another rank's.
_AFTERMATH = re.compile(
    r"""
      ChildFailedError | Process(?:Raised|Exited)Exception | SignalException | CalledProcessError | RayTaskError
    | Error\ (?:compiling\ objects|building\ extension) | (?:Compile|Link|Exec|Installation|Subprocess\w*|CondaEnv)E
    | Caught\ \w+\ in | DataLoader\ worker | Pin\ memory\ thread | BrokenProcessPool | BackendCompilerFailed
    | BrokenPipe | EOFError | Connection | Empty | KeyboardInterrupt | (?i:nccl|gloo|timed?\ ?out) | Dist\w+Error
    | Rendezvous | CUDA\ error | cuda\ runtime\ error | device-side\ assert | (?:CUDNN|CUBLAS)_STATUS
    """,
    re.VERBOSE,
)
_HANDLED = re.compile(
    r"""
      retrying | will\ retry | trying\ (?:again|with|a\ ) | (?:falls|falling|will\ fall)\ back
    | fallback | skipp(?:ing|ed)
    | continuing | proceeding | recover(?:ing|ed) | restarting | optional | disabl(?:ed|ing) | non-?fatal | ignoring
    | (?:reduc|halv|lower|decreas)(?:ing|ed)\ .{0,20}batch | (?:using|use|used)\ .{0,60}instead | will\ (?:use|not\ be)
    | batch\ size\ \d+\ failed | (?:safely|can)\ (?:be\ )?ignore | switching\ to | running\ (?:without|on\ cpu)
    | using\ (?:the\ )?(?:cpu|slow|pure|native|default|eager|standard|vanilla|(?:py)?torch) | custom\ kernel
    """,
    re.VERBOSE | re.IGNORECASE,
)
_TROUBLE = re.compile(r"error|exception|fail|unable|(?:un|not )available|could not|cannot|warn", re.IGNORECASE)
_SUCCEEDED = re.compile(
    r"^Successfully installed |^Installed \d+ packages? in |^Finished processing dependencies|^Setting up .*\.\.\. Done"
    r"|finished with exit code 0$|^=* ?\d+ passed(?!.*(?:failed|error))|^Running on local URL"
)
_FINISHED = re.compile(r"\b(?:done|finished|completed?|saved|wrote|best|final)\b", re.IGNORECASE)
_DIED = re.compile(r"exit(?:ed with)?(?: exit)? ?(?:code|status):? -?[1-9]|FAILED|Aborted|Killed|CANCELLED")


def decisive_clue(lines: list[LogLine], clues: dict[int, Clue]) -> Clue | None:
    """The clue that ended the run, if any did."""
    course = _Course(lines, clues)
    return next((clues[index] for index in sorted(clues) if course.was_ended_by(index)), None)


def is_aftermath(error: str) -> bool:
    """Whether an error may only pass on another's failure, such as another rank's."""
    return bool(_AFTERMATH.search(error))


class _Marks:
    """Indexes of lines, in order."""

    def __init__(self, indexes: Iterable[int]) -> None:
        self._indexes = list(indexes)

    def after(self, index: int, *, nth: int = 1) -> int | None:
        position = bisect_right(self._indexes, index) + nth - 1
        return self._indexes[position] if position < len(self._indexes) else None

    def before(self, index: int) -> int | None:
        position = bisect_right(self._indexes, index - 1)
        return self._indexes[position - 1] if position else None

    def between(self, start: int, end: int) -> bool:
        found = self.after(start)
        return found is not None and found < end


class _Course:
    """What happened after each line of a log."""

    def __init__(self, lines: list[LogLine], clues: dict[int, Clue]) -> None:
        self._lines = lines
        self._clues = clues
        self._failures = self._mark(
            lambda index, line: (
                line.kind in (LineKind.EXCEPTION, LineKind.COMPILER_ERROR) or (line.kind in _FATAL and index in clues)
            )
        )
        self._own_failures = self._mark(
            lambda index, line: (
                (line.kind in _FATAL and index in clues)
                or (line.kind in (LineKind.EXCEPTION, LineKind.COMPILER_ERROR) and not is_aftermath(line.body))
            )
        )
        self._progress = self._mark(lambda index, line: line.kind is LineKind.PROGRESS and index not in clues)
        self._successes = self._mark(lambda _, line: bool(_SUCCEEDED.search(line.body)))
        self._tracebacks = self._mark(lambda _, line: line.kind is LineKind.TRACEBACK)
        self._links = self._mark(lambda _, line: line.kind in (LineKind.CAUSED, LineKind.WHILE_HANDLING))
        self._errors = self._mark(lambda _, line: line.kind in _FATAL or bool(_DIED.search(line.body)))
        self._recoveries: dict[str, _Marks] = {}
        ending = [line.body for line in lines[-_FEW:]]
        self._ends_well = any(map(_FINISHED.search, ending)) and not any(map(_DIED.search, ending))

    def was_ended_by(self, index: int) -> bool:
        rule = self._clues[index].rule
        kind = self._lines[index].kind
        if rule.cause is None:
            return False
        if rule.until and self._recovery(rule.until).after(index) is not None:
            return False
        if not rule.until and self._successes.after(index) is not None:
            return False
        if kind not in _RAISED and self._explains_next_failure(rule, index):
            return True
        if kind in _FATAL:
            return not self._ran_on(index) and not self._is_displaced(index)
        return self._is_last_word(rule, index)

    def _mark(self, test: Callable[[int, LogLine], bool]) -> _Marks:
        return _Marks(index for index, line in enumerate(self._lines) if test(index, line))

    def _recovery(self, pattern: str) -> _Marks:
        if pattern not in self._recoveries:
            search = compiled(pattern).search
            self._recoveries[pattern] = self._mark(lambda i, line: i not in self._clues and bool(search(line.body)))
        return self._recoveries[pattern]

    def _cause_at(self, index: int) -> str | None:
        return self._clues[index].rule.cause if index in self._clues else None

    def _explains_next_failure(self, rule: Rule, index: int) -> bool:
        failure = self._failures.after(index)
        if not rule.explains or failure is None:
            return False
        if self._cause_at(failure) and self._lines[index].kind not in _FATAL:
            return False  # it needs no explaining, and is the better line to show
        return bool(compiled(rule.explains).search(self._lines[failure].body))

    def _is_last_word(self, rule: Rule, index: int) -> bool:
        """Whether a line that only remarks or warns is what the run ended on."""
        if not rule.until and self._progress.after(index) is not None:
            return False
        if self._was_handled(index):
            return False
        if rule.grave:
            return self._failures.after(index) is None
        if self._lines[index].kind is LineKind.WARNING or self._ends_well:
            return False
        if self._is_import_failure(index):
            return self._failures.after(index) is None and len(self._lines) - index <= _FEW
        ends_there = self._errors.after(index) is not None or len(self._lines) - index <= _LONGEST_FAREWELL
        return ends_there and self._own_failures.after(index) is None

    def _ran_on(self, index: int) -> bool:
        progress = self._progress.after(index)
        if self._was_handled(index):
            return progress is not None or self._own_failures.after(index) is not None or self._ends_well
        if progress is None:
            return False
        if self._lines[index].kind not in _RAISED:
            return True
        # Progress alone proves little after a traceback: buffered output and other ranks come late.
        if self._failures.after(progress) is None:
            return self._ends_well
        more_progress = self._progress.after(index, nth=2)
        return more_progress is not None and self._own_failures.after(more_progress) is not None

    def _was_handled(self, index: int) -> bool:
        """Whether the program said what it would do about an error, just after it or in announcing it."""
        kind = self._lines[index].kind
        if kind is LineKind.COMPILER_ERROR:
            return False
        said = self._lines[index + 1 : index + 1 + _FEW] if kind in _FATAL else self._lines[index : index + 2]
        heading = self._tracebacks.before(index)
        start = heading if kind in _RAISED and heading and not self._failures.between(heading, index) else index
        if start and _TROUBLE.search(self._lines[start - 1].body):
            said.append(self._lines[start - 1])
        return any(line.kind in _PROSE and _HANDLED.search(line.text) for line in said)

    def _is_import_failure(self, index: int) -> bool:
        cause = self._cause_at(index)
        return cause is not None and (CAUSES[cause].stage == "import" or "ImportError" in self._lines[index].body)

    def _is_displaced(self, index: int) -> bool:
        """Whether a later failure takes this one's place. Only a failed import, which is often survived, gives way."""
        later = self._own_failures.after(index)
        cause = self._cause_at(index)
        if later is None or self._cause_at(later) == cause:
            return False
        if self._cause_at(later) == "extension-not-built" and cause not in _ABSENCES:
            return False  # that is how a module which did not load looks afterwards
        if (link := self._links.after(index)) is not None and link < later:
            was_tried = cause in _ABSENCES and self._lines[link].kind is LineKind.WHILE_HANDLING
            return was_tried and self._second_plan_failed(later)
        return self._is_import_failure(index) and self._tracebacks.between(index, later)

    def _second_plan_failed(self, failure: int) -> bool:
        """Whether a handler failed for a cause of its own, and did not just reword the first error."""
        rewords = self._cause_at(failure) == "missing-package" and "No module named" not in self._lines[failure].body
        return self._cause_at(failure) is not None and not rewords
