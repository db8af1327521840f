"""Finds each `.view` that a copy can stand in for.

A reshape copies a tensor whose layout allows no view. That is the same only if nobody writes through either of the
two, or if nobody can see the original any more. A view that the function returns becomes a copy that refuses writes.
Any other place is left to torch, whose error says what is wrong.
"""

from __future__ import annotations

import ast
from typing import Any, Iterator

from vendorbox.runtime.cures.edits import Repair, pass_receiver_through
from vendorbox.runtime.cures.syntax.calls import argument, call_of, method_calls
from vendorbox.runtime.cures.syntax.nodes import is_number, is_read, last_word, literal
from vendorbox.runtime.cures.syntax.source import Source
from vendorbox.runtime.cures.syntax.values import later_reads, origins

# What becomes of a tensor, from the harmless to the fatal.
_READ, _RETURNED, _HANDED_ON, _WRITTEN = range(4)

_FACTS = ("shape", "size", "dim", "numel", "dtype", "device", "ndim")
_TRANSPOSES = ("t", "transpose", "permute")
# Methods, and torch's functions, whose result may share memory with the tensor that they are given.
_SHARING = frozenset(
    """
    as_strided as_tensor bool byte chunk contiguous cpu cuda detach diagonal double dropout expand expand_as flatten
    float from_numpy half int long movedim narrow numpy permute ravel reshape reshape_as select split squeeze swapaxes t
    to transpose type type_as unbind unflatten unfold unsqueeze view view_as Variable Parameter
    """.split()  # noqa: SIM905
)
# Methods that only read their arguments.
_READING = frozenset(
    """
    addmm bmm copy_ div div_ dot eq equal expand_as gather ge gt index_select le lt masked_fill masked_fill_
    masked_select matmul mm mul mul_ add_ sub_ ne reshape_as scatter scatter_ sub type_as view_as
    """.split()  # noqa: SIM905
)
_SIZES = (ast.Tuple, ast.List, ast.Starred)
_CONTAINERS = (ast.Tuple, ast.List, ast.Starred, ast.IfExp, ast.ListComp, ast.GeneratorExp)


def view_as_a_shape(source: Source) -> Iterator[Repair]:
    """Repairs each `.view` that takes sizes, where that is exact. NumPy's, and torch's with a dtype, take none."""
    for call, method in method_calls(source, "view"):
        takes_sizes = len(call.args) > 1 or any(is_number(each, -1) or isinstance(each, _SIZES) for each in call.args)
        replacement = _replacement_for(source, call, method.value) if takes_sizes else None
        if replacement:
            yield pass_receiver_through(source, method, replacement, _is_transposed(source, method.value))


def _is_transposed(source: Source, receiver: ast.expr) -> bool:
    if isinstance(receiver, ast.Subscript):  # the much-copied `accuracy`
        return "topk" in source.words and any(method_calls(source, "t"))
    return isinstance(receiver, ast.Call) and last_word(receiver) in _TRANSPOSES


def _replacement_for(source: Source, view: ast.Call, receiver: ast.expr) -> str | None:
    fate = _fate(source, view, set())
    base = _base_of(source, receiver)
    later = _later_fates(source, base, view)
    if _WRITTEN in later and later_reads(source, view) is not None:
        return None
    if fate == _READ or (not later and _is_new(source, base, set())):
        return "tensors.viewable"
    is_for_a_layer = (
        fate == _HANDED_ON and not later and not isinstance(base, ast.Attribute) and _in_forward(source, view)
    )
    return "tensors.viewable_to_read" if fate == _RETURNED or is_for_a_layer else None


def _in_forward(source: Source, node: ast.AST) -> bool:
    return "forward" in source.definition_of(node).rpartition(".")[2]


def _base_of(source: Source, tensor: ast.AST) -> ast.AST:
    """The expression whose memory a chain of slices, transposes and the like may share."""
    if isinstance(tensor, ast.Subscript) or (isinstance(tensor, ast.Attribute) and tensor.attr in ("T", "data")):
        return _base_of(source, tensor.value)
    if isinstance(tensor, ast.Call) and last_word(tensor) in _SHARING:
        if source.meanings.is_from(tensor.func, "torch") and tensor.args:
            return _base_of(source, tensor.args[0])
        if isinstance(tensor.func, ast.Attribute):
            return _base_of(source, tensor.func.value)
    return tensor


def _is_new(source: Source, base: ast.AST, seen: set[ast.AST]) -> bool:
    """Whether the function has just computed a tensor, so that it is no weight, buffer or argument of anybody's."""
    if isinstance(base, (ast.BinOp, ast.UnaryOp, ast.Compare)) or base in seen:
        return True
    if isinstance(base, ast.Call):
        word = last_word(base)
        computes = source.meanings.is_from(base.func, "torch") or word in (*_READING, "clone")
        return computes and not word.endswith("_")
    if not isinstance(base, ast.Name) or not is_read(base):
        return False
    function = source.scopes.function_of(base)
    bindings = source.scopes.reaching(base)
    # It must be a local variable, which nothing else has been given before.
    if not bindings or any(each.scope is not function or _is_shared(source, each.node, base) for each in bindings):
        return False
    return all(_is_new(source, _base_of(source, each), seen | {base}) for each in origins(source, base))


def _is_shared(source: Source, target: ast.AST, mention: ast.Name) -> bool:
    others = (each for each in _mentions_of(source, target) if each is not mention)
    return any(not is_read(each) or _fate(source, each, set()) != _READ for each in others)


