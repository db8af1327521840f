"""Changes the shapes of described inputs, and keeps those that belong together in step."""

from __future__ import annotations

import functools
import math
from typing import Any, Callable, Iterator, Sequence

from vendorbox.runtime.checks.finding.descriptions import Path, at, changed, is_tensor, name_at, tensor, walk
from vendorbox.runtime.checks.finding.fitting.input_guesses import BATCH, LENGTH, POINTS, InputGuesser


def resized(inputs: Any, blamed: Sequence[Path], wrong: int, right: int, *, surely: bool) -> Iterator[Any]:
    """Inputs in which a size of `wrong`, somewhere inside the model, might have become `right`.

    With `surely`, the size is one of the input's own or follows from one simply. Otherwise any dimension is tried.
    """
    for path in blamed[:3]:
        shape = _shape(inputs, path)
        places = [place for place in reversed(range(len(shape))) if place or shape[0] != BATCH]
        same = [place for place in places if shape[place] == wrong]
        shapes = []
        if surely:
            for first in same:
                shapes += [_set(shape, {first: right, other: wrong}) for other in places if shape[other] == right]
            shapes += [_set(shape, dict.fromkeys(some, right)) for some in (same, *([each] for each in same))]
            side = shape[-1] * math.sqrt(right / wrong) if _is_picture(shape) and not same else 0
            sides = (round(side / 8) * 8, round(side / 4) * 4, round(side)) if side >= 8 else ()
            yield from (_with_sides(inputs, shape[-1], other) for other in sides)
            for place in () if same else _channel_places(shape):  # it may be joined to other inputs, or to itself
                shapes += [_set(shape, {place: shape[place] + right - wrong})]
                shapes += [_set(shape, {place: shape[place] * right // wrong})] * (shape[place] * right % wrong == 0)
        else:
            shapes += [
                _set(shape, {place: shape[place] * right // wrong})
                for place in places
                if shape[place] * right % wrong == 0
            ]
            shapes += [_set(shape, {place: right}) for place in places]
            shapes += [_set(shape, {0: right})] if shape[:1] == [wrong] else []
        for each in (each for each in shapes if min(each, default=1) > 0 and each != shape):
            yield _with_shape(inputs, path, each)
            yield _with_all_shaped(inputs, shape, each)
        if surely and same and wrong != BATCH:
            yield _everywhere(inputs, wrong, right)


def with_other_extents(inputs: Any, blamed: Sequence[Path], guesser: InputGuesser) -> Iterator[Any]:
    """Inputs with pictures of another size, with sequences of another length, or with two dimensions swapped."""
    shapes = [_shape(inputs, path) for path in blamed]
    for side in dict.fromkeys(shape[-1] for shape in shapes if _is_picture(shape)):
        yield from (_with_sides(inputs, side, other) for other in guesser.sides)
    for path, shape in zip(blamed[:2], shapes):
        if len(shape) == 5:
            yield from (_with_shape(inputs, path, _set(shape, {2: frames})) for frames in (16, 32, 4, 2))
        for first, second in ((1, 2), (0, 1)) if len(shape) in (3, 5) else ():
            yield _with_shape(inputs, path, _set(shape, {first: shape[second], second: shape[first]}))
    if any(LENGTH in shape for shape in shapes):
        yield from (_everywhere(inputs, LENGTH, other) for other in guesser.lengths)
    yield from (_everywhere(inputs, BATCH, other, lambda place: place == 0) for other in (1, 4))


def with_smaller_extents(inputs: Any) -> Iterator[Any]:
    """Inputs with smaller pictures, or else with shorter sequences, the smallest first."""
    shapes = [part["options"]["shape"] for _, part in walk(inputs) if is_tensor(part)]
    side = max((shape[-1] for shape in shapes if _is_picture(shape)), default=0)
    yield from (_with_sides(inputs, side, other) for other in (32, 64, 128, 256) if other < side)
    for length in (POINTS, LENGTH) if not side else ():
        if any(length in shape for shape in shapes):
            yield from (_everywhere(inputs, length, other) for other in (8, 16, 256) if other < length)


def with_larger_extents(inputs: Any, blamed: Sequence[Path]) -> Iterator[Any]:
    """Inputs with larger pictures, more frames or longer sequences, the smallest first."""
    for path in blamed[:1]:
        shape = _shape(inputs, path)
        if _is_picture(shape):
            yield from (_with_sides(inputs, shape[-1], other) for other in (128, 224, 256, 512) if other > shape[-1])
        for place in range(1, len(shape) - 2) if len(shape) >= 5 else ():
            yield _with_shape(inputs, path, _set(shape, {place: 2 * shape[place]}))
        if LENGTH in shape:
            yield from (_everywhere(inputs, LENGTH, other) for other in (128, 256, POINTS, 8192, 32000))


def size_of(inputs: Any) -> int:
    """How many numbers the described tensors hold."""
    shapes = (part["options"]["shape"] for _, part in walk(inputs) if is_tensor(part))
    return sum(functools.reduce(int.__mul__, shape, 1) for shape in shapes)


def with_rank(inputs: Any, path: Path, rank: int, guesser: InputGuesser) -> Iterator[Any]:
    """Descriptions with this many dimensions, for the input at a path."""
    options = at(inputs, path)["options"]
    shape = options["shape"]
    if 0 < rank <= 6 and rank != len(shape):
        usual = [each["options"]["shape"] for each in guesser.guesses(name_at(path)) if is_tensor(each)]
        others = [each for each in usual if len(each) == rank][:2]
        if rank > len(shape):
            more = rank - len(shape)
            others += [shape + [3] * more, shape[:1] + [2] * more + shape[1:], shape[:2] + [2] * more + shape[2:]]
            others += [shape[:1] + [1] * more + shape[1:], shape + [1] * more]
        else:
            others += [shape[:rank], shape[:1] + shape[len(shape) - rank + 1 :]]
        yield from (tensor(**{**options, "shape": each}) for each in others)


def _shape(inputs: Any, path: Path) -> list[int]:
    return list(at(inputs, path)["options"]["shape"])


def _set(shape: list[int], sizes: dict[int, int]) -> list[int]:
    return [sizes.get(place, size) for place, size in enumerate(shape)]


def _is_picture(shape: list[int]) -> bool:
    return len(shape) >= 3 and shape[-1] == shape[-2] >= 8


def _channel_places(shape: list[int]) -> list[int]:
    return [1] if _is_picture(shape) else sorted({1, len(shape) - 1}, reverse=True) if len(shape) > 1 else []


def _with_shape(inputs: Any, path: Path, shape: list[int]) -> Any:
    return changed(inputs, {(*path, "options", "shape"): shape})


def _with_all_shaped(inputs: Any, old: list[int], new: list[int]) -> Any:
    alike = [path for path, part in walk(inputs) if is_tensor(part) and _shape(inputs, path) == old]
    return changed(inputs, {(*path, "options", "shape"): new for path in alike})


def _with_sides(inputs: Any, side: int, other: int) -> Any:
    shapes = {path: _shape(inputs, path) for path, part in walk(inputs) if is_tensor(part)}
    pictures = {path: shape for path, shape in shapes.items() if _is_picture(shape) and shape[-1] == side}
    return changed(
        inputs, {(*path, "options", "shape"): [*shape[:-2], other, other] for path, shape in pictures.items()}
    )


def _everywhere(inputs: Any, old: int, new: int, is_meant: Callable[[int], bool] = lambda _: True) -> Any:
    """Changes a size in every shape, and in the lengths and indices that refer to it."""
    changes: dict[Path, Any] = {}
    for path, part in walk(inputs):
        if is_tensor(part):
            options = dict(part["options"])
            options["shape"] = [
                new if size == old and is_meant(place) else size for place, size in enumerate(options["shape"])
            ]
            if old != BATCH and (options["low"], options["high"]) == (old, old + 1):
                options.update(low=new, high=new + 1)
            elif old != BATCH and options["high"] == old and "edge" in name_at(path):
                options["high"] = new
            changes[path] = tensor(**options)
        elif type(part) is int and part == old:
            changes[path] = new
    return changed(inputs, changes)
