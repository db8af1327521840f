"""The methods and arguments that pandas once had. Whatever is not a frame or a series passes unchanged."""

from __future__ import annotations

import inspect
import sys
from functools import partial
from typing import Any, Callable


def _pandas_of(value: object) -> Any:
    """The pandas that a frame or a series is from, which may be a box's private one. None for anything else."""
    for kind in type(value).__mro__:
        if kind.__name__ == "NDFrame" and "pandas" in kind.__module__:
            return sys.modules[kind.__module__.rpartition("pandas")[0] + "pandas"]
    return None


class _WithMethods:
    def __init__(self, value: Any, methods: dict[str, Callable[..., Any]]) -> None:
        self._value = value
        self._methods = methods

    def __getattr__(self, name: str) -> Any:
        return partial(self._methods[name], self._value) if name in self._methods else getattr(self._value, name)


def with_old_methods(value: Any) -> Any:
    """The receiver of a method that is gone."""
    if _pandas_of(value) is None:
        return value
    return _WithMethods(value, {name: each for name, each in _GONE.items() if not hasattr(type(value), name)})


def with_old_arguments(value: Any) -> Any:
    """The receiver of `.drop` or `.fillna`."""
    return value if _pandas_of(value) is None else _WithMethods(value, _CHANGED)


def reading_as_before(read: Callable[..., Any]) -> Callable[..., Any]:
    """`read_csv` or `read_table`, which then takes its old options."""
    return partial(_read, read)


def _append(value: Any, *arguments: Any, **options: Any) -> Any:
    return (_append_series if value.ndim == 1 else _append_rows)(value, *arguments, **options)


def _append_series(series: Any, to_append: Any, ignore_index: bool = False, verify_integrity: bool = False) -> Any:
    parts = [series, *to_append] if isinstance(to_append, (list, tuple)) else [series, to_append]
    joined = _pandas_of(series).concat(parts, ignore_index=ignore_index, verify_integrity=verify_integrity)
    filled = [each for each in parts if len(each)]
    return joined.infer_objects() if len(filled) < len(parts) and all(e.dtype != object for e in filled) else joined


def _append_rows(
    frame: Any, other: Any, ignore_index: bool = False, verify_integrity: bool = False, sort: bool | None = False
) -> Any:
    pandas = _pandas_of(frame)
    if isinstance(other, (dict, pandas.Series)):
        row = pandas.Series(other) if isinstance(other, dict) else other
        if row.name is None and not ignore_index:
            raise TypeError("a row with no name can only be appended with ignore_index=True")
        other = row.to_frame().T.infer_objects().rename_axis(frame.index.names)
    elif isinstance(other, list) and other and not isinstance(other[0], pandas.DataFrame):
        other = pandas.DataFrame(other)
        if frame.index.name is not None and not ignore_index:
            other = other.rename_axis(frame.index.name)
    parts = [frame, *other] if isinstance(other, (list, tuple)) else [frame, other]
    joined = pandas.concat(parts, ignore_index=ignore_index, verify_integrity=verify_integrity, sort=bool(sort))
    if len(frame) == 0 and joined.columns.is_unique:  # its columns of objects had no say against floats
        for name in joined.columns:
            kinds = {each[name].dtype for each in parts if len(each) and name in each}
            if len(kinds) == 1 and all(kind.kind in "fmM" for kind in kinds):
                joined[name] = joined[name].astype(*kinds)
    return joined


def _as_matrix(value: Any, columns: Any = None) -> Any:
    return (value if columns is None or value.ndim == 1 else value.reindex(columns=columns)).values


def _cell(value: Any, labels: tuple[Any, ...], takeable: bool) -> tuple[Any, Any]:
    return value.iat if takeable else value.at, labels[0] if value.ndim == 1 else labels


def _get_value(value: Any, *labels: Any, takeable: bool = False) -> Any:
    cells, key = _cell(value, labels, takeable)
    return cells[key]


def _set_value(value: Any, *labels_and_new: Any, takeable: bool = False) -> Any:
    cells, key = _cell(value, labels_and_new[:-1], takeable)
    cells[key] = labels_and_new[-1]
    return value


_GONE: dict[str, Callable[..., Any]] = {
    "append": _append,
    "iteritems": lambda value: value.items(),
    "as_matrix": _as_matrix,
    "get_values": lambda value: value.to_numpy(),
    "get_value": _get_value,
    "set_value": _set_value,
    "applymap": lambda value, *arguments, **options: value.map(*arguments, **options),
}


def _drop(value: Any, labels: Any, axis: Any, **options: Any) -> Any:
    return value.drop(labels, axis=axis, **options)


def _fill(owner: Any, value: Any = None, method: str | None = None, **options: Any) -> Any:
    if method is None:
        return owner.fillna(value, **options)
    return {"ffill": owner.ffill, "pad": owner.ffill, "bfill": owner.bfill, "backfill": owner.bfill}[method](**options)


_CHANGED: dict[str, Any] = {"drop": _drop, "fillna": _fill}


def _read(
    read: Callable[..., Any], *arguments: Any, delim_whitespace: bool = False, squeeze: bool = False, **options: Any
) -> Any:
    if delim_whitespace:
        options["sep"] = r"\s+"
    if "on_bad_lines" in inspect.signature(read).parameters:
        warns = options.pop("warn_bad_lines", True)
        if options.pop("error_bad_lines", True) is False:
            options["on_bad_lines"] = "warn" if warns else "skip"
    table = read(*arguments, **options)
    return table.squeeze("columns") if squeeze else table
