import io
import tracemalloc

import pytest

from vendorbox.diagnosis import explain_stream, explain_text
from vendorbox.diagnosis.excerpt import PIECE, excerpt

CRASH = 'Traceback (most recent call last):\n  File "fit.py", line 3, in step\nIndexError: Target 7 is out of bounds.\n'
STEP = f"step 17 top1 error 0.25 {'.' * 200}\n"


class Repeating(io.RawIOBase):
    """A log that is never whole in memory."""

    def __init__(self, filler, megabytes, ending):
        block = (filler * (PIECE // len(filler))).encode()
        self._blocks = iter([*[block] * (megabytes * 2**20 // PIECE), ending.encode()])

    def read(self, size):
        return next(self._blocks, b"")


def test_memory_is_bounded_with_no_line_break():
    explain_text(CRASH)  # compiles the rules
    log = Repeating("Error, " + "x" * 500 + " ", 100, "RuntimeError: CUDA out of memory.")
    tracemalloc.start()
    try:
        finding = explain_stream(log)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (finding.cause, finding.line_number) == ("out-of-memory", 1)
    assert finding.line.endswith("RuntimeError: CUDA out of memory.")
    assert len(finding.line) < 500
    assert peak < 25 * 2**20


def test_crash_in_the_middle_keeps_its_line_number():
    finding = explain_text(STEP * 20_000 + CRASH + STEP * 20_000)
    assert (finding.cause, finding.line_number) == ("label-out-of-range", 20_003)


@pytest.mark.parametrize("cut", [0, 4, 80, 87])
def test_crash_across_two_pieces_is_kept_whole(cut):
    passages = excerpt(["." * (50 * PIECE - cut), CRASH, "." * (50 * PIECE)])
    assert [CRASH in passage.text for passage in passages] == [False, True, False]


def test_progress_bar_is_one_line():
    finding = explain_text("start\n" + " 1%| | 1/90 [00:01<01:29, 1.0it/s]\r" * 1000 + CRASH)
    assert (finding.line, finding.line_number) == ("IndexError: Target 7 is out of bounds.", 4)
