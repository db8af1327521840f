"""Pickles that a box or its block writes and reads carry plain names, as the repo's own do.

Python's pickler is written in C and goes straight to `sys.modules`, past the router.
"""

from __future__ import annotations

import io
import sys
from _pickle import Pickler as _Pickler
from _pickle import Unpickler as _Unpickler
from _pickle import dump as _dump
from _pickle import dumps as _dumps
from _pickle import load as _load
from _pickle import loads as _loads

from vendorbox.runtime.sandbox import authors
from vendorbox.runtime.sandbox.namespace import PACKAGE, Namespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _nearest_box() -> Namespace | None:
    asker = authors.nearest(sys._getframe().f_back)
    return asker.namespace if asker else None


class Unpickler(_Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        namespace = _nearest_box()
        return super().find_class((namespace and namespace.real_name(module)) or module, name)


def load(file: Any, **options: Any) -> Any:
    return Unpickler(file, **options).load()


def loads(data: Any, **options: Any) -> Any:
    return Unpickler(io.BytesIO(data), **options).load()


class Pickler(_Pickler):
    _namespace: Namespace | None = None

    def __init__(self, file: Any, *arguments: Any, **options: Any) -> None:
        self._namespace = _nearest_box()
        if self._namespace is not None:
            self._destination, file = file, io.BytesIO()
            self._written = file
        super().__init__(file, *arguments, **options)

    def dump(self, obj: Any) -> None:
        super().dump(obj)
        if self._namespace is not None:
            self._destination.write(_with_plain_names(self._written.getvalue(), self._namespace))
            self._written.seek(0)
            self._written.truncate()


def dump(obj: Any, file: Any, *arguments: Any, **options: Any) -> None:
    Pickler(file, *arguments, **options).dump(obj)


def dumps(obj: Any, *arguments: Any, **options: Any) -> bytes:
    data, namespace = _dumps(obj, *arguments, **options), _nearest_box()
    return data if namespace is None else _with_plain_names(data, namespace)


def _with_plain_names(data: bytes, namespace: Namespace) -> bytes:
    if PACKAGE.encode() not in data:
        return data
    import pickletools

    operations = [(opcode.name, argument, start) for opcode, argument, start in pickletools.genops(data)]
    ends = [start for _, _, start in operations[1:]] + [len(data)]
    pieces = []
    for (opcode, argument, start), end in zip(operations, ends):
        piece = data[start:end]
        if opcode == "FRAME":
            continue  # frames are optional, and their lengths would be wrong
        if opcode == "GLOBAL":
            module, _, rest = piece[1:].partition(b"\n")
            piece = b"c" + namespace.plain_name(module.decode()).encode() + b"\n" + rest
        elif opcode in ("SHORT_BINUNICODE", "BINUNICODE") and argument in sys.modules:
            name = namespace.plain_name(str(argument)).encode()
            piece = b"X" + len(name).to_bytes(4, "little") + name
        pieces.append(piece)
    return b"".join(pieces)


REPLACEMENTS = {_Pickler: Pickler, _Unpickler: Unpickler, _dump: dump, _dumps: dumps, _load: load, _loads: loads}
