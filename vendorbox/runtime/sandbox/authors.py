"""Who wrote an import."""

from __future__ import annotations

import builtins
import sys
from importlib.machinery import SourceFileLoader
from types import FunctionType

from vendorbox.runtime.import_locks import reads_stored_name
from vendorbox.runtime.sandbox import blocks, places
from vendorbox.runtime.sandbox.namespace import Namespace, namespace_of
from vendorbox.runtime.sandbox.places import LAB, LIBRARY

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import FrameType
    from typing import Any

GENERATED = "generated"  # code with no file, as from `exec`: it speaks for whoever runs it

# Their names come from a `__module__`, or are read in another process, where no block is open.
_GO_BY_REAL_NAMES = ("multiprocessing.", "torch._dynamo.", "torch._inductor.", "torch.distributed.")
# These ask for the module of an object that they hold, or that they have stored.
_FOLLOW_OBJECTS = ("multiprocessing", "torch", "dill", "cloudpickle", "joblib", "numba", "IPython")
_FUNCTIONS_THAT_FOLLOW_OBJECTS = ("save_global", "whichmodule", "walk_packages", "__getattr__")

_by_file: dict[object, Namespace | str] = {}
scripts: dict[str, Namespace] = {}  # main scripts that run as a box's, wherever they lie
MAIN = "__main__"  # among them, if the whole interpreter is a box's


class Asker:
    """A box that an import is routed to. Code in a block still sees the lab's modules; a box's does not."""

    __slots__ = ("namespace", "sees_lab")

    def __init__(self, namespace: Namespace, *, sees_lab: bool) -> None:
        self.namespace = namespace
        self.sees_lab = sees_lab


class AuthoredLoader(SourceFileLoader):
    """As the `__loader__` in some globals, it tells the router which box wrote the code that has them."""

    def __init__(self, name: str, path: str, namespace: Namespace) -> None:
        self.name = name
        self.path = path
        self.namespace = namespace


def call_as(namespace: Namespace, function: Any, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    """Calls a function from a frame that counts as the box's own code."""
    scope = {"__loader__": AuthoredLoader("", "", namespace), "__builtins__": builtins, "__name__": __name__}
    return FunctionType(_call.__code__, scope)(function, arguments, options)


def _call(function: Any, arguments: Sequence[Any], options: dict[str, Any]) -> Any:
    return function(*arguments, **options)


def is_modules_own_name(name: object) -> bool:
    """Whether this very string was taken from a loaded module, as a `__module__` is, and was not written by someone.

    The finder gives each module that keeps its plain name a string of its own.
    """
    return isinstance(name, str) and name is getattr(sys.modules.get(name), "__dict__", {}).get("__name__")


def follows_objects(frame: FrameType) -> bool:
    """Whether the frame is a library's that looks up where an object lives, and not a name that its caller chose."""
    if reads_stored_name(frame):
        return True
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    is_listed = package in _FOLLOW_OBJECTS or frame.f_code.co_name in _FUNCTIONS_THAT_FOLLOW_OBJECTS
    return is_listed and author_of(frame.f_globals) is LIBRARY


def author_of(scope: dict[str, Any]) -> Namespace | str:
    """The author of the code that has these globals."""
    loader = scope.get("__loader__")
    if isinstance(loader, AuthoredLoader):
        return loader.namespace
    file = scope.get("__file__")
    if not isinstance(file, str):
        if scope.get("__name__") == "__main__":
            return scripts.get(MAIN, LAB)
        return LIBRARY if scope.get("__spec__") else GENERATED
    author = scripts.get(file) or _by_file.get(file)
    if author is None:
        owner = places.owner_of_file(file)
        author = _by_file[file] = owner if isinstance(owner, str) else namespace_of(owner)
    return author


def box_that_wrote(thing: object) -> Namespace | None:
    """The box that a function, a class or an object's class comes from."""
    module = sys.modules.get(getattr(thing, "__module__", ""))
    author = author_of(getattr(thing, "__globals__", None) or getattr(module, "__dict__", {}))
    return author if isinstance(author, Namespace) else None


def asker_of_statement(frame: FrameType) -> Asker | None:
    """The box to route to, for an import that the frame's own code spells out."""
    block = blocks.block_around(frame)
    author = author_of(frame.f_globals)
    if block is not None:
        return Asker(block, sees_lab=True)
    if isinstance(author, Namespace):
        return Asker(author, sees_lab=False)
    return nearest(frame) if author is GENERATED else None


def nearest(frame: FrameType | None, top: str = "") -> Asker | None:
    """The nearest box or block on the stack, for a name that a library looks up on someone's behalf."""
    through_lab = False
    while frame is not None:
        block = blocks.block_held_by(frame)
        if block is not None:
            return Asker(block, sees_lab=True)
        author = author_of(frame.f_globals)
        if isinstance(author, Namespace):
            # Past a function of the lab's, the box is only calling back.
            return None if through_lab else Asker(author, sees_lab=False)
        if author is not GENERATED:
            module = f"{frame.f_globals.get('__name__')}."
            if module == "__main__." and MAIN in scripts:
                return Asker(scripts[MAIN], sees_lab=True)  # a tool, such as unittest, under `run --box`
            if blocks.is_top_level(frame) or module.startswith(_GO_BY_REAL_NAMES):
                return None
            if frame.f_code.co_name in ("save_global", "whichmodule"):
                return None  # a pickler written in Python, checking a `__module__`
            if author is LIBRARY and module.startswith(top + "."):
                return None  # a library that looks up a part of itself
            through_lab = through_lab or author is LAB
        frame = frame.f_back
    return None


def asker_of_call(frame: FrameType, name: str) -> Asker | None:
    """The box to route to, for a call such as `import_module(name)` in this frame."""
    if author_of(frame.f_globals) is LIBRARY:
        return nearest(frame, name.partition(".")[0])
    asker = asker_of_statement(frame)
    if asker is None or asker.sees_lab or asker.namespace.real_name(name):
        return asker
    # A box that others need is their library, and builds the classes that their configs name.
    outer = frame.f_back
    while outer is not None and not blocks.is_top_level(frame):
        user = blocks.block_held_by(outer) or author_of(outer.f_globals)
        if isinstance(user, Namespace) and asker.namespace.box in user.needed and user.real_name(name):
            return Asker(user, sees_lab=False)
        frame = outer
        outer = outer.f_back
    return asker
