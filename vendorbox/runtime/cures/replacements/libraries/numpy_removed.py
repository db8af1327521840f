"""The functions, methods and arguments that NumPy has removed."""

from __future__ import annotations

import inspect
from functools import partial
from types import SimpleNamespace
from typing import Any, Callable

import numpy

NINF = float("-inf")
PZERO = 0.0
NZERO = -0.0
sctypes = {
    **{
        kind: list(dict.fromkeys(numpy.dtype(numpy.dtype(code).name).type for code in codes))
        for kind, codes in {"int": "bhiq", "uint": "BHIQ", "float": "efdg", "complex": "FDG"}.items()
    },
    "others": [bool, object, bytes, str, numpy.void],
}

_RELEASE = tuple(int(part) for part in numpy.__version__.split(".")[:2])


def only_if_needed(copy: Any) -> Any:
    """The `copy` of `numpy.array`. Since NumPy 2, None means what False did."""
    return copy or (None if _RELEASE >= (2, 0) else False)


def taking_slices(owner: Any) -> Any:
    """The owner of `[index]`: for an array, something that reads a list with a slice in it as a tuple."""
    return _Sliced(owner) if isinstance(owner, numpy.ndarray) else owner


class _Sliced:
    def __init__(self, array: Any) -> None:
        self._array = array

    def __getitem__(self, index: Any) -> Any:
        return self._array[_as_index(index)]

    def __setitem__(self, index: Any, value: Any) -> None:
        self._array[_as_index(index)] = value


def _as_index(index: Any) -> Any:
    return tuple(index) if isinstance(index, list) and any(isinstance(each, slice) for each in index) else index


def with_old_methods(value: Any) -> Any:
    """The receiver of a method that is gone: for an array or a scalar of NumPy's, something that has it."""
    if not isinstance(value, (numpy.ndarray, numpy.generic)):
        return value
    methods = {
        "ptp": partial(numpy.ptp, value),
        "itemset": partial(_set_item, value),
        "tostring": value.tobytes,
        "newbyteorder": lambda new_order="S": value.view(value.dtype.newbyteorder(new_order)),
    }
    # A subclass may have its own, as a matrix and a masked array do.
    own = [vars(kind) for kind in type(value).__mro__ if kind not in (numpy.ndarray, numpy.generic)]
    methods.update({name: getattr(value, name) for name in methods if any(name in each for each in own)})
    return SimpleNamespace(**methods)


def _set_item(array: Any, *index_and_value: Any) -> None:
    *index, value = index_and_value
    if len(index) == 1 and not isinstance(index[0], tuple):
        array.flat[index[0]] = value
    elif index:
        array[index[0] if len(index) == 1 else tuple(index)] = value
    elif array.size == 1:
        array.flat[0] = value
    else:
        raise ValueError("itemset needs an index, unless the array has one element")


def taking_old_keywords(function: Any) -> Any:
    """What is called. One of NumPy's functions then takes the keywords that it has lost."""
    return partial(_with_new_keywords, function) if _is_numpys(function) else function


def _is_numpys(function: Any) -> bool:
    return function is getattr(numpy, getattr(function, "__name__", ""), None)


def _with_new_keywords(function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    if "newshape" in options:
        arguments = (*(arguments or [options.pop("a")]), options.pop("newshape"))
    if "interpolation" in options and "method" in inspect.signature(function).parameters:
        options["method"] = options.pop("interpolation")
    if options.pop("normed", None) and options.get("density") is None:
        if function is numpy.histogram:  # where the bins differ in width, this is not the density
            counts, edges = function(*arguments, **options)
            return counts / (counts * numpy.diff(edges).astype(float)).sum(), edges
        options["density"] = True
    for name in ("fix_imports", "bias", "ddof"):  # these had long had no effect
        options.pop(name, None)
    return function(*arguments, **options)


def taking_any_iterable(stack: Any) -> Any:
    """What is called. One of NumPy's ways to stack then takes a generator too."""
    return partial(_stack_all, stack) if _is_numpys(stack) else stack


def _stack_all(stack: Callable[..., Any], arrays: Any, *arguments: Any, **options: Any) -> Any:
    return stack(arrays if hasattr(arrays, "__getitem__") else list(arrays), *arguments, **options)


def linspace(start: Any, stop: Any, num: Any = 50, *arguments: Any, **options: Any) -> Any:
    """`numpy.linspace`, which cut a count down to an integer."""
    return numpy.linspace(start, stop, int(num), *arguments, **options)


def in1d(ar1: Any, ar2: Any, assume_unique: bool = False, invert: bool = False, **options: Any) -> Any:
    """`numpy.isin`, flattened."""
    return numpy.isin(ar1, ar2, assume_unique=assume_unique, invert=invert, **options).ravel()


def asfarray(a: Any, dtype: Any = float) -> Any:
    """An array of floats, which are doubles unless `dtype` is another inexact type."""
    return numpy.asarray(a, dtype if numpy.issubdtype(dtype, numpy.inexact) else float)


def asscalar(a: Any) -> Any:
    """The one element, as a Python value."""
    return a.item()


def alen(a: Any) -> int:
    """The length of the first axis, which is 1 for a scalar."""
    try:
        return len(a)
    except TypeError:
        return len(numpy.array(a, ndmin=1))


rank = numpy.ndim


def msort(a: Any) -> Any:
    """A copy that is sorted along the first axis."""
    return numpy.sort(a, axis=0)
