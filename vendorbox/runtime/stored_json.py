"""Reads the JSON files that the tool leaves in the state folder."""

from __future__ import annotations

from _json import make_scanner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

STATE_VERSION = 1


class _JsonOptions:
    """The options of json's C scanner. `json` itself loads `re`, and that would double our start-up."""

    strict = True
    object_hook = None
    object_pairs_hook = None
    parse_int = int
    parse_float = float
    parse_constant = float


def read_json(path: str) -> dict[str, Any] | None:
    """One of the records that `sync` writes. None if it is absent or unusable: `sync` then writes it anew."""
    try:
        with open(path, encoding="utf-8") as file:
            record, _ = make_scanner(_JsonOptions)(file.read(), 0)  # type: ignore[arg-type]
    except (OSError, ValueError, StopIteration, SystemError):  # the last, since json's own error is not loaded
        return None
    return record if isinstance(record, dict) and record.get("version") == STATE_VERSION else None
