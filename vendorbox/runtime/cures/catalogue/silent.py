"""Changes in torch that raise no error and give another result, with a cure for each that can be undone."""

from __future__ import annotations

import re
from typing import Iterator, NamedTuple

from vendorbox.runtime.cures.cure import BY_HAND, EXACT, Cure, Detector
from vendorbox.runtime.cures.edits import Edit, add_keyword, pass_receiver_through, pass_through
from vendorbox.runtime.cures.expressions import calls, ends_primary, method_calls, primary_end, primary_start
from vendorbox.runtime.cures.source import SourceText

_FUNCTIONAL = "torch.nn.functional"
_RESIZERS = (f"{_FUNCTIONAL}.interpolate", f"{_FUNCTIONAL}.upsample", "torch.nn.Upsample")
_MAKES_INTEGERS = (
    r"\.(long|int|argmax|argmin|argsort|topk|nonzero|sort)\(|(Long|Int)Tensor|torch\.(long|int\d*|randint|randperm)\b"
    r"|torch\.arange\([^.()]*\)|\btensor\([-\d\s,\[\]]+\)"
)
_NAMES_INTEGERS = r"(?<![a-z])(idx|ind|ids|index|indice|label)s?(?![a-z])"
_COMPARISON = r"\([^,]*([<>]|[=!]=)[^,]*\)|.*\.(eq|ne|gt|ge|lt|le)\(.*\)"


class SilentChange(NamedTuple):
    """A change in torch that gives old code another result with no error, and how to find such code."""

    id: str
    version: str  # of torch: the first that behaves as today's does
    what: str
    detect: Detector
    can_be_undone: bool = True


def _grid_corners(source: SourceText) -> Iterator[Edit]:
    places = {f"{_FUNCTIONAL}.grid_sample": 4, f"{_FUNCTIONAL}.affine_grid": 2}
    for call in calls(source, *places):
        if call.arguments and call.lacks("align_corners", places[call.name]):
            yield add_keyword(call, "align_corners=True")


def _upsampling_corners(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, *_RESIZERS):
        mode = call.argument("mode", 2 if call.name.endswith("Upsample") else 3)
        is_linear = mode and re.fullmatch(r".(bi|tri)?linear.", source.text[mode.start : mode.end])
        if is_linear and call.lacks("align_corners", 3 if call.name.endswith("Upsample") else 4):
            yield add_keyword(call, "align_corners=True")


def _fractional_scale(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, _RESIZERS[0], _RESIZERS[2]):
        first = 0 if call.name.endswith("Upsample") else 1
        size = call.argument("size", first)
        scale = call.argument("scale_factor", first + 1)
        is_whole = scale is None or re.fullmatch(r"[\d\s,()\[\]]+|\d+\.0*|None", scale.code)
        if not is_whole and (size is None or size.code == "None") and call.lacks("recompute_scale_factor", first + 4):
            yield add_keyword(call, "recompute_scale_factor=True")


def _scheduler_first(source: SourceText) -> Iterator[Edit]:
    for call in method_calls(source, "step"):
        if not call.arguments and re.search("sched|lr_", source.code[call.start : call.receiver_end], re.I):
            lines = ((start, source.line_at(start).lstrip()) for start in source.headers_above(call.start))
            loop = next((start for start, line in lines if line.startswith(("for ", "while ", "def "))), 0)
            earlier = source.code[loop : call.start].partition("\n")[2]
            if not re.search(r"opt\w*\.step\(|train\w*\((?!\))", earlier, re.I):
                yield from pass_receiver_through("old_torch.lagging", call)


def _current_rate(source: SourceText) -> Iterator[Edit]:
    for call in method_calls(source, "get_lr"):
        if not call.arguments and not re.fullmatch(r"self|super\(.*", source.code[call.start : call.receiver_end]):
            yield from pass_receiver_through("old_torch.telling_its_rate", call)


def _zeroed_gradients(source: SourceText) -> Iterator[Edit]:
    for call in method_calls(source, "zero_grad"):
        if not call.arguments:
            yield from pass_receiver_through("old_torch.zeroing", call)


