"""The options that code states as the keywords of a call, such as `HParams(width=512)`. The code is not run."""

import ast
import re
import warnings
from contextlib import suppress
from typing import Any

_HOLDERS = r"(?i)h(yper)?_?param(eter)?s|(simple)?namespace|(e|easy|attr|dot|config)_?dict|munch|bunch"


def options_in_calls(text: str) -> dict[str, Any]:
    """The literal keywords of a Python file's calls that make a set of options. Of two with one name, the first."""
    if not re.search(_HOLDERS, text):
        return {}
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError):
        return {}
    options: dict[str, Any] = {}
    for node in ast.walk(tree):
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(_, name), _, keywords) if re.fullmatch(_HOLDERS, name):
                for each in keywords:
                    with suppress(ValueError, TypeError):  # it would have to be run
                        if each.arg:
                            options.setdefault(each.arg, ast.literal_eval(each.value))
    return options
