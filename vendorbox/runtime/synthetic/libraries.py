"""The libraries that the helpers need, and that a lab's environment may lack."""

from __future__ import annotations

from importlib import import_module
from typing import Any

_DISTRIBUTIONS = {"PIL": "pillow"}


def library(module: str) -> Any:
    """Imports a library, or says which package to add."""
    top = module.partition(".")[0]
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        if error.name != top:
            raise
        advice = f"synthetic data needs it, so run `vendorbox add --package {_DISTRIBUTIONS.get(top, top)}`"
        raise ModuleNotFoundError(f"No module named {top!r}; {advice}", name=top) from None
