"""Import from other people's research repos, all in one process.

with vendorbox.use("detectron"):
    import utils.vis
"""

from vendorbox.runtime.api import Box, BoxError, SideEffectWarning, box, load, provenance, use

__all__ = ["Box", "BoxError", "SideEffectWarning", "box", "load", "provenance", "use"]


def __getattr__(name: str) -> object:
    """Gives `vendorbox.boxes`, below which each box's modules have their dotted names."""
    if name != "boxes":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from importlib import import_module

    return import_module("vendorbox.boxes")
