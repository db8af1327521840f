"""Cures for the constructors of `torch.optim`. A class often comes from a config, so they decide as the code runs."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from vendorbox.runtime.cures.cure import EXACT, Cure, showing
from vendorbox.runtime.cures.edits import Repair, pass_receiver_through, pass_through
from vendorbox.runtime.cures.syntax.calls import argument, unpacks
from vendorbox.runtime.cures.syntax.nodes import FUNCTIONS, is_read, is_super, last_word, literal
from vendorbox.runtime.cures.syntax.source import Source

_SCHEDULER = re.compile(r"torch\.optim\.lr_scheduler\.\w+$")
_ADAM = re.compile(r"torch\.optim\.(\w+\.)?AdamW?$")
_LIKE_A_SCHEDULER = re.compile(r"[Ss]ched|LR|Plateau|Restarts|Warm[Uu]p|Anneal")
_LIKE_AN_OPTIMIZER = re.compile(r"Adam|[Oo]ptim|\bopt\b")
_LIKE_A_CLASS = re.compile(r"(?:^|_)(cls|class|type|kind|target|factory|ctor|constructor)_?$")
_SCRIPTING = ("script", "script_method", "script_if_tracing", "export")
_BETAS_PLACE = 2


def _constructor_and_class(source: Source, call: ast.Call) -> tuple[ast.expr, list[ast.expr]]:
    """What a call would construct with, and the expressions for its class: for `super().__init__`, the bases."""
    is_partial = last_word(call.func) == "partial" and argument(call, "", 0)
    callee = call.args[0] if is_partial else call.func
    if not (isinstance(callee, ast.Attribute) and callee.attr == "__init__"):
        return callee, [callee]
    return callee, _bases_around(source, call) if is_super(callee.value) else [callee.value]


def _bases_around(source: Source, node: ast.AST) -> list[ast.expr]:
    return next((each.bases for each in source.tree.ancestors(node) if isinstance(each, ast.ClassDef)), [])


def _is_torchs(source: Source, classes: list[ast.expr], name: re.Pattern[str]) -> bool:
    return any(name.match(each.name) and each.is_likely for node in classes for each in source.meanings.of(node))


def _is_named_like(source: Source, nodes: list[ast.expr], name: re.Pattern[str]) -> bool:
    return any(name.search(source.tree.text_of(node)) for node in nodes if not isinstance(node, ast.Starred))


def _hands_options_on(source: Source, call: ast.Call, callee: ast.expr) -> bool:
    """Whether a call gives `**options` to something that is only chosen as the code runs."""
    if all(each.arg for each in call.keywords):
        return False
    if isinstance(callee, ast.Attribute):
        return _LIKE_A_CLASS.search(callee.attr) is not None
    if isinstance(callee, ast.Name):
        bindings = source.scopes.reaching(callee)
        return not all(isinstance(each.node, (*FUNCTIONS, ast.ClassDef, ast.alias)) for each in bindings)
    return True


def _is_in_a_model(source: Source, call: ast.Call) -> bool:
    """Whether a call is in a `forward` or under a decorator of TorchScript, which could not compile a guess."""
    functions = (each for each in source.tree.ancestors(call) if isinstance(each, FUNCTIONS))
    return any(
        each.name == "forward" or any(last_word(one) in _SCRIPTING for one in each.decorator_list) for each in functions
    )


def _verbose_scheduler(source: Source) -> Iterator[Repair]:
    if "verbose" not in source.words and "**" not in source.glance and not _LIKE_A_SCHEDULER.search(source.glance):
        return
    for call in source.tree.all(ast.Call):
        given = argument(call, "verbose") or any(_may_be_verbose(each) for each in call.args[1:])
        if not (given or unpacks(call)):
            continue
        callee, classes = _constructor_and_class(source, call)
        is_torchs = _is_torchs(source, classes, _SCHEDULER)
        is_alike = _is_named_like(source, classes, _LIKE_A_SCHEDULER) or (
            argument(call, "verbose") and _is_named_like(source, call.args[:1], _LIKE_AN_OPTIMIZER)
        )
        if is_torchs or ((is_alike or _hands_options_on(source, call, callee)) and not _is_in_a_model(source, call)):
            is_sure = is_torchs and any(map(_is_verbose, [*call.args, *call.keywords]))
            is_sure |= is_torchs and last_word(callee) == "ReduceLROnPlateau" and _has_a_fifth_flag(call)
            yield pass_through(source, callee, "libraries.torch_optim.taking_verbose", is_sure)
    for attribute in source.attributes("verbose", "print_lr", "is_better"):
        owners = _bases_around(source, attribute) if last_word(attribute.value) == "self" else [attribute.value]
        if is_read(attribute) and _is_named_like(source, owners, _LIKE_A_SCHEDULER):
            is_sure = attribute.attr != "verbose" and _is_torchs(source, owners, _SCHEDULER)
            yield pass_receiver_through(source, attribute, "libraries.torch_optim.with_verbose", is_sure)


def _may_be_verbose(value: ast.expr) -> bool:
    return isinstance(literal(value), bool) or _is_verbose(value)


def _is_verbose(given: ast.AST) -> bool:
    return (given.arg if isinstance(given, ast.keyword) else last_word(given)) == "verbose"


def _has_a_fifth_flag(call: ast.Call) -> bool:
    """Before torch 1.7, `verbose` stood where `threshold` is now."""
    return isinstance(literal(argument(call, "", 4)), bool)


def _integer_betas(source: Source) -> Iterator[Repair]:
    if "**" not in source.glance and source.words.isdisjoint(("betas", "Adam", "AdamW")):
        return
    for call in source.tree.all(ast.Call):
        betas = argument(call, "betas", _BETAS_PLACE)
        kinds = {type(literal(each)) for each in getattr(betas, "elts", ())}
        if kinds == {float} or not (betas or unpacks(call)):
            continue
        callee, classes = _constructor_and_class(source, call)
        is_torchs = _is_torchs(source, classes, _ADAM)
        is_alike = _is_named_like(source, classes, _LIKE_AN_OPTIMIZER) and (unpacks(call) or "betas" in source.words)
        may_be = is_alike or argument(call, "betas") or _hands_options_on(source, call, callee)
        if is_torchs or (may_be and not _is_in_a_model(source, call)):
            yield pass_through(source, callee, "libraries.torch_optim.taking_any_betas", is_torchs and int in kinds)


CURES = (
    Cure(
        "scheduler-verbose",
        "A scheduler takes `verbose`, and has `print_lr` and `is_better`. torch's own print nothing",
        "torch 2.7",
        EXACT,
        _verbose_scheduler,
        r"keyword argument 'verbose'|attribute '(verbose|print_lr|is_better)'"
        r"|(LR|Scheduler|Plateau|Restarts)\.__init__\(\) takes",
        sign=showing(r"(?s)lr_scheduler.*(verbose|print_lr|is_better)", r"Plateau\([^()]*(True|False)"),
    ),
    Cure(
        "adam-betas",
        "Integers among the `betas` of `Adam` and `AdamW`",
        "torch 2.6",
        EXACT,
        _integer_betas,
        "betas must be either both floats",
        sign=showing(r"(?s)Adam.*([(\[]\s*0\s*,|,\s*0\s*[)\]])"),
    ),
)
