"""Ratios of two things timed side by side, so that the machine's speed and load cancel out."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import median

TOOL = Path(sys.executable).with_name("vendorbox")


@dataclass
class Figure:
    what: str
    ours: float
    theirs: float
    ratio: float
    goal: float

    @classmethod
    def of(cls, what, pairs, goal):
        """The machine's speed drifts, but hardly within a pair. So each pair gives a ratio, and the median counts."""
        return cls(what, *map(median, zip(*pairs, strict=True)), median(ours / theirs for ours, theirs in pairs), goal)

    def __str__(self):
        verdict = "met" if self.ratio <= self.goal else "MISSED"
        times = f"{self.ours * 1000:9.5g} ms / {self.theirs * 1000:9.5g} ms"
        return f"{self.what:58} {times}  {self.ratio:5.2f}   goal {self.goal:<5g}{verdict}"


def compare(what, ours, theirs, goal, rounds):
    """Each side gives its own seconds. They take turns at going first, after one round to warm the caches."""
    pairs = [in_turn(turn, ours, theirs) for turn in range(rounds + 1)]
    return Figure.of(what, pairs[1:], goal)


def in_turn(turn, ours, theirs):
    return (ours(), theirs()) if turn % 2 else (theirs(), ours())[::-1]


def wall_time(*commands, cwd, env=None):
    def measure():
        started = time.perf_counter()
        for command in commands:
            subprocess.run(command, cwd=cwd, env=env, check=True, capture_output=True)
        return time.perf_counter() - started

    return measure


# A process of its own, so that its children's peak is that of this command alone.
PEAK = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); print(r.getrusage(-1).ru_maxrss)"


def peak_megabytes(command, cwd, env=None):
    said = subprocess.check_output([sys.executable, "-c", PEAK, *command], cwd=cwd, env=env, stderr=subprocess.DEVNULL)
    return int(said.split()[-1]) * 1024 / 1e6
