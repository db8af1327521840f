"""Builds and walks the descriptions of arguments and inputs, which are plain JSON."""

from __future__ import annotations

import copy
from typing import Any, Iterator, Sequence, Tuple, TypeVar, Union

from vendorbox.runtime.checks import protocol

Path = Tuple[Union[str, int], ...]

T = TypeVar("T")

NONE = {protocol.NONE: True}
PLACEHOLDER = 16  # what a script gets for a size of its missing data
UNKNOWN = {"_unknown_": True}  # what a script could not work out. No written check holds it


def tensor(shape: Sequence[int], dtype: str = "float32", low: float = 0, high: float | None = None) -> dict[str, Any]:
    """A tensor of even values, with the bounds that a manifest would give it."""
    high = high if high is not None else 1 if "float" in dtype else 2
    return {"make": "tensor", "options": {"shape": list(shape), "dtype": dtype, "low": low, "high": high}}


def is_tensor(described: Any) -> bool:
    """Whether a description is that of a tensor of even values."""
    return isinstance(described, dict) and described.get("make") == "tensor" and "options" in described


def walk(described: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each part of a description with its path, the whole first. Synthetic data has no parts."""
    yield path, described
    if isinstance(described, dict) and not ("make" in described and "options" in described):
        for key, part in described.items():
            yield from walk(part, (*path, key))
    elif isinstance(described, list):
        for place, part in enumerate(described):
            yield from walk(part, (*path, place))


def has_unknown(described: Any) -> bool:
    """Whether any part of a description is unknown."""
    return any(part == UNKNOWN for _, part in walk(described))


def at(described: Any, path: Path) -> Any:
    """The part at a path."""
    for step in path:
        described = described[step]
    return described


def changed(described: T, changes: dict[Path, Any]) -> T:
    """A copy with other parts at these paths."""
    result = copy.deepcopy(described)
    for path, part in changes.items():
        at(result, path[:-1])[path[-1]] = copy.deepcopy(part)
    return result


def name_at(path: Path) -> str:
    """The nearest name on a path, which says what the part is for."""
    name, is_a_name = "", False
    for step in path:
        is_structure = step in protocol.FORMS or (step in ("args", "kwargs") and not is_a_name)
        name = step if isinstance(step, str) and not is_structure else name
        is_a_name = is_structure and step != "args"  # a model may well call its options `args`
    return name


def numbers_in(described: Any) -> list[int]:
    """The whole numbers that a description is: one, or a list or a tuple of them."""
    values = described.get(protocol.TUPLE) if isinstance(described, dict) else described
    values = values if isinstance(values, list) else [values]
    return values if all(type(each) is int for each in values) else []
