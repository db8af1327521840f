"""torch's functions with the defaults that they had, for calls whose text does not show all that they give."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn import functional

_GRID_PARAMETERS = {
    functional.grid_sample: ("input", "grid", "mode", "padding_mode", "align_corners"),
    functional.affine_grid: ("theta", "size", "align_corners"),
}
_OF_A_RESIZER = ("size", "scale_factor", "mode", "align_corners", "recompute_scale_factor")
_RESIZER_PARAMETERS = {
    functional.interpolate: ("input", *_OF_A_RESIZER),
    getattr(functional, "upsample", functional.interpolate): ("input", *_OF_A_RESIZER),
    torch.nn.Upsample: _OF_A_RESIZER,
}


class WithOldDefault:
    """One of torch's functions, with an old default. It is a class so that a model that holds one can be saved."""

    def __init__(self, function: Any, parameters: tuple[str, ...], default: str) -> None:
        self.function = function
        self.parameters = parameters
        self.default = default

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        given = {**dict(zip(self.parameters, arguments)), **options}
        function = self.function
        if self.default == "scale" and given.get("scale_factor") is not None:
            function = functional.interpolate if function is getattr(functional, "upsample", None) else function
            given.setdefault("recompute_scale_factor", True)
        is_linear = self.default == "pixels" and str(given.get("mode")).endswith("linear")
        if (self.default == "grids" or is_linear) and given.get("align_corners") is None:
            given["align_corners"] = True
        return function(**given)


def _with_default(function: Any, known: dict[Any, tuple[str, ...]], default: str) -> Any:
    """Whatever is not one of the known functions passes unchanged."""
    if isinstance(function, WithOldDefault):
        return WithOldDefault(function, function.parameters, default)
    parameters = next((names for each, names in known.items() if each is function), None)
    return WithOldDefault(function, parameters, default) if parameters else function


def aligning_grids(function: Any) -> Any:
    """`grid_sample` or `affine_grid`, which align corners unless they are told otherwise."""
    return _with_default(function, _GRID_PARAMETERS, "grids")


def aligning_pixels(function: Any) -> Any:
    """A way to resize that aligns corners in the linear modes, unless it is told otherwise."""
    return _with_default(function, _RESIZER_PARAMETERS, "pixels")


def recomputing_scale(function: Any) -> Any:
    """A way to resize that samples by the sizes of its input and output, and not by the factor that it is given."""
    return _with_default(function, _RESIZER_PARAMETERS, "scale")
