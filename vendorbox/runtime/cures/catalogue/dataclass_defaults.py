"""The cure for a dataclass's default that has no hash."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from vendorbox.runtime.cures.cure import EXACT, Cure
from vendorbox.runtime.cures.edits import Repair, point_to
from vendorbox.runtime.cures.syntax.calls import argument, call_of, method_of
from vendorbox.runtime.cures.syntax.nodes import NO_LITERAL, last_word, literal
from vendorbox.runtime.cures.syntax.source import Source
from vendorbox.runtime.cures.syntax.values import origins

_ARRAYS = tuple(f"numpy.{name}" for name in ("array", "asarray", "zeros", "ones", "eye", "arange", "linspace"))


def _may_have_an_unhashable_default(source: Source) -> bool:
    """Whether a file with dataclasses may make an array, or assigns a new instance of one of its own dataclasses."""
    if "dataclass" not in source.words:
        return False
    if any(map(source.may_mention, _ARRAYS)):
        return True
    classes = set(re.findall(r"(?s)dataclass\b.*?\bclass[\s\\]+(\w+)", source.glance))
    return not classes.isdisjoint(re.findall(r"=[\s(\\]*(\w+)[\s)\\]*\(", source.glance))


def _unhashable_default(source: Source) -> Iterator[Repair]:
    for reference in source.references("dataclasses.dataclass"):
        definition = source.tree.parents[call_of(source, reference.node) or reference.node]
        if isinstance(definition, ast.ClassDef) and reference.doubt is None:
            defaults = list(_computed_defaults(definition))
            if defaults:
                is_sure = any(_has_no_hash(source, each) for each in defaults)
                yield point_to(source, reference, "python.dataclass_defaults.dataclass", is_sure)


def _computed_defaults(definition: ast.ClassDef) -> Iterator[ast.expr]:
    for statement in definition.body:
        value = statement.value if isinstance(statement, ast.AnnAssign) else None
        if isinstance(value, ast.Call) and last_word(value) == "field":
            value = argument(value, "default")
        if value and literal(value) is NO_LITERAL and not isinstance(value, (ast.Tuple, ast.Lambda)):
            yield value


def _has_no_hash(source: Source, default: ast.expr) -> bool:
    """Whether a default is an array, or an instance of one of the file's dataclasses that compares by value."""
    if not isinstance(default, ast.Call):
        return False
    classes = (each for each in origins(source, default.func) if isinstance(each, ast.ClassDef))
    decorators = (each for one in classes if not method_of(one, "__hash__") for each in one.decorator_list)
    return source.meanings.is_one_of(default.func, *_ARRAYS) or any(
        last_word(each) == "dataclass" and not getattr(each, "keywords", None) for each in decorators
    )


CURES = (
    Cure(
        "dataclass-default",
        "A dataclass instance or an array as a field's default, which all instances share",
        "Python 3.11",
        EXACT,
        _unhashable_default,
        "mutable default",
        sign=_may_have_an_unhashable_default,
    ),
)
