"""`yaml.load` as in PyYAML 5, whose default loader runs none of a file's code."""

from __future__ import annotations

from typing import Any

import yaml


def load(stream: Any) -> Any:
    """The one document in a stream, read by `FullLoader`."""
    return yaml.load(stream, yaml.FullLoader)


def load_all(stream: Any) -> Any:
    """Each document in a stream, read by `FullLoader`."""
    return yaml.load_all(stream, yaml.FullLoader)