def _integer_division(source: SourceText) -> Iterator[Edit]:
    if "/" not in source.code or not source.may_use("torch"):
        return
    integers = _assigned_from(source, _MAKES_INTEGERS)
    finds_indices = not source.words.isdisjoint(("topk", "argmax", "argsort", "nonzero"))
    for found in re.finditer(r"(?<!/)/(?![/=])", source.code):
        start = _term_start(source, found.start())
        end = _factor_end(source, found.end())
        left = source.code[start : found.start()]
        right = source.code[found.end() : end]
        if (
            left.strip()
            and right.strip()
            and not any(re.fullmatch(r'\s*(\d*\.\d*|.*"|float\(.*)\s*', each) for each in (left, right))
        ):
            # `layer_idx` is mostly Python's own number, unless the file gets indices from torch.
            is_named = (re.search if finds_indices else re.fullmatch)(_NAMES_INTEGERS, left.strip())
            is_integer = is_named or re.search(_MAKES_INTEGERS, left) or left.strip() in integers
            yield from pass_through("old_torch.divide", start, end, bool(is_integer) and "float" not in left + right)
            yield Edit(*found.span(), ",", certain=False)


def _term_start(source: SourceText, operator: int) -> int:
    """The start of an operator's left operand: all that binds as tightly as `/` does."""
    start = primary_start(source, source.before(operator))
    while start < source.before(operator):
        joint = re.search(r"(\*\*|//|[*/%@])[-+~\s]*$", source.code[max(0, start - 200) : start])
        previous = source.before(start - len(joint.group())) if joint else 0
        if not (joint and ends_primary(source, previous)):
            break
        start = primary_start(source, previous)
    return start


def _factor_end(source: SourceText, start: int) -> int:
    sign = re.compile(r"[-+~\s]*").match(source.code, start)
    end = primary_end(source, sign.end() if sign else start)
    power = re.compile(r"\s*\*\*").match(source.code, end)
    return _factor_end(source, power.end()) if power else end


def _assigned_from(source: SourceText, pattern: str) -> set[str]:
    lines = {source.line_at(found.start()) for found in re.finditer(pattern, source.code)}
    return {name for line in lines if " = " in line for name in re.findall(r"\w+", line.partition(" = ")[0])}


def _sum_of_masks(source: SourceText) -> Iterator[Edit]:
    if "+" not in source.code or not source.may_use("torch"):
        return
    masks = _assigned_from(
        source, r" = (\(?[\w.\[\], :]+([<>]=?|[=!]=)[-\w.\[\] ]+\)?|.*\.(eq|ne|gt|ge|lt|le)\(.*\))\s*\n"
    )
    for found in re.finditer(r"\+(?!=)", source.code):
        end = source.before(found.start())
        start = primary_start(source, end)
        operands = source.code[start:end], source.code[found.end() : primary_end(source, found.end())].strip()
        if all(each in masks or re.fullmatch(_COMPARISON, each) for each in operands):
            yield from pass_through("old_torch.countable", start, end)


def _volatile(source: SourceText) -> Iterator[Edit]:
    for start in source.occurrences("volatile"):
        if re.match(r"volatile\s*=\s*(?!=|False)", source.code[start : start + 40]):
            yield Edit(start, start, "")


CHANGES = (
    SilentChange("upsample-corners", "0.4", "linear upsampling no longer aligns corners", _upsampling_corners),
    SilentChange(
        "volatile", "0.4", "`volatile=True` is ignored, so memory grows: use `torch.no_grad()`", _volatile, False
    ),
    SilentChange(
        "scheduler-order",
        "1.1",
        "`scheduler.step()` before the optimizer's decays the rate one epoch early",
        _scheduler_first,
    ),
    SilentChange("mask-sum", "1.2", "the sum of two masks is True where it was 2", _sum_of_masks),
    SilentChange("grid-corners", "1.4", "`grid_sample` and `affine_grid` no longer align corners", _grid_corners),
    SilentChange("scheduler-rate", "1.4", "`get_lr()` is not the current rate at a step's boundary", _current_rate),
    SilentChange("fractional-scale", "1.6", "a fractional `scale_factor` samples other places", _fractional_scale),
    SilentChange("integer-division", "1.7", "`/` of integer tensors no longer rounds", _integer_division),
    SilentChange(
        "zero-grad", "2.0", "`zero_grad()` sets None, so momentum stops for a skipped parameter", _zeroed_gradients
    ),
)

CURES = tuple(
    Cure(change.id, change.what, f"torch {change.version}", EXACT, change.detect, turned_on=BY_HAND)
    for change in CHANGES
    if change.can_be_undone
)
