"""Cuts a log of any length down to a few megabytes: its start, its end, and what lies around signs of failure.

Only plain searches run on the whole log, so its content hardly changes the time that this takes.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from typing import NamedTuple

PIECE = 32 * 1024  # characters
_FIRST_PIECES = 8
_LAST_PIECES = 24
# Each sign has room of its own, so that a metric called "error" on every line cannot crowd out one traceback.
_SIGNS = ("Traceback", "Error", "ERROR", "error", "fatal")
_FIRST_SIGHTINGS = 2
_LAST_SIGHTINGS = 3
_OVERLAP = max(map(len, _SIGNS))


class Passage(NamedTuple):
    """An unbroken stretch of a log, with the number of its first line."""

    line_number: int
    text: str


class _Piece(NamedTuple):
    position: int
    line_number: int
    text: str


def excerpt(texts: Iterable[str]) -> list[Passage]:
    """The passages of a log that are worth reading, in order. The log may come in pieces of any size."""
    first: list[_Piece] = []
    last: deque[_Piece] = deque(maxlen=_LAST_PIECES)
    early: dict[str, list[list[_Piece]]] = {sign: [] for sign in _SIGNS}
    late: dict[str, deque[list[_Piece]]] = {sign: deque(maxlen=_LAST_SIGHTINGS) for sign in _SIGNS}
    for piece in _pieces(texts):
        if len(first) < _FIRST_PIECES:
            first.append(piece)
        last.append(piece)
        if len(last) >= 3:
            before, middle, after = sighting = [last[-3], last[-2], last[-1]]
            searched = before.text[-_OVERLAP:] + middle.text + after.text[:_OVERLAP]
            for sign in _SIGNS:
                if sign in searched:
                    kept = early[sign] if len(early[sign]) < _FIRST_SIGHTINGS else late[sign]
                    kept.append(sighting)
    return _joined(sorted({*first, *last, *chain(*chain(*early.values(), *late.values()))}))


def _pieces(texts: Iterable[str]) -> Iterator[_Piece]:
    line_number = 1
    for position, text in enumerate(_of_equal_length(texts)):
        yield _Piece(position, line_number, text)
        line_number += text.count("\n")


def _of_equal_length(texts: Iterable[str]) -> Iterator[str]:
    """Cuts text into equal pieces, so that the answer depends neither on the encoding nor on how a pipe delivers."""
    rest = ""
    for text in texts:
        rest += text
        whole = len(rest) - len(rest) % PIECE
        yield from (rest[start : start + PIECE] for start in range(0, whole, PIECE))
        rest = rest[whole:]
    yield rest


def _joined(pieces: list[_Piece]) -> list[Passage]:
    runs = groupby(enumerate(pieces), key=lambda numbered: numbered[1].position - numbered[0])
    neighbours = ([piece for _, piece in run] for _, run in runs)
    return [Passage(run[0].line_number, "".join(piece.text for piece in run)) for run in neighbours]
