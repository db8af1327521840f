"""Whether a definition of today's is the one that an old release had, and not a namesake."""

import ast
import re
from collections import Counter
from functools import cache
from itertools import pairwise

# What a caller reaches without naming it.
_ENTRIES = ("__init__", "__call__", "forward")


def _words(node):
    """The words of its code, without docstrings, messages and annotations."""
    found = []
    for field, value in ast.iter_fields(node):
        if field not in ("annotation", "returns", "decorator_list"):
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, ast.AST):
                    found += _words(each)
                elif isinstance(each, int | float) or (isinstance(each, str) and re.fullmatch(r"\S+", each)):
                    found.append(each)
    return found


@cache
def _pairs(node):
    return Counter(pairwise([None, *_words(node)]))


def likeness(old, new):
    """How much of their code two definitions share, from 0 to 1."""
    if type(old) is not type(new):
        return 0
    if not isinstance(old, ast.FunctionDef | ast.ClassDef):
        return int(ast.dump(old) == ast.dump(new))
    return 2 * (_pairs(old) & _pairs(new)).total() / (_pairs(old).total() + _pairs(new).total())


@cache
def _parameters(function):
    """Those that go by place, and the default of each by its name."""
    arguments = function.args
    placed = [each.arg for each in (*arguments.posonlyargs, *arguments.args)]
    defaults = dict.fromkeys(placed) | dict(zip(reversed(placed), reversed(arguments.defaults), strict=False))
    defaults |= dict(zip((each.arg for each in arguments.kwonlyargs), arguments.kw_defaults, strict=True))
    return placed, {name: value and ast.unparse(value).rpartition("utils.")[2] for name, value in defaults.items()}


def _takes_the_calls_of(old, new):
    (old_placed, old_defaults), (new_placed, new_defaults) = _parameters(old), _parameters(new)
    return bool(
        new_placed[: len(old_placed)] == old_placed
        and (new.args.vararg or not old.args.vararg)
        and all(name in new_defaults and value in (None, new_defaults[name]) for name, value in old_defaults.items())
        and all(value or name in old_defaults for name, value in new_defaults.items())
    )


def _fields(node):
    return [each.target.id for each in node.body if isinstance(each, ast.AnnAssign) and node.decorator_list]


def keeps_signature(old, then, today, now):
    """Whether each parameter still has its name, its place and its default, and no new one is required.

    `then` is a definition in the release `old`, and `now` is one in `today`.
    """
    if isinstance(then.node, ast.FunctionDef) and isinstance(now.node, ast.FunctionDef):
        return _takes_the_calls_of(then.node, now.node)
    if isinstance(then.node, ast.ClassDef) and isinstance(now.node, ast.ClassDef):
        had, has = old.methods(then), today.methods(now)
        entries = had.keys() & _ENTRIES
        keeps_fields = _fields(now.node)[: len(_fields(then.node))] == _fields(then.node)
        return keeps_fields and all(name in has and _takes_the_calls_of(had[name], has[name]) for name in entries)
    return likeness(then.node, now.node) == 1
