"""Finds the divisions and sums that torch now computes otherwise. The text has no types, so the cures decide later."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from vendorbox.runtime.cures.edits import (
    Edit,
    Repair,
    call_on_operands,
    pass_receiver_through,
    pass_through,
    point_to,
)
from vendorbox.runtime.cures.syntax.calls import argument, call_of, calls, lacks, method_calls
from vendorbox.runtime.cures.syntax.nodes import GLOBAL_NAME, NO_LITERAL, last_word, literal
from vendorbox.runtime.cures.syntax.source import Source
from vendorbox.runtime.cures.syntax.values import later_reads, origins

_FINDING_INDICES = ("argmax", "argmin", "argsort", "topk", "nonzero", "sort")
_MAKING_INTEGERS = (*_FINDING_INDICES, "long", "int", "LongTensor", "IntTensor", "randint", "randperm")
_NAMES_INTEGERS = r"(?<![a-z])(idx|ind|ids|index|indice|label)s?(?![a-z])"
_COMPARING = ("eq", "ne", "gt", "ge", "lt", "le")
_TAKING_A_MASK = ("masked_fill", "masked_fill_", "masked_select", "masked_scatter", "masked_scatter_", "where")

_COMPARISON = re.compile(r"[^-<>][<>][^<>]|[=!]=|\.(?:eq|ne|gt|ge|lt|le)\(")
_MAKER = re.compile(rf"\.(?:{'|'.join(_MAKING_INTEGERS)}|tensor)\(")
_LAST_WORD_BACKWARDS = re.compile(r"[\s)\\]*(\w*)")  # a search for a text's end would begin anew at each character


def _left_operand_shows(text: str, operator: str, pattern: re.Pattern[str]) -> bool:
    """Whether a pattern is before an operator on its line, or where the name before the operator is assigned."""
    lines = text.split("\n") if operator in text else []
    lefts = [left for line in lines if operator in line for left in line.split(operator)[:-1]]
    if any(left.rstrip().endswith((")", "]")) and pattern.search(left) for left in lefts):
        return True
    names = {found[1][::-1] for found in (_LAST_WORD_BACKWARDS.match(left[:-61:-1]) for left in lefts) if found}
    assignments = (line.partition("=") for line in lines if "=" in line) if names else ()
    return any(
        not names.isdisjoint(targets.replace(",", " ").split()[-2:]) and pattern.search(value) and value[0] != "="
        for targets, _, value in assignments
    )


def may_divide_integers(source: Source) -> bool:
    """The sign of a division that is likely to have integers on its left."""
    text = source.glance
    if "/" not in text and "div(" not in text:
        return False
    as_operators = text.replace("//", "").replace(".div(", "/")
    is_named = re.search(r"(?:idx|ind|ids|index|indice|label)\w*[\s)\]]*/", as_operators) is not None
    return is_named or "torch.div(" in text or _left_operand_shows(as_operators, "/", _MAKER)


def may_add_masks(source: Source) -> bool:
    """The sign of a sum that has a comparison on its left."""
    return source.may_use("torch") and _left_operand_shows(source.glance, "+", _COMPARISON)


def integer_division(source: Source) -> Iterator[Repair]:
    """Repairs each division that may have a tensor of integers on its left. It is certain where that is likely."""
    if not source.may_use("torch") and not re.search(_NAMES_INTEGERS + " */", source.glance):
        return
    for operation in source.tree.all(ast.BinOp) if "/" in source.glance else ():
        if isinstance(operation.op, ast.Div) and _may_round(source, operation.left, operation.right):
            is_likely = _is_likely_integer(source, operation.left)
            if is_likely or source.may_use("torch"):
                yield call_on_operands(source, operation, "arithmetic.divide", is_likely)
    for call, reference in calls(source, "torch.div"):
        if len(call.args) == len(("left", "right")) and not call.keywords and _may_round(source, *call.args):
            yield point_to(source, reference, "arithmetic.divide", _is_likely_integer(source, call.args[0]))
    for call, method in method_calls(source, "div"):
        right = argument(call, "other", 0)
        is_a_method = not source.meanings.is_from(method, "torch", "operator")
        if right and is_a_method and lacks(call, "rounding_mode") and _may_round(source, method.value, right):
            is_likely = _is_likely_integer(source, method.value)
            yield pass_receiver_through(source, method, "arithmetic.dividend", is_likely)


def _may_round(source: Source, left: ast.AST, right: ast.AST) -> bool:
    is_float = _is_never_an_integer(left) or _is_never_an_integer(right)
    return not is_float and not _is_pythons_own(source, left) and not isinstance(right, ast.Starred)


def _is_never_an_integer(node: ast.AST) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow)):
        return _is_never_an_integer(node.left) or _is_never_an_integer(node.right)
    if isinstance(node, ast.Call):
        return last_word(node) in ("float", "double", "half", "mean", "std", "norm", "sqrt", "exp", "log", "Path")
    return isinstance(node, ast.JoinedStr) or isinstance(literal(node), (float, complex, str))


def _is_pythons_own(source: Source, node: ast.AST) -> bool:
    """Whether an expression is sure to be no tensor."""
    if isinstance(node, ast.BinOp):
        return _is_pythons_own(source, node.left) and _is_pythons_own(source, node.right)
    if isinstance(node, ast.Subscript):
        return last_word(node.value) in ("shape", "size")
    if isinstance(node, ast.Call):
        is_builtin = source.meanings.is_builtin(node.func, "int") or last_word(node) in ("len", "item", "size", "numel")
        return is_builtin or source.meanings.is_from(node.func, "math", "time", "numpy", "os")
    return literal(node) is not NO_LITERAL


def _is_likely_integer(source: Source, node: ast.expr) -> bool:
    # `layer_idx` is mostly Python's own number, unless the file gets indices from torch.
    finds_indices = bool(source.attributes(*_FINDING_INDICES))
    if (re.search if finds_indices else re.fullmatch)(_NAMES_INTEGERS, source.tree.text_of(node)):
        return True
    return any(_makes_integers(source, part) for origin in origins(source, node) for part in ast.walk(origin))


def _makes_integers(source: Source, node: ast.AST) -> bool:
    if not isinstance(node, ast.Call) or not isinstance(node.func, ast.Attribute):
        return False
    if source.meanings.is_one_of(node.func, "torch.tensor") and not node.keywords:
        numbers = (literal(each) for given in node.args for each in ast.walk(given))
        return {type(each) for each in numbers} - {object} == {int}
    return node.func.attr in _MAKING_INTEGERS


def sum_of_masks(source: Source) -> Iterator[Repair]:
    """Repairs each sum of two comparisons, unless it only serves as a mask again. There, True is what 2 was."""
    if "+" not in source.glance or not source.may_use("torch"):
        return
    for operation in source.tree.all(ast.BinOp):
        adds_to_a_mask = isinstance(operation.op, ast.Add) and _is_mask(source, operation.left)
        if adds_to_a_mask and _is_mask(source, operation.right) and not _only_selects(source, operation):
            yield pass_through(source, operation.left, "old_torch.countable")
    for update in source.tree.all(ast.AugAssign):
        name = update.target
        if isinstance(update.op, ast.Add) and isinstance(name, ast.Name) and _is_mask(source, name):
            function = source.scopes.function_of(name)
            reads = [each for each in source.scopes.reads[name.id] if source.scopes.function_of(each) is function]
            if _is_mask(source, update.value) and not all(_is_taken_as_a_mask(source, each) for each in reads):
                start, end = source.tree.span(name)
                converted = f"{name.id} = {GLOBAL_NAME}.old_torch.countable({name.id}); {name.id}"
                yield Repair(name, [Edit(start, end, converted)])


def _is_mask(source: Source, node: ast.expr) -> bool:
    def compares(origin: ast.AST) -> bool:
        return isinstance(origin, ast.Compare) or (isinstance(origin, ast.Call) and last_word(origin) in _COMPARING)

    return any(map(compares, origins(source, node)))


def _only_selects(source: Source, value: ast.AST) -> bool:
    reads = later_reads(source, value)
    if reads is not None:
        found = list(reads)
        return bool(found) and all(_is_taken_as_a_mask(source, each) for each in found)
    user = source.tree.parents[value]
    if isinstance(user, ast.BinOp) and isinstance(user.op, ast.Add):
        return _only_selects(source, user)
    return _is_taken_as_a_mask(source, value)


def _is_taken_as_a_mask(source: Source, value: ast.AST) -> bool:
    user = source.tree.parents[value]
    if isinstance(user, ast.Subscript):
        return user.value is not value
    if isinstance(user, ast.Attribute) and user.attr in ("unsqueeze", "expand", "expand_as", "view"):
        reshaped = call_of(source, user)
        return reshaped is not None and _is_taken_as_a_mask(source, reshaped)
    if isinstance(user, ast.UnaryOp):
        return isinstance(user.op, ast.Invert) and _is_taken_as_a_mask(source, user)
    return type(user).__name__ == "Index" or (isinstance(user, ast.Call) and last_word(user) in _TAKING_A_MASK)
