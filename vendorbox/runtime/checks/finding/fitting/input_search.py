"""Searches for inputs that a model takes. It goes on from whichever have got furthest, as their errors suggest."""

from __future__ import annotations

import heapq
import itertools
import json
import re
import time
from typing import Callable, Iterable, Iterator

from vendorbox.runtime.checks.finding.fitting.input_guesses import InputGuesser
from vendorbox.runtime.checks.finding.fitting.input_repairs import Inputs, Repairs
from vendorbox.runtime.checks.finding.fitting.sizes import size_of
from vendorbox.runtime.checks.finding.fitting.watching import Pass, TooSlow

_MOST_PASSES = 1500
_MOST_STALE = 3  # repairs in a row that change the error and get no further
_COST_OF_STALENESS = 5  # in passes
_PASSES_PER_LINE = 6  # after so many in vain, inputs that got one line less far are as promising
_OPENING = 200  # characters of an error. torch may go on to list every back end
_LARGEST_INPUT = 6_000_000  # elements
# No input mends these, so the search ends and a cure, a package or a GPU is called for.
_BEYOND_INPUTS = re.compile(
    r"^(ModuleNotFound|Import|Box)Error|^AttributeError: module|CUDA|NVIDIA|CPU not supported"
    r"|on (the )?CPU|process group|may not use the network|view size is not compatible|Legacy autograd"
)


class InputSearch:
    """`run` takes one forward pass. After `find`, `best` is the pass that got furthest, with its inputs."""

    def __init__(self, guesser: InputGuesser, run: Callable[[Inputs], Pass], deadline: float) -> None:
        self._guesser = guesser
        self._run = run
        self._deadline = deadline
        self._tried: set[str] = set()
        self._errors: set[str] = set()
        self._queue: list[tuple[float, int, Iterator[Inputs], int, int]] = []
        self._order = itertools.count()
        self.best: tuple[Inputs, Pass] | None = None

    def find(self, starts: Iterable[Inputs]) -> Iterator[Inputs]:
        """Yields each set of inputs that passes. The order depends on no clock, which only ends the search."""
        self._push(float("-inf"), iter(starts), -1, 0)
        while self._queue and len(self._tried) < _MOST_PASSES and time.monotonic() < self._deadline:
            cost, _, untried, progress, stale = heapq.heappop(self._queue)
            inputs = next((each for each in untried if self._is_new(each)), None)
            if inputs is None:
                continue
            self._push(cost + 1 / _PASSES_PER_LINE, untried, progress, stale)
            result = self._run(inputs)
            if result.error and not isinstance(result.error, TooSlow) and result.progress > self._furthest:
                result = self._run(inputs)  # a first pass also runs imports and fills caches, which is no progress
            if result.error is None:
                yield inputs
                continue
            if result.progress > self._furthest:
                self.best = inputs, result
                if _BEYOND_INPUTS.search(f"{type(result.error).__name__}: {result.error}"[:_OPENING]):
                    return
            self._go_on_from(inputs, result, progress, stale)

    @property
    def _furthest(self) -> int:
        return self.best[1].progress if self.best else -1

    def _go_on_from(self, inputs: Inputs, result: Pass, progress: int, stale: int) -> None:
        error = re.sub(r"input\[[^]]*]", "", f"{result.progress} {result.error} {result.blamed[:1]}")
        stale = 0 if result.progress > progress else stale + 1
        if stale <= _MOST_STALE and error not in self._errors:
            self._errors.add(error)
            repairs = Repairs(inputs, result, self._guesser)
            untried = repairs.pointed_to() if stale else itertools.chain(repairs.pointed_to(), repairs.blind())
            self._push(stale * _COST_OF_STALENESS / _PASSES_PER_LINE - result.progress, untried, result.progress, stale)

    def _push(self, cost: float, untried: Iterator[Inputs], progress: int, stale: int) -> None:
        heapq.heappush(self._queue, (cost, next(self._order), untried, progress, stale))

    def _is_new(self, inputs: Inputs) -> bool:
        key = json.dumps(inputs, sort_keys=True)
        if key in self._tried or (self._tried and size_of(inputs) > _LARGEST_INPUT):
            return False
        self._tried.add(key)
        return True
