"""torch has one table of the names of DataPipes' methods. Two copies of a package register the same ones."""

from __future__ import annotations

import sys

from vendorbox.runtime.sandbox import authors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def route(datapipe: Any) -> None:
    """Lets each box, and the lab, register a name once."""
    for kind in ("IterDataPipe", "MapDataPipe"):
        if hasattr(getattr(datapipe, kind, None), "register_datapipe_as_function"):
            _route_registration(getattr(datapipe, kind))


class _ByAsker:
    """In the table, it calls the function that the nearest box has registered, or else the lab's."""

    def __init__(self, others: Any) -> None:
        self.by_box: dict[object, Any] = {} if others is None else {None: others}

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        asker = authors.nearest(sys._getframe(1))
        function = self.by_box.get(asker and asker.namespace.box) or self.by_box.get(None)
        return (function or next(iter(self.by_box.values())))(*arguments, **options)


def _route_registration(base: Any) -> None:
    original = base.register_datapipe_as_function.__func__

    def register(cls: Any, function_name: str, cls_to_register: Any, *more: Any, **options: Any) -> None:
        author = authors.box_that_wrote(cls_to_register)
        box = author and author.box
        taken = cls.functions.get(function_name)
        choice = taken if isinstance(taken, _ByAsker) else _ByAsker(taken)
        if box in choice.by_box or (box is None and taken is None):
            return original(cls, function_name, cls_to_register, *more, **options)  # type: ignore[no-any-return]
        cls.functions.pop(function_name, None)
        original(cls, function_name, cls_to_register, *more, **options)
        choice.by_box[box] = cls.functions[function_name]
        cls.functions[function_name] = choice
        return None

    base.register_datapipe_as_function = classmethod(register)
