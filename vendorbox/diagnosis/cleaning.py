"""Takes off what terminals, launchers and loggers put on a program's lines."""

import re
from collections.abc import Iterator

from vendorbox.diagnosis.excerpt import Passage

_WIDEST = 2000  # longer lines are cut at a space, which bounds the work of every pattern
_TERMINAL_CODES = re.compile(
    r"""
      (?: \x1b | \\(?:x1b|u001b|033) | \^\[ | \ufffd | \u241b ) \[ [0-9;?]{0,40} [A-Za-z]  # also escaped or mangled
    | \x1b \] [^\x07\x1b\n]{0,2000} (?: \x07 | \x1b\\ )                                   # links and titles
    | \x1b \( B
    | \[ [0-9]{1,2} (?: ;[0-9]{1,3} ){0,6} m                                              # pasted without the escape
    """,
    re.VERBOSE,
)
_LETTERS = re.compile(r"[^\W\d_]")
_PREFIX = (
    r"\[(?![^\]]{0,80}?(?i:loss|nan)|Errno|WinError)[^\]]{0,80}\](?:<std\w+>)?:?",  # [rank0]: and loggers' fields
    r"(?:(?:\d{4}[-/])?\d\d[-/]\d\d(?:/\d{4})?|[A-Z][a-z]{2} \d\d?)(?=[ T]\d\d:)",  # a date
    r"T?\d\d:\d\d:\d\d[.,\d]*(?:Z|[+-]\d\d:?\d\d)?:?",  # a time
    r"[IWEF]\d{4} [\d:.]+ \d+ \S+\]",  # glog
    r"[\w.-]{0,30}\d:(?= )",  # srun --label, pdsh
    r"#\d+ \d+\.\d+|\d+\.\d+s?(?= [A-Z])|[\w.-]{1,40}[-_]\d+ \|",  # docker
    r"\([^()]{0,60}pid=\d+[^()]{0,40}\)",  # Ray
    r"\d+>|(?:python|pip|uv|git|conda)[\w.]{0,9} :",  # MSBuild, PowerShell
    r"(?:DEBUG|INFO|ERROR|CRITICAL|STDERR|STDOUT)(?::[\w.]+:|(?= ))",
    r"[│┃|├╰─▶\u00d7>]+|[-E](?= )",  # what pip, uv, rich and pytest draw
)
_PREFIXES = re.compile(f"(?:(?:{'|'.join(_PREFIX)}) ?){{0,12}}")
_QUOTES = str.maketrans('"`\u2018\u2019\u201c\u201d\\\uff1a', "''''''/:")


def clean_lines(passage: Passage) -> Iterator[tuple[int, str]]:
    """A passage's lines with their numbers, less terminal codes and lines without letters.

    Each state of a progress bar is a line too, under the number of the line that it is on.
    """
    for number, line in enumerate(_TERMINAL_CODES.sub("", passage.text).split("\n"), passage.line_number):
        for state in line.split("\r"):
            if _LETTERS.search(state):
                yield from ((number, part) for part in _cut(" ".join(state.split()).rstrip(" │┃")))


def body_of(text: str) -> str:
    """The end of the line that rules see: no prefix, `'` for every quotation mark, and `/` for a backslash."""
    prefixes = _PREFIXES.match(text)
    return text[prefixes.end() if prefixes else 0 :].translate(_QUOTES)


def _cut(text: str) -> Iterator[str]:
    start = 0
    while len(text) - start > _WIDEST:
        space = text.rfind(" ", start + _WIDEST // 2, start + _WIDEST)
        end = space if space >= 0 else start + _WIDEST
        yield text[start:end]
        start = end + 1 if space >= 0 else end
    yield text[start:]
