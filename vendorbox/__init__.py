"""Import from other people's research repos, all in one process.

with vendorbox.use("detectron"):
    import utils.vis
"""

from vendorbox.runtime.api import Box, BoxError, SideEffectWarning, box, load, provenance, use

__all__ = ["Box", "BoxError", "SideEffectWarning", "box", "load", "provenance", "use"]
