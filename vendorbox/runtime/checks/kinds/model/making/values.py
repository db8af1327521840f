"""From a check's description of an argument or an input to the thing itself."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Mapping
from typing import Any, Callable, Dict

import vendorbox
from vendorbox.runtime import synthetic
from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.inputs import with_device


class AttrDict(Dict[Any, Any]):
    """A dict whose keys are attributes too, which is what most libraries for options give."""

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"'AttrDict' object has no attribute {name!r}") from None

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def copy(self) -> AttrDict:
        """A shallow copy that has attributes too."""
        return AttrDict(self)


class MethodCall:
    """An input that the model itself makes, such as a first hidden state."""

    def __init__(self, name: str, args: list[Any], kwargs: dict[str, Any], pick: str | None) -> None:
        self._call = (name, args, kwargs, pick)

    def on(self, model: Any) -> Any:
        """What the model's method returns."""
        name, args, kwargs, pick = self._call
        return picked(getattr(model, name)(*args, **kwargs), pick)


class Maker:
    """Makes described values for one box, on one device."""

    def __init__(self, box: str, device: Any) -> None:
        self._box = box
        self._device = device

    def argument(self, described: Any) -> Any:
        """An argument of a constructor."""
        return self._make(described, self.argument)

    def input(self, described: Any) -> Any:
        """An input, in which a table with `make` is synthetic data."""
        if isinstance(described, dict) and "make" in described:
            return getattr(synthetic, described["make"])(**described["options"], device=self._device)
        return self._make(described, self.input)

    def table(self, kind: type, values: dict[str, Any], described: Any) -> Any:
        """A dict, an `AttrDict` or a Namespace with these values. `described` is the table that they came from."""
        return Namespace(**values) if kind is Namespace else kind(values)

    def _make(self, described: Any, make: Callable[[Any], Any]) -> Any:
        if isinstance(described, list):
            return [make(each) for each in described]
        if not isinstance(described, dict):
            return with_device(described, self._device)
        form = form_of(described)
        if form is None:
            return self.table(dict, {key: make(each) for key, each in described.items()}, described)
        value = described[form]
        if form == protocol.NONE:
            return None
        if form == protocol.TUPLE:
            return tuple(make(value))
        if form == protocol.PAIRS:
            return dict(make(value))
        if form == protocol.NAMESPACE:
            values = make(value) if form_of(value) else {key: make(each) for key, each in value.items()}
            return self.table(Namespace, values, value)
        if form == protocol.ATTRDICT:
            return self._with_attributes(value, make)
        if form == protocol.OBJECT:
            return vendorbox.load(self._box, value)
        if form == protocol.TENSOR:
            return self.input(value)
        if form == protocol.CONFIG:  # the tool puts a config's content in its place, if it can be read
            raise ValueError(described["problem"])
        args, kwargs = make(described.get("args", [])), make(described.get("kwargs", {}))
        if form == protocol.METHOD:
            return MethodCall(value, args, kwargs, described.get("pick"))
        result = picked(vendorbox.load(self._box, value)(*args, **kwargs), described.get("pick"))
        for name, attribute in described.get("attributes", {}).items():
            setattr(result, name, make(attribute))
        return result

    def _with_attributes(self, described: Any, make: Callable[[Any], Any]) -> Any:
        if isinstance(described, list):
            return [self._with_attributes(each, make) for each in described]
        if not isinstance(described, dict) or form_of(described) or (make == self.input and "make" in described):
            return make(described)
        values = {key: self._with_attributes(each, make) for key, each in described.items()}
        return self.table(AttrDict, values, described)


def form_of(described: Any) -> str | None:
    """The key that makes a table a form. None for any other value."""
    return next((key for key in described if key in protocol.FORMS), None) if isinstance(described, dict) else None


def picked(value: Any, path: str | None) -> Any:
    """The part of a value that a dotted path of keys, places and attributes leads to."""
    for step in filter(None, (path or "").split(".")):
        if isinstance(value, Mapping) and step in value:
            value = value[step]
        elif step.lstrip("-").isdigit():
            value = value[int(step)]
        elif isinstance(value, Mapping):
            raise KeyError(f"there is no `{step}` among {', '.join(map(str, value))}")
        else:
            value = getattr(value, step)
    return value
