"""The cure that serves the attention of flash-attn and xformers from torch's own. It edits only imports."""

from __future__ import annotations

import ast
from typing import Iterator

from vendorbox.runtime.cures.cure import APPROXIMATE, BY_CONSENT, Cure
from vendorbox.runtime.cures.edits import REPLACEMENTS, Repair, replace
from vendorbox.runtime.cures.syntax.calls import call_of, calls
from vendorbox.runtime.cures.syntax.meanings import module_of
from vendorbox.runtime.cures.syntax.nodes import FUNCTIONS, literal
from vendorbox.runtime.cures.syntax.source import Source

_FLASH = tuple(
    f"flash_attn_{lengths}{packing}func"
    for lengths in ("", "varlen_", "unpadded_")
    for packing in ("", "qkvpacked_", "kvpacked_")
)
_PADDING = ("index_first_axis", "index_put_first_axis", "pad_input", "unpad_input", "unpad_input_with_lengths")
_MASKS = (
    *("AttentionBias", "LowerTriangularMask", "LowerTriangularMaskWithTensorBias"),
    *("LowerTriangularFromBottomRightMask", "BlockDiagonalMask", "BlockDiagonalCausalMask"),
    "BlockDiagonalCausalFromBottomRightMask",
)
CHOICES_OF_KERNEL = tuple(f"MemoryEfficientAttention{kind}Op" for kind in ("FlashAttention", "Cutlass"))
# Each module that has a stand-in, with the names that are served in it.
SERVED = {
    "flash_attn": _FLASH,
    "flash_attn.flash_attn_interface": _FLASH,
    "flash_attn.bert_padding": _PADDING,
    "xformers": (),
    "xformers.ops": ("memory_efficient_attention", "unbind", *_MASKS, *CHOICES_OF_KERNEL),
    "xformers.ops.fmha": ("memory_efficient_attention", *_MASKS, *CHOICES_OF_KERNEL),
    "xformers.ops.fmha.attn_bias": _MASKS,
}
_UNPAD = "flash_attn.bert_padding.unpad_input"
_RESULTS_WITH_LENGTHS = 5


def _imports_of_attention(source: Source) -> Iterator[Repair]:
    if source.words.isdisjoint(("flash_attn", "xformers")):
        return
    for statement in source.tree.all(ast.Import, ast.ImportFrom):
        assert isinstance(statement, (ast.Import, ast.ImportFrom))
        is_real_first = _has_a_way_around(source, statement)
        pieces = [piece for alias in statement.names for piece in _pieces(source, statement, alias, is_real_first)]
        if any(REPLACEMENTS in piece for piece in pieces):
            yield Repair(statement, [replace(source, statement, "; ".join(pieces))], certain=False)


def _pieces(source: Source, statement: ast.stmt, alias: ast.alias, is_real_first: bool) -> Iterator[str]:
    """The imports for one name. Where the real one comes first, the code learns of its absence as it always did."""
    word = alias.asname or alias.name.partition(".")[0]
    real = f"import {alias.name}" + (f" as {alias.asname}" if alias.asname else "")
    if isinstance(statement, ast.ImportFrom):
        module = module_of(statement)
        real = f"from {module} {real}"
        name = f"{module}.{alias.name}"
    else:
        module = alias.name
        name = module if alias.asname else word
    if module not in SERVED or is_real_first:
        yield real
    is_served = word == "*" or name in SERVED or alias.name in SERVED.get(module, ())
    if module in SERVED and (is_served or not is_real_first):
        if name == _UNPAD and _unpacks_the_lengths(source):
            name += "_with_lengths"
        wanted = {each: f"{module}.{each}" for each in SERVED[module]} if word == "*" else {word: name}
        for bound, full in wanted.items():
            yield f"from {REPLACEMENTS}.attention.names import {full.replace('.', '__')} as {bound}"


def _unpacks_the_lengths(source: Source) -> bool:
    assignments = (source.tree.parents[call] for call, _ in calls(source, _UNPAD))
    targets = (getattr(each.targets[0], "elts", ()) for each in assignments if isinstance(each, ast.Assign))
    return any(len(each) == _RESULTS_WITH_LENGTHS for each in targets)


def _has_a_way_around(source: Source, statement: ast.Import | ast.ImportFrom) -> bool:
    """Whether the code may do without this import: it notes the failure, or it asks later whether there was one."""
    guard = _guard_of(source, statement)
    if guard is None:
        return False
    if not isinstance(guard, ast.Try):
        return True
    words = {each.asname or each.name.partition(".")[0] for each in statement.names}
    steps = [*guard.body, *guard.orelse, *(step for handler in guard.handlers for step in handler.body)]
    reads = [name for word in words for name in source.scopes.reads.get(word, ())]
    is_only_silenced = all(_notes_nothing(step) for step in steps)
    return not (is_only_silenced and reads and all(_is_simply_called(source, each) for each in reads))


def _guard_of(source: Source, node: ast.AST) -> ast.AST | None:
    """The innermost statement that would catch a failure here. A handler's own imports are the last resort."""
    if source.is_guarded(node):
        for parent in source.tree.ancestors(node):
            if isinstance(parent, FUNCTIONS):
                break
            if isinstance(parent, ast.With) or (isinstance(parent, ast.Try) and node in parent.body):
                return parent
            node = parent
    return None


def _notes_nothing(step: ast.stmt) -> bool:
    if isinstance(step, ast.Assign):
        return all(literal(each) is None for each in getattr(step.value, "elts", [step.value]))
    if isinstance(step, (ast.Import, ast.ImportFrom)):
        modules = [module_of(step)] if isinstance(step, ast.ImportFrom) else [each.name for each in step.names]
        return all(each in SERVED for each in modules)
    return isinstance(step, (ast.Pass, ast.Expr))


def _is_simply_called(source: Source, node: ast.AST) -> bool:
    while isinstance(source.tree.parents[node], ast.Attribute):
        node = source.tree.parents[node]
    return call_of(source, node) is not None and not source.is_guarded(node)


CURES = (
    Cure(
        "attention-sdpa",
        "The attention of flash-attn and xformers, [from torch's own](#attention) where they cannot run",
        "",
        APPROXIMATE,
        _imports_of_attention,
        r"flash_attn|xformers|memory_efficient_attention|FlashAttention|must be on CUDA"
        r"|'NoneType' object is not callable|name '(un)?pad_input'",
        BY_CONSENT,
    ),
)