def _later_fates(source: Source, base: ast.AST, view: ast.Call) -> set[int]:
    """What the function goes on to do with the original. Asking for its shape does not count."""
    if isinstance(base, ast.Name):
        mentions: list[Any] = [each for one in source.scopes.reaching(base) for each in _mentions_of(source, one.node)]
    else:
        same_word = source.attributes(base.attr) if isinstance(base, ast.Attribute) else []
        mentions = [each for each in same_word if source.tree.text_of(each) == source.tree.text_of(base)]
    function, after = source.scopes.function_of(view), source.tree.span(view).end
    return {
        _fate(source, each, set()) if is_read(each) else _WRITTEN
        for each in mentions
        if source.scopes.function_of(each) is function
        and source.tree.span(each).start >= after
        and last_word(source.tree.parents[each]) not in _FACTS
    }


def _mentions_of(source: Source, target: ast.AST) -> list[ast.Name]:
    """The places that read the value of a variable or a parameter, or update it in place."""
    word = getattr(target, "id", None) or getattr(target, "arg", "")
    updates = (each.target for each in source.tree.all(ast.AugAssign))
    mentions = [*source.scopes.reads.get(word, ()), *(each for each in updates if getattr(each, "id", None) == word)]
    names = (each for each in mentions if isinstance(each, ast.Name))
    return [each for each in names if any(binding.node is target for binding in source.scopes.reaching(each))]


def _fate(source: Source, tensor: ast.AST, seen: set[ast.AST]) -> int:
    """The worst that the function does to an expression's memory."""
    if tensor in seen:
        return _READ
    seen.add(tensor)
    user = source.tree.parents[tensor]
    if isinstance(user, ast.Assign):
        return _fate_of_variable(source, user, seen)
    if isinstance(user, (ast.Attribute, ast.Subscript)) and user.value is tensor:
        return _fate_of_part(source, user, seen)
    if isinstance(user, _CONTAINERS):
        return _fate(source, user, seen)
    if isinstance(user, ast.keyword):
        return _WRITTEN if user.arg == "out" else _fate_of_argument(source, tensor, source.tree.parents[user], seen)
    if isinstance(user, ast.Call):
        return _fate_of_argument(source, tensor, user, seen)
    if isinstance(user, (ast.For, ast.comprehension)):
        return max(_HANDED_ON, *(_fate_of_name(source, each, seen) for each in _names_in(user.target)))
    if isinstance(user, (ast.Return, ast.Yield, ast.Lambda)):
        return _RETURNED
    is_consumed = isinstance(user, (ast.BinOp, ast.UnaryOp, ast.Compare, ast.AugAssign, ast.Expr, ast.Subscript))
    return _READ if is_consumed or type(user).__name__ in ("Index", "FormattedValue") else _HANDED_ON


def _fate_of_variable(source: Source, assignment: ast.Assign, seen: set[ast.AST]) -> int:
    worst = _READ if source.scopes.function_of(assignment) else _RETURNED
    for target in (each for top in assignment.targets for each in getattr(top, "elts", [top])):
        if isinstance(target, ast.Attribute):
            return _WRITTEN  # it is kept, and later writes to the original would not show in it
        worst = max(worst, _fate_of_name(source, target, seen) if isinstance(target, ast.Name) else _HANDED_ON)
    return worst


def _fate_of_name(source: Source, target: ast.Name, seen: set[ast.AST]) -> int:
    fates = (_fate(source, each, seen) if is_read(each) else _WRITTEN for each in _mentions_of(source, target))
    return max(fates, default=_READ)


def _names_in(target: ast.AST) -> list[ast.Name]:
    return [each for each in ast.walk(target) if isinstance(each, ast.Name)]


def _fate_of_part(source: Source, part: ast.Attribute | ast.Subscript, seen: set[ast.AST]) -> int:
    """The fate of a tensor of which a slice, an attribute or a method is taken."""
    if not is_read(part):
        return _WRITTEN
    call = call_of(source, part)
    if call is None:
        return _READ if last_word(part) in _FACTS else _fate(source, part, seen)
    if _is_in_place(call):
        return _WRITTEN
    return _fate(source, call, seen) if last_word(call) in _SHARING else _READ


def _fate_of_argument(source: Source, tensor: ast.AST, call: ast.AST, seen: set[ast.AST]) -> int:
    if not isinstance(call, ast.Call):
        return _HANDED_ON
    word = last_word(call)
    if source.meanings.is_from(call.func, "torch"):
        is_first = not call.args or call.args[0] is tensor
        is_initialiser = any(".init." in each.name for each in source.meanings.of(call.func))
        if is_first and (_is_in_place(call) or is_initialiser):
            return _WRITTEN
        return _fate(source, call, seen) if is_first and word in _SHARING else _READ
    if word in (*_READING, "len", "print", "float", "int") or "loss" in word.lower() or "criterion" in word:
        return _READ
    if _is_in_place(call):
        return _WRITTEN
    # A layer or a method is Python, which a guarded copy can watch. Another function may be compiled.
    return _RETURNED if source.tree.text_of(call.func).startswith("self.") else _HANDED_ON


def _is_in_place(call: ast.Call) -> bool:
    word = last_word(call)
    inplace = argument(call, "inplace")
    by_option = inplace is not None and literal(inplace) is not False
    by_place = word in ("relu", "relu6", "silu") and any(literal(each) is True for each in call.args)
    return by_option or by_place or (word.endswith("_") and word != "requires_grad_")
