"""Tells what each line of a log is. The same words weigh differently in an exception, a warning and echoed code."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto

from vendorbox.diagnosis.cleaning import body_of, clean_lines
from vendorbox.diagnosis.excerpt import Passage


class LineKind(Enum):
    """The part that a line plays in a log."""

    TRACEBACK = auto()  # its heading
    FRAME = auto()
    SOURCE = auto()  # code that a traceback or a compiler quotes
    CAUSED = auto()  # the sentence that `raise ... from` puts between two tracebacks
    WHILE_HANDLING = auto()  # the one for an exception raised in an `except` block
    EXCEPTION = auto()
    MESSAGE = auto()  # a further line of an exception's message
    COMPILER_ERROR = auto()
    TOOL_ERROR = auto()  # of an installer, a shell, git, CMake or a GPU kernel
    WARNING = auto()
    PROGRESS = auto()  # of training or evaluation
    REMARK = auto()  # anything else


@dataclass(frozen=True, slots=True)
class LogLine:
    """One cleaned line of a log. Its `body` is the part of its `text` that rules see."""

    number: int
    text: str
    body: str
    kind: LineKind


_LONGEST_MESSAGE = 12  # lines
_LONGEST_NOTICE = 5  # a warning or a tool's error, which goes on below only if its first line ends in a colon

_FRAME = re.compile(
    r"""
      File \s '[^']{1,500}', \s line \s \d
    | ^ File \s \S.{0,500} :\d+ \)? (?: ,\ in\ | $ ) | ^ (?: Cell | Input ) \s In \s? \[   # IPython 8
    | ^ (?: <ipython-input\S+ | \S.{0,500}? \.pyx? (?: :\d+ )? ) \s in \s [\w<]        # older IPython, Colab, rich
    """,
    re.VERBOSE,
)
_EXCEPTION_NAME = (
    r"(?:[A-Za-z_][\w.]{0,120})?(?:Error|Exception|NotFound|NotAvailable|NotInstalled|Interrupt|Failed|Empty)"
)
# Python's; one that C++ did not catch; one in a saved notebook.
_EXCEPTION = re.compile(rf"{_EXCEPTION_NAME}(?: ?:|$)|what\(\):|'evalue': ")
_EXCEPTION_AFTER_NOISE = re.compile(r"[a-z](?:Error|Exception):")
_STATEMENT = re.compile(
    r"(?:raise|assert|except|return) |(?:print|warn|warnings\.warn|logg\w+\.\w+)\(|\d+ [|│]|❱|\(file:/"
)
_CODE_IN_TRACEBACK = re.compile(r"-*>? ?\d+ |f?'")
# With the word for "error" in the languages that gcc most often speaks.
_COMPILER_ERROR = re.compile(
    r"""
    (?: :\d+ | \(\d+ (?:,\d+)? \) | \.obj | ^nvcc | ^cc1\w* | ^\S{0,80}(?:cc|\+\+) ) \s? :? \s
    (?: fatal \s | catastrophic \s | schwerwiegender \s | фатальная \s | 致命的?)?
    (?: error | fatal | erreur | errore | Fehler | ошибка | 错误 | エラー | 오류 )
    | ^ (?: fatal \s )? error \s? (?: C\d{4} | LNK\d{4} | : \s \#error | : \s '\S+' \s (?:was|is|has|does) )
    | ^ fatal \s error: | ^ error: \s (?: identifier | namespace | cannot \s convert | no \s suitable )
    """,
    re.VERBOSE,
)
_TOOL_ERROR = re.compile(
    r"""
      ^ (?: ERROR | error | fatal | FATAL | cause ) : | ^ CMake \s Error | ^ ninja: \s error | ^ make\S* \s \*\*\*
    | Assertion \s ' .{0,300} failed | : \s (?: [Cc]ommand \s )? not \s found $ | ^ unable \s to \s execute
    """,
    re.VERBOSE,
)
_WARNING = re.compile(
    r"""
    Warning: | \b WARN (?:ING)? \b | \b [Ww]arning \s? (?: [:\]!,] | \# | C\d | at \s ) | \b note: \s | 警告
    | ^ W\d{4} \s | \[W [\d\s:] | : \s [WI] \s (?: tensorflow | external ) /
    """,
    re.VERBOSE,
)
_UNRAISED = re.compile(r"Exception ignored |Error in atexit|--- Logging error ---|Error processing line \d+ of")
_PROGRESS = re.compile(
    r"""
      \b (?: epoch | ep | iter | iteration | it | step | batch | update ) [\s:=\[(\#]{0,3} \d
    | (?: loss \w{0,20} | \b acc \w{0,5} | \b map | \b psnr ) ['\s:=]{1,4} \d
    | \| \s [1-9]\d* / \d+ \s \[ .{0,40} (?: it/s | s/it )
    """,
    re.VERBOSE | re.IGNORECASE,
)


def read_lines(passages: Iterable[Passage]) -> list[LogLine]:
    """Cleans the lines of these passages, and tells the kind of each."""
    lines = []
    for passage in passages:
        reader = _LineClassifier()
        for number, text in clean_lines(passage):
            body = body_of(text)
            lines.append(LogLine(number, text, body, reader.read(text, body)))
    return lines


class _LineClassifier:
    def __init__(self) -> None:
        self._previous = LineKind.REMARK
        self._in_traceback = False
        self._unraised = False  # Python only prints this traceback's exception, and goes on
        self._continuation = LineKind.REMARK
        self._lines_to_continue = 0

    def read(self, text: str, body: str) -> LineKind:
        kind = self._own_kind(text, body)
        if kind is LineKind.REMARK and self._lines_to_continue:
            self._lines_to_continue -= 1
            kind = self._continuation
        elif kind is LineKind.EXCEPTION:
            kind = LineKind.WARNING if self._unraised else kind
            self._in_traceback = self._unraised = False
            self._continue_as(LineKind.MESSAGE if kind is LineKind.EXCEPTION else kind, _LONGEST_MESSAGE)
        elif kind is LineKind.WARNING:
            self._in_traceback = False
            self._continue_as(kind, _LONGEST_NOTICE if body.endswith(":") else 0)
        elif kind is LineKind.TOOL_ERROR:
            self._continue_as(kind, _LONGEST_NOTICE if body.endswith(":") else 0)
        else:
            self._in_traceback |= kind in (LineKind.TRACEBACK, LineKind.FRAME)
            self._continue_as(LineKind.REMARK, 0)
        if _UNRAISED.search(body):
            self._unraised = True
            kind = LineKind.WARNING
        elif kind in (LineKind.PROGRESS, LineKind.REMARK) and not self._in_traceback:
            self._unraised = False
        self._previous = kind
        return kind

    def _continue_as(self, kind: LineKind, lines: int) -> None:
        self._continuation = kind
        self._lines_to_continue = lines

    def _own_kind(self, text: str, body: str) -> LineKind:
        if _STATEMENT.match(body):
            return LineKind.SOURCE
        if "exception was the direct cause" in body:
            return LineKind.CAUSED
        if "During handling of the above exception" in body:
            return LineKind.WHILE_HANDLING
        if "Traceback (most recent call last)" in body and "Error: " not in body.partition("recent call last")[2]:
            return LineKind.TRACEBACK
        prefix = text[: len(text) - len(body)]
        if _EXCEPTION.match(body):
            return LineKind.WARNING if _WARNING.search(prefix) else LineKind.EXCEPTION
        if self._in_traceback and _CODE_IN_TRACEBACK.match(body) and not _PROGRESS.search(text):
            return LineKind.SOURCE
        warning = _WARNING.search(text)
        error = _COMPILER_ERROR.search(body)
        if error and not (warning and warning.start() < len(prefix) + error.end()):
            return LineKind.COMPILER_ERROR
        if self._in_traceback and not warning and _EXCEPTION_AFTER_NOISE.search(body):
            return LineKind.EXCEPTION  # behind an unknown prefix, or another process's output
        if _FRAME.search(body):
            return LineKind.FRAME
        if warning:
            return LineKind.WARNING
        if _TOOL_ERROR.search(body):
            return LineKind.TOOL_ERROR
        if self._previous is LineKind.FRAME and not re.match(r"[\w.]+: ", body):
            return LineKind.SOURCE
        return LineKind.PROGRESS if _PROGRESS.search(text) else LineKind.REMARK
