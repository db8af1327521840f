"""Twins of NumPy's arrays. An array counts no edits, so only its values tell."""

from __future__ import annotations

import operator
from typing import Any

import numpy

from vendorbox.runtime.bridge.errors import CannotCross
from vendorbox.runtime.bridge.handles import ByValue
from vendorbox.runtime.bridge.transport.memory import same_bytes
from vendorbox.runtime.bridge.twins.twin import BulkTwin, references
from vendorbox.runtime.bridge.values.arrays import address_of, describe_dtype

_OWN_COST = 8000
_SMALL = 1 << 16  # up to here, `tobytes` is quicker than finding an address


def _root_of(array: Any) -> Any:
    while isinstance(array.base, numpy.ndarray):
        array = array.base
    return array


class ArrayTwin(BulkTwin):
    """Keeps an array's values and shape equal on both sides."""

    _values: Any = None

    @staticmethod
    def memory_of(value: Any) -> Any:
        return None if value.dtype.hasobject or not value.size else ("array", address_of(_root_of(value)))

    @staticmethod
    def span_of(value: Any) -> tuple[int, int] | None:
        is_dense = (value.flags.c_contiguous or value.flags.f_contiguous) and not value.dtype.hasobject
        return (address_of(value), value.nbytes) if is_dense else None

    @staticmethod
    def as_view(value: Any, base: Any) -> tuple[Any, ...] | None:
        span = ArrayTwin.span_of(base)
        if span is None or (value.flags.writeable and not base.flags.writeable):
            return None
        offset = address_of(value) - span[0]
        reaches = [(size - 1) * stride for size, stride in zip(value.shape, value.strides)]
        first = offset + sum(each for each in reaches if each < 0)
        if first < 0 or first + sum(map(abs, reaches)) + value.itemsize > span[1]:
            return None
        form = describe_dtype(value.dtype), value.shape, offset, value.strides, value.flags.writeable
        return ("array", "view", base, *form)

    def has_users(self, known: int = 0) -> bool:
        if references(self.holder) > known:
            return True
        below = [self.local.base]
        while isinstance(below[0], numpy.ndarray):
            if references(below) > 1:
                return True
            below = [below[0].base]
        # Memory of a tensor's or a file's may have any user. That of a block has only the views of this array.
        return below[0] is not None and not self.is_received

    def is_in_own_memory(self) -> bool:
        return _root_of(self.local).base is None

    def cost(self) -> int:
        return int(_OWN_COST + self.local.nbytes)

    def note_form(self) -> None:
        self._form = self.local.shape, self.local.dtype

    def note(self) -> None:
        array = numpy.asarray(self.local)
        self.note_form()
        if array.dtype.hasobject:
            self._values = array.ravel().tolist()
        else:
            self._values = array.tobytes() if array.nbytes <= _SMALL else array.copy("A")

    def is_marked(self) -> bool:
        return (self.local.shape, self.local.dtype) != self._form

    def differs(self) -> bool:
        if self.is_marked():
            return True
        array = numpy.asarray(self.local)
        if type(self._values) is bytes:
            return bool(array.tobytes() != self._values)
        if type(self._values) is list:
            # The records of a structured array are made anew at each look.
            return any(map(operator.ne if array.dtype.names else operator.is_not, array.ravel().tolist(), self._values))
        dense = numpy.asarray(array, order="C" if self._values.flags.c_contiguous else "F")
        return not same_bytes(address_of(dense), address_of(self._values), dense.nbytes)

    def edit(self) -> Any:
        self.note()
        return ByValue(self.local)

    def apply(self, edit: Any) -> None:
        array = self.local
        try:
            if array.dtype != edit.dtype:
                array.dtype = edit.dtype
            if array.shape != edit.shape:
                array.shape = edit.shape
            array[...] = edit
        except (AttributeError, TypeError, ValueError) as error:
            message = f"an array was changed in place in {self.peer.other}, and its copy here cannot follow: {error}"
            raise CannotCross(message, hint="make a new array there, and return it") from None
        self.note()
