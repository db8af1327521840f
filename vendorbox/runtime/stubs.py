"""Modules that import, and raise when they are used: for what a repo imports and the lab never needs."""

from __future__ import annotations

from abc import ABCMeta
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from vendorbox.runtime.errors import BoxError


def _refuse(label: str) -> NoReturn:
    raise BoxError(
        f"`{label}` was used, but it is only a stub",
        hint="take it out of the box's `stubs`, and add the real package to its `requires`",
    )


def _member(label: str, name: str) -> type:
    # Tools probe for dunder names, and must find none. Repos log a version as they load.
    if name.startswith("__") and name != "__version__":
        raise AttributeError(name)
    return _Placeholder(name, (Exception,), {"_stands_for": f"{label}.{name}".lstrip(".")})


class _Placeholder(ABCMeta):
    """Any attribute of a stub.

    A class, so that it can be a base, an annotation or a name in `except`: none of those is a use.
    """

    _stands_for: str

    def __getattr__(cls, name: str) -> type:
        member = _member(cls._stands_for, name)
        setattr(cls, name, member)
        return member

    def _use(cls, *arguments: object, **options: object) -> NoReturn:
        _refuse(cls._stands_for)

    __call__ = __iter__ = __getitem__ = __enter__ = __exit__ = __float__ = __index__ = _use


class StubPath(list):  # type: ignore[type-arg]
    """A stub's `__path__`. The router asks it for submodules, and it has them all."""

    def __init__(self, label: str) -> None:
        self._label = label

    def find_spec(self, name: str) -> ModuleSpec:
        """A stub for the submodule of that name."""
        return stub_spec(name, f"{self._label}.{name.rpartition('.')[2]}".lstrip("."))


class StubModule(ModuleType):
    """A module that has every attribute, and raises when one is used."""

    def __init__(self, name: str, label: str) -> None:
        super().__init__(name)
        self._label = label
        self.__path__ = StubPath(label)

    def __getattr__(self, name: str) -> Any:
        return vars(self).setdefault(name, _member(self._label, name))

    def __call__(self, *arguments: object, **options: object) -> NoReturn:
        _refuse(self._label)


class _StubLoader:
    def __init__(self, label: str) -> None:
        self._label = label

    def create_module(self, spec: ModuleSpec) -> StubModule:
        return StubModule(spec.name, self._label)

    def exec_module(self, module: ModuleType) -> None:
        pass


def stub_spec(name: str, label: str) -> ModuleSpec:
    """The spec of a stub that is loaded as `name`, and that errors call `label`."""
    return ModuleSpec(name, _StubLoader(label))  # type: ignore[arg-type]
