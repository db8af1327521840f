"""Cures for what pandas has removed. A frame may come from anywhere, so they decide as the code runs."""

from __future__ import annotations

import ast
from typing import Iterator

from vendorbox.runtime.cures.cure import EXACT, Cure, showing
from vendorbox.runtime.cures.edits import Repair, name_argument, pass_receiver_through, pass_through
from vendorbox.runtime.cures.syntax.calls import argument, calls, method_calls
from vendorbox.runtime.cures.syntax.nodes import is_number, is_super, literal
from vendorbox.runtime.cures.syntax.source import Source
from vendorbox.runtime.cures.syntax.values import origins

_METHODS = ("append", "iteritems", "as_matrix", "get_values", "get_value", "set_value", "applymap")
_MAKERS = tuple(f"pandas.{name}" for name in ("DataFrame", "Series", "read_csv", "read_table", "read_excel", "concat"))
_OF_READERS = ("delim_whitespace", "error_bad_lines", "warn_bad_lines", "squeeze")


def _is_a_frame(source: Source, node: ast.expr) -> bool:
    makers = (each.func for each in origins(source, node) if isinstance(each, ast.Call))
    return any(source.meanings.is_one_of(each, *_MAKERS) for each in makers)


def _removed_method(source: Source) -> Iterator[Repair]:
    for call, method in method_calls(source, *_METHODS):
        if is_super(method.value) or source.meanings.is_from(method.value, "numpy", "six"):
            continue
        is_sure = bool(argument(call, "ignore_index")) or _is_a_frame(source, method.value)
        is_of_a_list = method.attr == "append" and isinstance(source.tree.parents[call], ast.Expr)  # that gives nothing
        if is_sure or not is_of_a_list:
            yield pass_receiver_through(source, method, "libraries.pandas_calls.with_old_methods", is_sure)


def _removed_argument(source: Source) -> Iterator[Repair]:
    for call, method in method_calls(source, "drop", "fillna"):
        is_old = argument(call, "method") if method.attr == "fillna" else _is_an_axis(argument(call, "", 1))
        if is_old and not is_super(method.value):
            is_sure = method.attr == "fillna" or _is_a_frame(source, method.value)
            yield pass_receiver_through(source, method, "libraries.pandas_calls.with_old_arguments", is_sure)
    for call, reference in calls(source, "pandas.concat"):
        if call.args[2:] == [] and argument(call, "", 1) and reference.doubt is None:
            yield Repair(call.func, name_argument(source, call, 1, "axis"))
    for call, reference in calls(source, "pandas.read_csv", "pandas.read_table"):
        if any(argument(call, name) for name in _OF_READERS):
            yield pass_through(source, reference.node, "libraries.pandas_calls.reading_as_before")


def _is_an_axis(node: ast.expr | None) -> bool:
    return is_number(node, 0) or is_number(node, 1) or literal(node) in ("index", "columns")


CURES = (
    Cure(
        "pandas-methods",
        "`append`, `iteritems`, `as_matrix`, `applymap`, `get_value` and `set_value` of frames and series",
        "pandas 1.0 to 3.0",
        EXACT,
        _removed_method,
        rf"(Frame|Series)' object has no attribute '({'|'.join(_METHODS)})'",
        sign=showing("pandas", "ignore_index=True", words=_METHODS),
    ),
    Cure(
        "pandas-arguments",
        "A positional axis in `drop` and `concat`, `fillna(method=…)`, and `read_csv`'s `delim_whitespace`, "
        "`error_bad_lines` and `squeeze`",
        "pandas 2.0 and 3.0",
        EXACT,
        _removed_argument,
        rf"(drop|concat)\(\) takes|unexpected keyword argument '(method|{'|'.join(_OF_READERS)})'",
        sign=showing("pandas", "fillna", words=("drop", "fillna", "concat", "read_csv", "read_table")),
    ),
)
