"""Functions of `random` with the arguments that they once took. A seed gives the numbers that it gave then."""

from __future__ import annotations

import random as generator
from collections.abc import Set
from typing import Any, Callable


def sample(population: Any, *arguments: Any, **options: Any) -> list[Any]:
    """`random.sample`, which took a set in its own order."""
    return generator.sample(tuple(population) if isinstance(population, Set) else population, *arguments, **options)


def shuffle(x: Any, random: Callable[[], float] | None = None) -> None:
    """`random.shuffle`, which could draw from another function."""
    if random is None:
        generator.shuffle(x)
        return
    for last in range(len(x) - 1, 0, -1):
        other = int(random() * (last + 1))
        x[last], x[other] = x[other], x[last]


def _whole(bound: Any) -> int:
    if int(bound) != bound:
        raise ValueError(f"non-integer bound for randrange(): {bound!r}")
    return int(bound)


def randrange(start: Any, stop: Any = None, step: Any = 1) -> int:
    """`random.randrange`, which took any number that is whole."""
    return generator.randrange(_whole(start), None if stop is None else _whole(stop), _whole(step))


def randint(a: Any, b: Any) -> int:
    """`random.randint`, likewise."""
    return generator.randint(_whole(a), _whole(b))
