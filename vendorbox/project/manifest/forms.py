"""Forms: the tables in a check that stand for what TOML cannot say, such as a tuple or the result of a call."""

import re
from collections.abc import Callable, Mapping
from pathlib import PurePosixPath
from typing import Any

from vendorbox.project.tables import Table
from vendorbox.runtime.checks import protocol

_CALL_KEYS: dict[str, type] = {"args": list, "kwargs": dict, "pick": str}
# For each form, the type of its own value, and those of the keys that may stand beside it.
_TYPES: dict[str, tuple[type, dict[str, type]]] = {
    protocol.NONE: (bool, {}),
    protocol.TUPLE: (list, {}),
    protocol.PAIRS: (list, {}),
    protocol.NAMESPACE: (dict, {}),
    protocol.ATTRDICT: (dict, {}),
    protocol.OBJECT: (str, {}),
    protocol.CALL: (str, {**_CALL_KEYS, "attributes": dict}),
    protocol.METHOD: (str, _CALL_KEYS),
    protocol.TENSOR: (dict, {}),
    protocol.CONFIG: (str, {"pick": str, "set": dict, "instantiate": bool}),
}


def is_form(fields: Mapping[str, Any]) -> bool:
    """Whether a table is a form, and no plain dict."""
    return any(key in _TYPES for key in fields)


def parse_form(table: Table, parse_inner: Callable[[Table, str], Any]) -> dict[str, Any]:
    """Checks a form, and gives it with the values in it parsed by `parse_inner`."""
    form = next(key for key in table.values if key in _TYPES)
    own_type, beside = _TYPES[form]
    table.allow({form, *beside})
    value: Any = table.need(form, own_type)
    for key, kind in beside.items():
        table.get(key, kind)
    if form == protocol.CALL or (form == protocol.OBJECT and not re.fullmatch(r"\w[\w.]*", value)):
        callable_name(table, form)
    if form == protocol.NONE and not value:
        raise table.error(form, "can only be true", "write false by itself for Python's False")
    if form == protocol.PAIRS and not all(isinstance(each, list) and len(each) == 2 for each in value):
        raise table.error(form, "must be a list of [key, value]", f'write {form} = [[1, "one"], [2, "two"]]')
    if form == protocol.CONFIG and (PurePosixPath(value).is_absolute() or ".." in PurePosixPath(value).parts):
        raise table.error(form, "must be a path inside the box", f'write {form} = "configs/base.yaml"')
    return {key: _parse_part(table, key, parse_inner) for key in table.values}


def _parse_part(table: Table, key: str, parse_inner: Callable[[Table, str], Any]) -> Any:
    value = table.values[key]
    if key != protocol.TENSOR and isinstance(value, dict) and not is_form(value):  # these keys are only names
        return {name: parse_inner(table.table(key), name) for name in value}
    return parse_inner(table, key)


def callable_name(table: Table, key: str) -> str:
    """A key's value, which must name something in a module."""
    name = table.need(key, str)
    if not re.fullmatch(r"\w[\w.-]*:\w[\w.]*", name):
        raise table.error(key, f"must be MODULE:CALLABLE, not {name!r}", f'write {key} = "models.net:Net"')
    return name
