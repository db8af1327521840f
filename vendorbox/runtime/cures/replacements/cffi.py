"""What a wrapper gets in place of its cffi module."""

from __future__ import annotations

from typing import NoReturn

from vendorbox.runtime.errors import BoxError


class Unbuilt:
    """Stands for a cffi module and each of its functions, and raises when one is called."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, function: str) -> Unbuilt:
        if function.startswith("_"):
            raise AttributeError(function)
        return Unbuilt(f"{self._name}.{function}")

    def __call__(self, *arguments: object) -> NoReturn:
        raise BoxError(
            f"`{self._name}` was called, but it is a cffi operator, which no torch since 1.0 can build",
            hint="choose another operator in the repo's options, or replace its wrapper with a patch",
        )
