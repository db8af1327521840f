"""What `import vendorbox` offers. Each function imports its machinery when it is first called."""

from __future__ import annotations

import sys

from vendorbox.runtime import Upcalls
from vendorbox.runtime.boxes import Box
from vendorbox.runtime.errors import BoxError, SideEffectWarning
from vendorbox.runtime.pickle_finder import PickleFinder

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from vendorbox.runtime.sandbox.blocks import Block
    from vendorbox.runtime.sandbox.namespace import Namespace

__all__ = ["Box", "BoxError", "SideEffectWarning", "box", "load", "provenance", "use"]


def use(name: str) -> Block:
    """A `with` block in which the names of box `name` win over the lab's and installed ones."""
    from vendorbox.runtime.sandbox import blocks, router, views
    from vendorbox.runtime.state import notice_new_files

    notice_new_files(name)
    namespace = router.enter(name)
    views.route_libraries()
    return blocks.Block(namespace)


def load(name: str, target: str) -> Any:
    """`"models.net:Net"` from box `name`, or the module itself if `target` has no colon."""
    from vendorbox.runtime.sandbox import router
    from vendorbox.runtime.sandbox.importlib_bootstrap import hooks
    from vendorbox.runtime.state import notice_new_files

    notice_new_files(name)
    module, _, attributes = target.partition(":")
    found = hooks.import_module(router.enter(name), module)
    for attribute in filter(None, attributes.split(".")):
        found = getattr(found, attribute)
    return found


def box(name: str) -> Box:
    """Where box `name` lies and what it is pinned to. Nothing is imported."""
    from vendorbox.runtime.state import find_box, notice_new_files

    notice_new_files(name)
    return find_box(name)


def provenance() -> dict[str, Any]:
    """The lock, target, Python, torch, GPUs and boxes of this process, ready for `json.dump`."""
    from vendorbox.runtime.provenance import describe_process

    return describe_process()


def _isolated_namespace(box: Box) -> Namespace:
    from vendorbox.runtime.bridge.imports import RemoteNamespace

    return RemoteNamespace(box)


def _name_in_nearest_box(module: str) -> str | None:
    from vendorbox.runtime.sandbox import authors

    asker = authors.nearest(sys._getframe(1))
    return asker.namespace.real_name(asker.namespace.plain_name(module)) if asker else None


Upcalls.isolated_namespace = _isolated_namespace
Upcalls.name_in_nearest_box = _name_in_nearest_box
sys.meta_path.append(PickleFinder)
