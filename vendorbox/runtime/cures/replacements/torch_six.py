"""`torch._six` as it was under Python 3, with the names of all its releases."""

from __future__ import annotations

import builtins
import collections.abc
import io
import math
import queue  # noqa: F401
import sys
from typing import Any

PY2 = False
PY3 = True
PY37 = sys.version_info[:2] == (3, 7)

inf = math.inf
nan = math.nan
string_classes = (str, bytes)
int_classes = int
container_abcs = collections.abc
FileNotFoundError = builtins.FileNotFoundError
StringIO = io.StringIO
imap = map
exec_ = exec


def with_metaclass(meta: Any, *bases: type) -> type:
    """A base that gives its subclass this metaclass and these bases, and then drops out."""

    class Deferred(type):
        def __new__(cls, name: str, _: object, body: dict[str, Any]) -> Any:
            return meta(name, bases, body)

    return type.__new__(Deferred, "temporary_class", (), {})


def raise_from(value: BaseException, from_value: BaseException | None) -> None:
    """The statement `raise value from from_value`, which Python 2 lacked."""
    raise value from from_value


def get_function_from_type(cls: type, name: str) -> Any:
    """A class's plain function of this name, or None."""
    return getattr(cls, name, None)


def istuple(value: object) -> bool:
    """Whether the value is a tuple, or one of torch's named results."""
    return isinstance(value, tuple) or type(value).__module__ == "torch.return_types"


def bind_method(function: Any, instance: object, cls: type) -> Any:
    """The function as a method of the instance."""
    return function.__get__(instance, cls)
