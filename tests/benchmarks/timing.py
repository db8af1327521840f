"""Ratios of two things timed side by side, so that the machine's speed and load cancel out."""

import subprocess
import time
from dataclasses import dataclass


@dataclass
class Figure:
    what: str
    ours: float
    theirs: float
    goal: float

    def __str__(self):
        ratio = self.ours / self.theirs
        verdict = "met" if ratio <= self.goal else "MISSED"
        times = f"{self.ours * 1000:9.4g} ms / {self.theirs * 1000:9.4g} ms"
        return f"{self.what:58} {times} = {ratio:5.2f}   goal {self.goal:<5g}{verdict}"


def compare(what, ours, theirs, goal, rounds):
    """Each side gives its own seconds. They take turns, and the best of each counts: noise only ever adds time."""
    pairs = [(ours(), theirs()) for _ in range(rounds + 1)][1:]
    return Figure(what, *map(min, zip(*pairs, strict=True)), goal)


def wall_time(*commands, cwd, env=None):
    def measure():
        started = time.perf_counter()
        for command in commands:
            subprocess.run(command, cwd=cwd, env=env, check=True, capture_output=True)
        return time.perf_counter() - started

    return measure
