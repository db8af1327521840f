"""SciPy's image functions, which were thin layers over Pillow."""

from __future__ import annotations

from typing import Any

import numpy
from PIL import Image

_FILTERS = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3, "cubic": 3}


def imread(name: Any, flatten: bool = False, mode: str | None = None) -> Any:
    """An image file as an array. `flatten` gives one channel of floats."""
    with Image.open(name) as image:
        usual = {"P": "RGBA" if "transparency" in image.info else "RGB"}.get(image.mode, image.mode)
        converted = image.convert(mode or usual)
    return numpy.array(converted.convert("F" if flatten else "L" if converted.mode == "1" else converted.mode))


def bytescale(data: Any, cmin: Any = None, cmax: Any = None, high: int = 255, low: int = 0) -> Any:
    """An array as bytes. Anything but bytes is stretched to the whole range."""
    if data.dtype == numpy.uint8:
        return data
    least = data.min() if cmin is None else cmin
    most = data.max() if cmax is None else cmax
    stretched = (data - least) * (float(high - low) / ((most - least) or 1)) + low
    return (stretched.clip(low, high) + 0.5).astype(numpy.uint8)


def toimage(
    arr: Any, high: int = 255, low: int = 0, cmin: Any = None, cmax: Any = None, *, mode: str | None = None
) -> Any:
    """An array as Pillow's image, scaled to bytes unless the mode is "F"."""
    data = numpy.asarray(arr)
    if mode == "F":
        return Image.fromarray(data.astype(numpy.float32))
    if data.ndim == 3:  # the channels were the first dimension of 3, or else of 4
        data = numpy.moveaxis(data, data.shape.index(3 if 3 in data.shape else 4), -1)
    if mode not in (None, "L", "P", "RGB", "RGBA"):
        raise ValueError(f"the cure `scipy-images` does not have the mode {mode!r}")
    return Image.fromarray(numpy.ascontiguousarray(bytescale(data, cmin, cmax, high, low)))


def imsave(name: Any, arr: Any, format: str | None = None) -> None:
    """Writes an array to an image file, scaled to bytes."""
    data = numpy.asarray(arr)
    Image.fromarray(numpy.ascontiguousarray(bytescale(data))).save(name, format)


def imresize(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> Any:
    """An image's array at another size. `size` is a shape; or a whole number, for per cent; or a fraction."""
    image = toimage(arr, mode=mode)
    if numpy.ndim(size):
        wanted = size[1], size[0]
    else:
        share = size / 100 if isinstance(size, (int, numpy.integer)) else size
        wanted = int(image.width * share), int(image.height * share)
    return numpy.array(image.resize(wanted, _FILTERS[interp]))
