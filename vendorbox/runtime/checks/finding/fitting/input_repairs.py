"""Other inputs that might get past the error of a forward pass."""

from __future__ import annotations

import re
from typing import Any, Dict, Iterator

import torch

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.finding.descriptions import NONE, Path, at, changed, is_tensor, name_at, tensor, walk
from vendorbox.runtime.checks.finding.fitting.input_guesses import BATCH, LENGTH, InputGuesser
from vendorbox.runtime.checks.finding.fitting.sizes import resized, with_larger_extents, with_other_extents, with_rank
from vendorbox.runtime.checks.finding.fitting.watching import Pass

Inputs = Dict[str, Any]

_OPENING = 400  # characters of an error, in which its sizes are
_OF_A_DICT = ("items", "keys", "values", "get", "pop", "update", "setdefault")
_INDEXED_BY_TEXT = re.compile(r"invalid data type 'str'|too many indices|__contains__ only|\(got str\)|index.* str")
_WANTS_WHOLE = re.compile(r"(Long|long|Int\b|int64|integ|indices|index tensor)")
_OUT_OF_RANGE = re.compile(r"out of (range|bounds)|smaller than|must be (non-negative|between)|between 0 and 1")
_TOO_SMALL = re.compile(r"too small|smaller than kernel|can.t be greater than|[Pp]adding size should be|k out of range")
_RANKS = (
    r"unpack \(expected (\d)",
    r"len\(dims\) = (\d)",
    r"(?:[Ee]xpected|requires?|must be a?) ?(?:\dD(?: \(unbatched\))? or )?(\d)[- ]?(?:D\b|d\b|dim)",
    r"(?:dim\(\)|ndim|ndimension\(\)|len\([\w.()]+\)) *== *(\d)",
)


