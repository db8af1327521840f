"""scikit-image's functions with the arguments that they took before `channel_axis`."""

from __future__ import annotations

import importlib
import inspect
from functools import partial
from typing import Any

import numpy


def taking_multichannel(function: Any) -> Any:
    """What is called. One of scikit-image's functions then takes `multichannel`."""
    is_of_skimage = "skimage" in str(getattr(function, "__module__", "")).split(".")
    if not (is_of_skimage and "channel_axis" in inspect.signature(function).parameters):
        return function
    return partial(_similarity if function.__name__ == "structural_similarity" else _with_axis, function)


def _with_axis(function: Any, *arguments: Any, **options: Any) -> Any:
    if options.get("multichannel") is not None:  # None asked for a guess, which differed between releases
        options["channel_axis"] = -1 if options.pop("multichannel") else None
    return function(*arguments, **options)


def _similarity(function: Any, im1: Any, im2: Any, *, data_range: Any = None, **options: Any) -> Any:
    if data_range is None and numpy.issubdtype(im1.dtype, numpy.floating):
        data_range = 2  # floats were taken to run from -1 to 1
    return _with_axis(function, im1, im2, data_range=data_range, **options)


def compare_ssim(X: Any, Y: Any, *by_place: Any, **options: Any) -> Any:
    """`structural_similarity` under its earlier name, which took its options by place too."""
    measure = importlib.import_module("skimage.measure")  # at each call, since a box may have its own copy
    if hasattr(measure, "compare_ssim"):
        return measure.compare_ssim(X, Y, *by_place, **options)
    names = ("win_size", "gradient", "data_range", "multichannel", "gaussian_weights", "full")
    if options.get("dynamic_range") is not None:  # its name until 0.13, which today's would ignore
        options["data_range"] = options.pop("dynamic_range")
    similarity = taking_multichannel(importlib.import_module("skimage.metrics").structural_similarity)
    return similarity(X, Y, **dict(zip(names, by_place)), **options)
