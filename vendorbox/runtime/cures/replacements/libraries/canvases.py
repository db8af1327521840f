"""The method that Matplotlib's canvases have lost. A look-alike passes unchanged."""

from __future__ import annotations

from functools import partial
from types import SimpleNamespace
from typing import Any


def with_rgb(owner: Any) -> Any:
    """The receiver of `.tostring_rgb`: for Agg's canvas or renderer, something that has it."""
    is_of_agg = any(each.__name__ in ("FigureCanvasAgg", "RendererAgg") for each in type(owner).__mro__)
    if not is_of_agg or hasattr(owner, "tostring_rgb"):
        return owner
    return SimpleNamespace(tostring_rgb=partial(_without_alpha, owner))


def _without_alpha(owner: Any) -> bytes:
    pixels = bytearray(owner.buffer_rgba())
    del pixels[3::4]
    return bytes(pixels)
