"""`inspect.getargspec` and its kin."""

from __future__ import annotations

import inspect
from typing import Any, Callable, Mapping, NamedTuple, Sequence


class ArgSpec(NamedTuple):
    """What `getargspec` gives."""

    args: list[str]
    varargs: str | None
    keywords: str | None
    defaults: tuple[Any, ...] | None


def getargspec(func: Any) -> ArgSpec:
    """A function's parameters. The original refused annotations, which the libraries that it asked have since got."""
    return ArgSpec(*inspect.getfullargspec(func)[:4])


def formatargspec(
    args: Sequence[str],
    varargs: str | None = None,
    varkw: str | None = None,
    defaults: Sequence[Any] | None = None,
    kwonlyargs: Sequence[str] = (),
    kwonlydefaults: Mapping[str, Any] | None = None,
    annotations: Mapping[str, Any] | None = None,
    *,
    formatvalue: Callable[[Any], str] = "={!r}".format,
) -> str:
    """The parameters as they stand in a `def`, with their parentheses."""
    values = {**dict(zip(reversed(args), reversed(defaults or ()))), **(kwonlydefaults or {})}
    kinds = {name: inspect.formatannotation(each) for name, each in (annotations or {}).items()}

    def written(name: str) -> str:
        return (
            name + (f": {kinds[name]}" if name in kinds else "") + (formatvalue(values[name]) if name in values else "")
        )

    star = [f"*{written(varargs)}"] if varargs else ["*"] * bool(kwonlyargs)
    parts = [*map(written, args), *star, *map(written, kwonlyargs or ()), *([f"**{written(varkw)}"] if varkw else [])]
    return f"({', '.join(parts)})" + (f" -> {kinds['return']}" if "return" in kinds else "")
