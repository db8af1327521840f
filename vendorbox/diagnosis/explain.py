"""The steps from bytes to a finding."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import BinaryIO

import webencodings

from vendorbox.diagnosis.advice import advice_for
from vendorbox.diagnosis.clues import find_clues
from vendorbox.diagnosis.excerpt import PIECE, Passage, excerpt
from vendorbox.diagnosis.lines import read_lines
from vendorbox.diagnosis.verdict import decisive_clue
from vendorbox.runtime.redaction import Redactor

_WIDEST_SHOWN = 400


@dataclass(frozen=True)
class Finding:
    """The cause of a log's failure, with its fix and the line that shows it."""

    cause: str
    meaning: str
    fix: str
    line: str
    line_number: int  # as `grep -n` counts


def explain_text(text: str) -> Finding | None:
    """Finds what ended the run that wrote this log. None if no known cause did."""
    return _explain([text])


def explain_stream(binary_file: BinaryIO) -> Finding | None:
    """Like `explain_text`, for a log of any size. It reads to the end in bounded memory, and never seeks."""
    chunks = iter(lambda: binary_file.read(PIECE), b"")
    texts, _ = webencodings.iter_decode(chunks, "utf-8", errors="replace")
    return _explain(texts)


def _explain(texts: Iterable[str]) -> Finding | None:
    lines = read_lines(_without_secrets(excerpt(texts)))
    clue = decisive_clue(lines, find_clues(lines))
    if clue is None or clue.rule.cause is None:
        return None
    meaning, fix = advice_for(clue.rule.cause, clue, lines)
    return Finding(clue.rule.cause, meaning, fix, _around(clue.line.text, clue.column), clue.line.number)


def _without_secrets(passages: list[Passage]) -> list[Passage]:
    """Hides secrets. This comes first of all, since a line is cut to size later."""
    redactor = Redactor()
    last = len(passages) - 1
    return [
        each._replace(text=redactor.excerpt(each.text, cut_start=place > 0, cut_end=place < last))
        for place, each in enumerate(passages)
    ]


def _around(text: str, column: int) -> str:
    start = max(0, min(column - _WIDEST_SHOWN // 2, len(text) - _WIDEST_SHOWN))
    end = start + _WIDEST_SHOWN
    return ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")
