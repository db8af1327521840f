"""Compiles a box's source files, and keeps their bytecode out of the checkout."""

from __future__ import annotations

import _thread
import marshal
import os
import sys
import zlib
from importlib.machinery import SourceFileLoader

from vendorbox.runtime import layout
from vendorbox.runtime.state import current_lab

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import CodeType

    from vendorbox.runtime.sandbox.namespace import Namespace

# Raise this whenever the same source would compile to other code.
_SANDBOX_VERSION = 1


class BoxLoader(SourceFileLoader):
    """As a module's `__loader__`, it also tells the router which box the module belongs to."""

    def __init__(self, name: str, path: str, namespace: Namespace) -> None:
        super().__init__(name, path)
        self.namespace = namespace

    def __hash__(self) -> int:
        return hash(self.path)

    def get_filename(self, name: str | None = None) -> str:
        return self.path  # under any name: callers know the module by its plain one

    def get_code(self, name: str | None) -> CodeType:
        status = os.stat(self.path)
        key = (_SANDBOX_VERSION, sys.hexversion, self.path, status.st_mtime_ns, status.st_size)
        cache = self._cache_path()
        try:
            with open(cache, "rb") as file:
                cached_key, cached = marshal.loads(file.read())
            if cached_key == key:
                return cached  # type: ignore[no-any-return]
        except (OSError, EOFError, ValueError, TypeError):
            pass
        code = self.source_to_code(self.get_data(self.path), self.path)
        if not sys.dont_write_bytecode:
            _write(cache, marshal.dumps((key, code)))
        return code

    def _cache_path(self) -> str:
        # A clash of checksums only costs time, as the key holds the whole path.
        name = f"{zlib.crc32(os.fsencode(self.path)):08x}.{sys.implementation.cache_tag}.{sys.flags.optimize}"
        return os.sep.join((current_lab().state_folder, "bytecode", self.namespace.box.name, name))


def _write(path: str, data: bytes) -> None:
    staged = f"{path}.{os.getpid()}.{_thread.get_ident()}"
    try:
        if not os.path.isdir(os.path.dirname(path)):
            layout.make_state_folder(current_lab().state_folder)
            os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(staged, "wb") as file:
            file.write(data)
        os.replace(staged, path)
    except OSError:
        pass  # a read-only project works, only without a cache
