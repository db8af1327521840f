"""NumPy's arrays, scalars and dtypes. Their own pickles do not load in an older NumPy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy

from vendorbox.runtime.bridge.errors import CannotCross

if TYPE_CHECKING:
    from vendorbox.runtime.bridge.interfaces import IncomingMessage, OutgoingMessage


def describe_dtype(dtype: Any) -> Any:
    """A dtype as plain data, which any NumPy takes."""
    if dtype.names:
        fields = [dtype.fields[name] for name in dtype.names]
        formats = [describe_dtype(field[0]) for field in fields]
        offsets = [field[1] for field in fields]
        return {"names": list(dtype.names), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
    if dtype.subdtype:
        return describe_dtype(dtype.subdtype[0]), dtype.subdtype[1]
    if dtype.kind not in "biufcmMOSUV":
        raise CannotCross(f"an array of {dtype} cannot cross", hint="convert it with `astype`, or send `tolist()`")
    return dtype.str


def describe(writer: OutgoingMessage, array: Any) -> tuple[Any, ...]:
    """An array or a scalar as plain data. Its bytes go into the message's shared memory."""
    if isinstance(array, numpy.generic):
        return "array", "scalar", describe(writer, numpy.asarray(array))
    if isinstance(array, numpy.ma.MaskedArray):
        if array.mask is numpy.ma.nomask:
            array.mask = False  # a mask of its own, in which an edit can arrive
        return "array", "masked", array.data, numpy.ma.getmaskarray(array), array.fill_value
    if isinstance(array, numpy.matrix):
        return "array", "matrix", numpy.asarray(array)
    dtype = describe_dtype(array.dtype)
    if array.dtype.hasobject:
        return "array", "objects", dtype, array.shape, tuple(numpy.asarray(array).ravel().tolist())
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    dense = numpy.asarray(array, order=order)
    place = writer.put(address_of(dense), dense.nbytes)
    return "array", "bytes", dtype, array.shape, order, array.flags.writeable, dense.nbytes, place


def build(reader: IncomingMessage, form: str, *parts: Any) -> Any:
    """Makes an array, a scalar or a dtype from its description."""
    if form == "scalar":
        return build(reader, *parts[0][1:])[()]
    if form == "masked":
        return numpy.ma.MaskedArray(parts[0], mask=parts[1], fill_value=parts[2])
    if form == "matrix":
        return parts[0].view(numpy.matrix)
    if form == "dtype":
        return numpy.dtype(parts[0])
    if form == "objects":
        dtype, shape, items = parts
        array = numpy.empty(shape, dtype)
        flat = array.reshape(-1)
        for index, item in enumerate(items):
            flat[index] = item
        return array
    if form == "view":
        base, dtype, shape, offset, strides, is_writeable = parts
        view = numpy.ndarray(shape, dtype, base.ravel("K").view("u1"), offset, strides)
        view.flags.writeable = is_writeable
        return view
    dtype, shape, order, is_writeable, size, place = parts
    array = numpy.ndarray(shape, dtype, reader.borrow(place, size), order=order)
    if array.base is None:
        reader.copy_out(place, address_of(array), size)
    array.flags.writeable = is_writeable
    return array


def address_of(array: Any) -> int:
    """Where an array's first item lies."""
    return int(array.__array_interface__["data"][0])
