"""Calls that NumPy once accepted."""

from __future__ import annotations

from types import GeneratorType
from typing import Any

import numpy


def total(a: Any, *arguments: Any, **options: Any) -> Any:
    """`numpy.sum`, which handed a generator to Python's `sum`."""
    return sum(a) if isinstance(a, GeneratorType) else numpy.sum(a, *arguments, **options)


def fromstring(string: str | bytes, dtype: Any = float, count: int = -1) -> Any:
    """`numpy.fromstring` with no separator, which copied the bytes into an array."""
    return numpy.frombuffer(string.encode() if isinstance(string, str) else string, dtype, count).copy()


def _or_of_objects(convert: Any) -> Any:
    def converted(rows: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return convert(rows, *arguments, **options)
        except ValueError as error:
            if "inhomogeneous" not in str(error) or arguments or "dtype" in options:
                raise
            return convert(rows, dtype=object, **options)

    return converted


array = _or_of_objects(numpy.array)
asarray = _or_of_objects(numpy.asarray)


def choice(a: Any, *arguments: Any, **options: Any) -> Any:
    """`numpy.random.choice`, which took a ragged list too."""
    return numpy.random.choice(asarray(a) if isinstance(a, (list, tuple)) else a, *arguments, **options)
