"""Which twins are compared at a hand-over. A dataset that both processes hold must not slow every call."""

from __future__ import annotations

import collections
import itertools
import operator

from vendorbox.runtime.bridge.twins.twin import Twin

_BUDGET = 16 << 20  # the cost of the older twins that are compared at each hand-over
_TURN = 1 << 18  # and of those beyond the budget
_YOUTH = 64  # hand-overs after it has crossed, during which a twin is compared outside the budget
_YOUTH_COST = 256 * _BUDGET  # what one message has brought has a shorter youth, if it would cost more than this
_SHORTEST_YOUTH = 8


class Watchlist:
    """The twins that are in use. Those beyond the budget *rest*, and are compared in turn."""

    def __init__(self) -> None:
        self._clock = 0
        self._young: dict[Twin, int] = {}  # with the time at which each crossed
        self._floods: set[tuple[type, int]] = set()  # the kinds of twin that have filled the budget with their number
        self._old: dict[Twin, int] = {}  # with what each takes of the budget
        self._spent = 0
        self.resting: collections.OrderedDict[Twin, None] = collections.OrderedDict()
        self.large: dict[Twin, None] = {}  # resting, and so few that their counters are read each time
        self._credit = 0

    def watched(self) -> list[Twin]:
        """The twins that are compared at every hand-over."""
        return [*self._old, *self._young]

    def add(self, twin: Twin) -> None:
        """Watches a twin that has just crossed."""
        if twin not in self._old:
            self.remove(twin)
            self._young[twin] = self._clock

    def add_for_good(self, twin: Twin) -> None:
        """Watches a twin that has been edited, outside the budget, since it is likely to be edited again."""
        self.remove(twin)
        self._old[twin] = 0

    def remove(self, twin: Twin) -> None:
        """Stops looking at a twin."""
        self._young.pop(twin, None)
        self._spent -= self._old.pop(twin, 0)
        if self.resting:
            self.resting.pop(twin, None)
            self.large.pop(twin, None)

    def take_turn(self) -> list[Twin]:
        """Counts a hand-over, and gives the resting twins whose turn it is."""
        self._clock += 1
        due: list[Twin] = []
        self._credit = self._credit + _TURN if self.resting else 0
        while len(due) < len(self.resting):
            twin = next(iter(self.resting))
            if twin.cost() > self._credit:
                break
            self._credit -= twin.cost()
            self.resting.move_to_end(twin)
            due.append(twin)
        return due

    def grow_older(self) -> None:
        """Finds a place for the twins whose youth is over. Those that crossed together stay together."""
        if not self.resting:
            self._floods.clear()
        while self._young:
            crossed = next(iter(self._young.values()))
            age = self._clock - crossed
            if age < _SHORTEST_YOUTH:
                return
            group = [twin for twin, _ in next(itertools.groupby(self._young.items(), operator.itemgetter(1)))[1]]
            costs = {twin: twin.cost() for twin in group}
            if age < _YOUTH and age * sum(costs.values()) < _YOUTH_COST:
                return
            for twin in group:
                del self._young[twin]
            self._place({twin: cost for twin, cost in costs.items() if cost <= _TURN})
            for twin, cost in costs.items():
                if cost > _TURN:
                    self._place({twin: cost})

    def _place(self, costs: dict[Twin, int]) -> None:
        total = sum(costs.values())
        kinds = {(type(twin), cost) for twin, cost in costs.items()}
        if self._spent + total <= _BUDGET and not kinds <= self._floods:
            self._old.update(costs)
            self._spent += total
            return
        if total <= _BUDGET // 16 and not kinds <= self._floods:
            # Samples that the program collects, one by one. Their like make room for all else.
            self._floods |= kinds
            costs.update((twin, cost) for twin, cost in self._old.items() if (type(twin), cost) in kinds)
        for twin, cost in costs.items():
            self.remove(twin)
            self.resting[twin] = None
            if cost > _TURN:
                self.large[twin] = None
