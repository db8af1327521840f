"""TorchScript's entry points. torch 2.16 dropped the public names, and kept the code behind them."""

from __future__ import annotations

import importlib
from typing import Any

import torch

_PRIVATE_MODULES = ("_script", "_trace", "_serialization", "_async", "_freeze")


def __getattr__(name: str) -> Any:
    if not name.startswith("_"):
        if hasattr(torch.jit, name):
            return getattr(torch.jit, name)
        for private in _PRIVATE_MODULES:
            module = importlib.import_module(f"torch.jit.{private}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"torch {torch.__version__} has no torch.jit.{name}, not even a private one")
