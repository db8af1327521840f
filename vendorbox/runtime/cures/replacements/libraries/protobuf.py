"""The descriptor of a `.proto` file, from the bytes that its generated module holds."""

from __future__ import annotations

import importlib
from typing import Any


def file_descriptor(*_: object, serialized_pb: bytes | str, **__: object) -> Any:
    """Adds the file to the default pool, as today's generated code does. The other arguments repeat the bytes."""
    serialized = serialized_pb.encode("latin1") if isinstance(serialized_pb, str) else serialized_pb
    return importlib.import_module("google.protobuf.descriptor_pool").Default().AddSerializedFile(serialized)