class Repairs:
    """The repairs for one failed pass."""

    def __init__(self, inputs: Inputs, failed: Pass, guesser: InputGuesser) -> None:
        self._inputs = inputs
        self._failed = failed
        self._guesser = guesser
        self._said = f"{type(failed.error).__name__}: {failed.error}"
        self._tensors = [path for path, part in walk(inputs) if is_tensor(part)]
        self._blamed = [path for path in failed.blamed if path in self._tensors] or self._tensors

    def pointed_to(self) -> Iterator[Inputs]:
        """What the error itself asks for."""
        yield from self._structures()
        yield from self._optional_inputs(surely=True)
        yield from self._types_and_ranges()
        yield from self._ranks()
        if _TOO_SMALL.search(self._said):
            yield from with_larger_extents(self._inputs, self._blamed)
            return  # its numbers say nothing of the size that is wanted
        yield from self._features_for_a_linear_layer()
        for wrong, right in self._mismatches():
            yield from resized(self._inputs, self._blamed, wrong, right, surely=True)

    def blind(self) -> Iterator[Inputs]:
        """All else that could be tried."""
        plain = [path for path, part in walk(self._inputs) if len(path) == 1 and not is_tensor(part)]
        named = [path for path in plain if name_at(path) in re.findall(r"\w+", self._failed.lines)]
        guesses = {path: self._guesser.guesses(name_at(path)) for path in (*named, *self._blamed[:3], *plain)}
        rounds = [self._others(guesses, slice(0, 3)), with_other_extents(self._inputs, self._blamed, self._guesser)]
        rounds += [resized(self._inputs, self._blamed, *pair, surely=False) for pair in self._mismatches()[:4]]
        rounds += [self._others(guesses, slice(3, None)), self._optional_inputs(surely=False), self._lists()]
        while rounds:  # by turns, since any one kind may be the right one
            for each in list(rounds):
                repaired = next(each, None)
                if repaired is None:
                    rounds.remove(each)
                else:
                    yield repaired

    def _others(self, guesses: dict[Path, list[Any]], which: slice) -> Iterator[Inputs]:
        for place in range(max(map(len, guesses.values()), default=0))[which]:
            for path, values in guesses.items():
                if place < len(values):
                    yield changed(self._inputs, {path: values[place]})
        for path in self._blamed[:2] if which.start == 0 else ():
            for other in self._tensors:
                yield changed(self._inputs, {path: at(self._inputs, other)})

    def _lists(self) -> Iterator[Inputs]:
        for path in self._blamed[:2]:
            whole = at(self._inputs, path)
            one = tensor(**{**whole["options"], "shape": whole["options"]["shape"][1:]})
            for parts in ([whole] * 2, [one] * BATCH, [whole] * 3, [whole] * 4):
                yield changed(self._inputs, {path: parts})

    def _structures(self) -> Iterator[Inputs]:
        """A tensor that is used as a dict or an object becomes one, and those get the keys that they are asked for."""
        error = self._failed.error
        for text in self._failed.texts[:1] if _INDEXED_BY_TEXT.search(self._said) else ():
            yield from (self._with(path, {text: self._first_guess(text)}) for path in self._blamed)
            one = {"make": "boxes", "options": {}} if text in ("boxes", "labels") else {text: self._first_guess(text)}
            yield from (self._with(path, [one] * BATCH) for path in self._blamed)
        if not self._guesser.takes_names and re.search(r"missing \d+ required positional", self._said):
            yield {**self._inputs, **{name: self._first_guess(name) for name in re.findall(r"'(\w+)'", self._said)}}
        for path, part in walk(self._inputs) if "Sparse" in self._said else ():
            if isinstance(part, dict) and part.get("make") == "sparse_matrix":
                yield self._with(path, tensor([part["options"]["rows"], part["options"]["columns"]]))
        lacking = re.search(r"'(\w+)' object has no attribute '(\w+)'", self._said)
        if lacking and lacking[1] == "Tensor" and lacking[2] in _OF_A_DICT:
            keys = re.findall(r"""(?:\[|\.get\(|\.pop\()['"](\w+)['"]""", self._failed.lines + self._guesser.source)
            for path in self._blamed:
                yield self._with(path, {key: self._first_guess(key) for key in keys[:1]})
        elif lacking and lacking[1] == "Tensor":
            for path in self._blamed:
                yield self._with(path, {protocol.NAMESPACE: {lacking[2]: self._first_guess(lacking[2])}})
        key = lacking[2] if lacking else error.args[0] if isinstance(error, KeyError) and error.args else None
        tables = [
            path
            for path, part in walk(self._inputs)
            if path and isinstance(part, dict) and not {"make", key, *protocol.FORMS}.intersection(part)
        ]
        if isinstance(key, str) and tables:
            yield changed(self._inputs, {(*path, key): self._first_guess(key) for path in tables})

    def _first_guess(self, key: str) -> Any:
        return self._guesser.guesses(key)[0]

    def _with(self, path: Path, value: Any) -> Inputs:
        return changed(self._inputs, {path: value})

    def _optional_inputs(self, *, surely: bool) -> Iterator[Inputs]:
        absent = [name for name in self._guesser.optional if self._inputs.get(name, NONE) == NONE]
        words = re.findall(r"\w+", self._failed.lines)
        if surely:
            is_about_none = "None" in self._said or "None" in self._failed.lines or "must specify" in self._said
            absent = [name for name in absent if is_about_none and name in words and name in self._failed.nones]
        for place in range(3):
            for name in absent:
                yield {**self._inputs, name: self._guesser.guesses(name)[place]}

    def _types_and_ranges(self) -> Iterator[Inputs]:
        said = self._said
        kinds = [("int64", _WANTS_WHOLE.search(said)), ("bool", re.search("[Bb]ool|bitwise|~", said))]
        kinds += [("float32", re.search("[Ff]loat|not implemented for '(Long|Bool)", said))]
        is_out_of_range = _OUT_OF_RANGE.search(said) and not re.search("Dimension out|(tuple|list) index", said)
        for path in self._blamed:
            options = at(self._inputs, path)["options"]
            if is_out_of_range and "float" not in options["dtype"]:
                for high in (*self._table_sizes(), 2, 1):
                    if high < options["high"]:
                        yield self._with(path, tensor(options["shape"], options["dtype"], 0, high))
            for dtype, is_named in kinds:
                if is_named and dtype != options["dtype"] and not is_out_of_range:
                    is_ones = options["low"] == 1 and options["high"] <= 2
                    yield self._with(path, tensor(options["shape"], dtype, int(is_ones)))

    def _table_sizes(self) -> list[int]:
        operation = self._failed.operation
        return [shape[0] for shape in self._failed.shapes[1:2]] if operation and operation.name == "embedding" else []

    def _ranks(self) -> Iterator[Inputs]:
        text = self._said + self._failed.lines.partition("\n")[0]
        wanted = [int(each) for pattern in _RANKS for each in re.findall(pattern, text)]
        is_about_ranks = re.search(
            r"[Dd]imension out of range|too many indices|tuple index|dimensions|[Ww]rong shape", text
        )
        for path in self._blamed[:2]:
            rank = len(at(self._inputs, path)["options"]["shape"])
            had = re.search(r"got (\d)|input.dim\(\) = (\d)", self._said)
            shifted = [rank + each - int(had[1] or had[2]) for each in wanted] if had else []
            for other in dict.fromkeys(
                [*wanted, *shifted, *([rank + 1, rank - 1] if is_about_ranks or wanted else [])]
            ):
                yield from (self._with(path, each) for each in with_rank(self._inputs, path, other, self._guesser))

    def _features_for_a_linear_layer(self) -> Iterator[Inputs]:
        """An input that goes straight into such a layer is no picture, whatever was guessed."""
        shapes = self._failed.shapes
        if self._failed.operation and self._failed.operation.name == "linear" and len(shapes[0]) >= 4:
            for path in self._blamed:
                if tuple(at(self._inputs, path)["options"]["shape"]) == shapes[0]:
                    yield from (self._with(path, tensor([*lead, shapes[1][-1]])) for lead in ([BATCH], [BATCH, LENGTH]))

    def _mismatches(self) -> list[tuple[int, int]]:
        """Pairs of a size that is there and the one that seems to be wanted."""
        shapes, operation = self._failed.shapes, self._failed.operation
        name = operation.name if operation else ""
        if len(shapes) >= 2 and name == "linear" and shapes[0]:
            return [(shapes[0][-1], shapes[1][-1])]
        channels = re.search(r"to have (\d+) channels, but got (\d+)", self._said)
        if channels:
            return [(int(channels[2]), int(channels[1]))]
        parts = re.search(r"sum exactly to (\d+).*split_sizes=\[([\d, ]+)\]", self._said)
        if parts:
            return [(int(parts[1]), sum(map(int, parts[2].split(","))))]
        said = re.sub(r"dim(ension)?( =)? -?\d|number \d|tensor \d|entry \d|mat\d|\dD", "", self._said[:_OPENING])
        numbers = list(dict.fromkeys(int(each) for each in re.findall(r"(?<![\w.])\d+(?!\.\d)|(?<=\dx)\d+", said)))[:6]
        if not numbers or isinstance(self._failed.error, AssertionError):
            numbers += [
                *self._numbers_in_code(),
                *(size for path in self._blamed[:1] for size in at(self._inputs, path)["options"]["shape"][1:]),
            ]
        pairs = [(a, b) for a in numbers for b in numbers if a != b and a and b]
        present = {size for path in self._blamed for size in at(self._inputs, path)["options"]["shape"]}
        return sorted(
            dict.fromkeys(pairs), key=lambda pair: (pair[0] not in present, pair[0] == BATCH, pair[1] == LENGTH)
        )

    def _numbers_in_code(self) -> list[int]:
        """The sizes that the failing line compares with: written out, or the model's attributes."""
        line = self._failed.lines.partition("\n")[0]
        values = [
            getattr(each, name, None)
            for name in re.findall(r"self\.(\w+)", line)
            for each in self._guesser.model.modules()
        ]
        numbers = [
            part for each in values for part in (each if isinstance(each, (list, tuple, torch.Size)) else [each])
        ]
        return list(
            dict.fromkeys(
                [each for each in numbers if type(each) is int] + [int(each) for each in re.findall(r"= *(\d+)", line)]
            )
        )[:4]
