"""The names of flash-attn and xformers, with `__` for each dot. The real library is used wherever it can run."""

from __future__ import annotations

import importlib
import re
from functools import lru_cache
from types import ModuleType
from typing import Any, NoReturn

import torch

from vendorbox.runtime.cures.catalogue.attention import CHOICES_OF_KERNEL, SERVED
from vendorbox.runtime.cures.replacements.attention import flash, memory_efficient
from vendorbox.runtime.cures.replacements.attention.plain import refuse

_VERSIONS = {"flash_attn": "2.6.3", "xformers": "0.0.28"}  # those whose interfaces are served
_CANNOT_RUN = re.compile("only supports? (Ampere|fp16)|No operator found|no kernel image")
_ABSENT = object()


def __getattr__(written: str) -> Any:
    """What an import gives. A name that is not served imports all the same, and raises when it is used."""
    name = re.sub(r"(?<=[^\W_])__(?=.)", ".", written)
    if name.partition(".")[0] not in _VERSIONS:
        raise AttributeError(written)
    found = _look_up(name)
    return globals().setdefault(written, _refusing(name) if found is _ABSENT else found)


@lru_cache(maxsize=None)
def _real(name: str) -> Any:
    module, _, word = name.rpartition(".")
    try:
        found = getattr(importlib.import_module(module), word, _ABSENT)
        return importlib.import_module(name) if found is _ABSENT and not word.startswith("__") else found
    except Exception:  # it is not installed, or its binary is for another torch
        return _ABSENT


@lru_cache(maxsize=None)
def _look_up(name: str) -> Any:
    module, _, word = name.rpartition(".")
    if name in SERVED:
        return _Module(name)
    if word == "__version__" and module in _VERSIONS and _real(name) is _ABSENT:
        return _VERSIONS[module]
    if word not in SERVED[module]:
        return _real(name)
    own = None if word in CHOICES_OF_KERNEL else getattr(flash if "flash_attn" in module else memory_efficient, word)
    if own is None or isinstance(own, type):
        return own if _real(name) is _ABSENT else _real(name)
    return _Function(name, own)


class _Module(ModuleType):
    def __getattr__(self, word: str) -> Any:
        found = _look_up(f"{self.__name__}.{word}") if word == "__version__" or word[:2] != "__" else _ABSENT
        if found is _ABSENT:
            raise AttributeError(f"the cure `attention-sdpa` does not serve {self.__name__}.{word}")
        return found


class _Function:
    """Calls the real function if that can take the tensors, and otherwise the one that torch computes."""

    def __init__(self, name: str, own: Any) -> None:
        self._name = name
        self.__name__ = name.rpartition(".")[2]
        self.__wrapped__ = own

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        given = (each for each in (*arguments, *options.values()) if isinstance(each, torch.Tensor))
        if any(each.is_cuda for each in given) and _real(self._name) is not _ABSENT:
            try:
                return _real(self._name)(*arguments, **options)
            except RuntimeError as error:
                if not _CANNOT_RUN.search(str(error)):
                    raise
        return self.__wrapped__(*arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _look_up, (self._name,)


def _refusing(name: str) -> type:
    def use(*_: object, **__: object) -> NoReturn:
        refuse(name)

    return type(name.rpartition(".")[2], (), {"__new__": use})  # a class, since it may be a base
