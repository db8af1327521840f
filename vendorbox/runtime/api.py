"""What `import vendorbox` offers. Each function imports its machinery when it is first called."""

from __future__ import annotations

import sys

from vendorbox.runtime.boxes import Box
from vendorbox.runtime.errors import BoxError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from vendorbox.runtime.sandbox.blocks import Block

__all__ = ["Box", "BoxError", "box", "load", "provenance", "use"]


def use(name: str) -> Block:
    """A `with` block in which the names of box `name` win over the lab's and installed ones."""
    from vendorbox.runtime import sandbox
    from vendorbox.runtime.sandbox.blocks import Block

    return Block(sandbox.enter(name))


def load(name: str, target: str) -> Any:
    """`"models.net:Net"` from box `name`, or the module itself if `target` has no colon."""
    from vendorbox.runtime import sandbox

    module, _, attributes = target.partition(":")
    found = sandbox.import_module(sandbox.enter(name), module)
    for attribute in filter(None, attributes.split(".")):
        found = getattr(found, attribute)
    return found


def box(name: str) -> Box:
    """Where box `name` lies and what it is pinned to. Nothing is imported."""
    from vendorbox.runtime.state import find_box

    return find_box(name)


def provenance() -> dict[str, Any]:
    """The lock, target, Python, torch, GPUs and boxes of this process, ready for `json.dump`."""
    from vendorbox.runtime.provenance import describe_process

    return describe_process()


class _WakeOnBoxName:
    """Starts the sandbox when a pickle names a box's module in a process that has not called `use`."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "vendorbox.boxes":
            return None
        from vendorbox.runtime import sandbox

        return sandbox.start().find_spec(name)


sys.meta_path.append(_WakeOnBoxName)
