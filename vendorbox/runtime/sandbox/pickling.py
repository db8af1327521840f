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
from vendorbox.runtime.sandbox.namespace import OUTSIDE, PACKAGE, Namespace, top_level_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

UnroutedPickler = _Pickler
UnroutedUnpickler = _Unpickler
unrouted_dumps = _dumps
unrouted_loads = _loads


def _nearest_box() -> Namespace | None:
    asker = authors.nearest(sys._getframe().f_back)
    return asker.namespace if asker else None


class Unpickler(_Unpickler):
    """An unpickler that looks for a class among the modules of the nearest box first."""

    __slots__ = ()  # so that it can become the base of a subclass that exists already

    def find_class(self, module: str, name: str) -> Any:
        namespace = _nearest_box()
        return super().find_class((namespace and namespace.real_name(module)) or module, name)


def load(file: Any, **options: Any) -> Any:
    """`pickle.load`, with names as the nearest box means them."""
    return Unpickler(file, **options).load()


def loads(data: Any, **options: Any) -> Any:
    """`pickle.loads`, with names as the nearest box means them."""
    return Unpickler(io.BytesIO(data), **options).load()


class Pickler(_Pickler):
    """A pickler that writes the plain names of the nearest box's modules."""

    _namespace: Namespace | None = None

    def __init__(self, file: Any, *arguments: Any, **options: Any) -> None:
        self._namespace = _nearest_box()
        if self._namespace is not None:
            self._destination = file
            file = io.BytesIO()
            self._written = file
        super().__init__(file, *arguments, **options)

    def dump(self, obj: Any) -> None:
        """Writes a pickle. In a box's own code, it names the box's modules as the box does."""
        super().dump(obj)
        if self._namespace is not None:
            self._destination.write(_as_the_box_names_them(self._written.getvalue(), self._namespace))
            self._written.seek(0)
            self._written.truncate()


def dump(obj: Any, file: Any, *arguments: Any, **options: Any) -> None:
    """`pickle.dump`, with the plain names of the nearest box's modules."""
    Pickler(file, *arguments, **options).dump(obj)


def dumps(obj: Any, *arguments: Any, **options: Any) -> bytes:
    """`pickle.dumps`, with the plain names of the nearest box's modules."""
    data = _dumps(obj, *arguments, **options)
    namespace = _nearest_box()
    return data if namespace is None else _as_the_box_names_them(data, namespace)


REPLACEMENTS = {_Pickler: Pickler, _Unpickler: Unpickler, _dump: dump, _dumps: dumps, _load: load, _loads: loads}


def rebase_unpicklers() -> list[str]:
    """Routes the unpicklers that were defined before the first `use`, such as dill's, and gives their modules."""
    earlier = [cls for cls in _Unpickler.__subclasses__() if cls is not Unpickler]
    for cls in earlier:
        cls.__bases__ = tuple(Unpickler if base is _Unpickler else base for base in cls.__bases__)
    return [cls.__module__ for cls in earlier]


def route_python_pickler(pickler: Any) -> None:
    """Makes `pickle._Pickler`, on which dill and joblib are built, write plain names too."""
    original = pickler.save_global

    def save_by_name(self: Any, obj: Any, name: str | None = None) -> None:
        namespace = _nearest_box()
        module = getattr(obj, "__module__", None)
        attribute = name or getattr(obj, "__qualname__", "")
        if namespace and module and getattr(sys.modules.get(module), attribute, None) is obj:
            written = name_in_pickle(module, namespace)
            if written != module:
                self.write(_global(written, attribute))
                self.memoize(obj)
                return
        original(self, obj, name)

    pickler.save_global = pickler.dispatch[type(save_by_name)] = save_by_name


def name_in_pickle(module: str, namespace: Namespace) -> str:
    """A module's name in a box's pickle. The lab's `utils` is marked, or it would come back as the box's."""
    return namespace.plain_name(module) if namespace.real_name(module) in (None, module) else f"{OUTSIDE}.{module}"


def _global(module: str, name: str) -> bytes:
    return f"c{module}\n{name}\n".encode()


def _as_the_box_names_them(data: bytes, namespace: Namespace) -> bytes:
    taken = [top for top in {*namespace.homes, *top_level_names(namespace.box)} if top in sys.modules]
    if not any(word.encode() in data for word in [PACKAGE, *(top for top in taken if namespace.homes.get(top) != top)]):
        return data
    import pickletools

    operations = [(opcode.name, argument, start) for opcode, argument, start in pickletools.genops(data)]
    ends = [start for _, _, start in operations[1:]] + [len(data)]
    pieces = []
    memo: dict[Any, Any] = {}
    pushed: tuple[Any, Any] = (None, None)  # the last two values, which is all that STACK_GLOBAL takes
    for (opcode, argument, start), end in zip(operations, ends):
        piece = data[start:end]
        if opcode == "FRAME":
            continue  # frames are optional, and their lengths would be wrong
        if opcode == "GLOBAL":
            module, name = piece[1:].decode().split("\n")[:2]
            piece = _global(name_in_pickle(module, namespace), name)
        elif opcode == "STACK_GLOBAL" and name_in_pickle(pushed[0] or "", namespace).startswith(OUTSIDE):
            piece = b"00" + _global(f"{OUTSIDE}.{pushed[0]}", pushed[1])  # the strings may be data too, so pop them
        elif opcode in ("SHORT_BINUNICODE", "BINUNICODE") and argument in sys.modules:
            plain = namespace.plain_name(str(argument)).encode()
            piece = b"X" + len(plain).to_bytes(4, "little") + plain
        if opcode == "MEMOIZE":
            memo[len(memo)] = pushed[1]
        else:
            pushed = (pushed[1], memo.get(argument) if opcode.endswith("GET") else argument)
        pieces.append(piece)
    return b"".join(pieces)
