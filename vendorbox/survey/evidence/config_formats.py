"""Reads one config file as it stands: YAML, JSON, TOML, or the plain assignments of a Python file, which is not run."""

import ast
import json
import operator
import re
import tomllib
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import yaml

SUFFIXES = (".yaml", ".yml", ".json", ".toml", ".py")

_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mult: operator.mul,
}
_LARGEST_FACTOR = 10_000  # `[0] * n` must not fill the memory


class _Loader(yaml.SafeLoader):
    """Reads `1e-4` as a number, as YAML 1.2 and OmegaConf do, and passes over tags."""


def _without_tag(loader: yaml.SafeLoader, _: str, node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return loader.construct_mapping(node, deep=True)
    return loader.construct_sequence(node, deep=True) if isinstance(node, yaml.SequenceNode) else node.value


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)
_Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)
_Loader.add_multi_constructor("", _without_tag)


def parse_config(path: str, text: str) -> Any:
    """A file's values, by its suffix. It raises ValueError for one that does not parse."""
    try:
        if path.endswith(".py"):
            return _assignments(text)
        if path.endswith(".json"):
            return json.loads(text)
        return tomllib.loads(text) if path.endswith(".toml") else yaml.load(text, _Loader)
    except (yaml.YAMLError, SyntaxError, RecursionError) as error:
        raise ValueError(str(error)) from error


def _assignments(text: str) -> dict[str, Any]:
    with warnings.catch_warnings(action="ignore"):
        statements = ast.parse(text).body
    values: dict[str, Any] = {}
    for statement in statements:
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                with suppress(ValueError, TypeError, LookupError, ArithmeticError):  # it would have to be run
                    values[name] = _evaluate(value, values)
    return values


def _evaluate(node: ast.expr, names: dict[str, Any]) -> Any:
    match node:
        case ast.Name(name):
            return names[name]
        case ast.Call(ast.Name("dict"), [], keywords):
            table: dict[str, Any] = {}
            for each in keywords:
                value = _evaluate(each.value, names)
                table.update({each.arg: value} if each.arg else value)
            return table
        case ast.Dict(keys, values) if all(keys):
            return {
                _evaluate(key, names): _evaluate(value, names) for key, value in zip(keys, values, strict=True) if key
            }
        case ast.List(items):
            return [_evaluate(each, names) for each in items]
        case ast.Tuple(items):
            return tuple(_evaluate(each, names) for each in items)
        case ast.BinOp(left, sign, right):
            sides = _evaluate(left, names), _evaluate(right, names)
            if isinstance(sign, ast.Mult) and any(isinstance(each, int) and each > _LARGEST_FACTOR for each in sides):
                raise ValueError("too large")
            return _OPERATORS[type(sign)](*sides)
    return ast.literal_eval(node)
