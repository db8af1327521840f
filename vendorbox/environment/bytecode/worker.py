"""A script that writes the bytecode of each batch of files that it is sent, as a line of JSON.

It runs on the environment's Python, so on 3.7 or later, with the standard library alone.

The cache knows a batch by the interpreter and by each file's name and content, so it cannot give another file's code.
It holds code with no header and with relative paths; Python puts in the real path as it imports a module. An
environment gets copies, with the header that Python itself would write, so nothing done there reaches the cache.
"""

from __future__ import annotations

import hashlib
import json
import marshal
import os
import struct
import sys
import warnings
import zlib
from contextlib import suppress
from importlib.util import MAGIC_NUMBER, cache_from_source, source_hash

_INTERPRETER = ascii((sys.implementation.name, sys.version, MAGIC_NUMBER, sys.flags.optimize))
_HEADER_SIZE = 16
_CHECKED_HASH = 0b11  # the flags of PEP 552
# As for py_compile and uv. A reproducible image gives its files other times than they have now.
_GOES_BY_HASH = "HASH" in os.environ.get("PYC_INVALIDATION_MODE", "HASH" if os.environ.get("SOURCE_DATE_EPOCH") else "")


class Source:
    """A Python file as it was when it was read, and the place of its bytecode."""

    def __init__(self, root: str, name: str) -> None:
        self.name = name
        path = os.path.join(root, name)
        self._compiled = cache_from_source(path)
        with open(path, "rb", buffering=0) as file:
            self._status = os.fstat(file.fileno())  # first, so that an edit from here on outdates the header
            self.text = file.readall()

    def _header(self) -> bytes:
        if _GOES_BY_HASH:
            return struct.pack("<4sI8s", MAGIC_NUMBER, _CHECKED_HASH, source_hash(self.text))
        time, size = int(self._status.st_mtime), self._status.st_size
        return struct.pack("<4sIII", MAGIC_NUMBER, 0, time & 0xFFFFFFFF, size & 0xFFFFFFFF)

    def is_compiled(self, installed_ns: int) -> bool:
        """Whether it has bytecode. What is older than the file may be of another with the same size and second."""
        try:
            with open(self._compiled, "rb", buffering=0) as file:
                is_newer = os.fstat(file.fileno()).st_mtime_ns >= min(self._status.st_ctime_ns, installed_ns)
                return is_newer and file.read(_HEADER_SIZE) == self._header()
        except OSError:
            return False

    def compile(self) -> bytes | None:
        """Its code, or None for such files as templates and Python 2, which packages do ship."""
        try:
            return marshal.dumps(compile(self.text, self.name, "exec", dont_inherit=True))
        except (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError):
            return None

    def write(self, code: bytes) -> None:
        """Writes the header last. Python ignores a file that has none, so neither a kill nor a reader meets a part."""
        with open(self._create(), "wb", buffering=0) as file:
            file.seek(_HEADER_SIZE)
            if file.write(code) != len(code):
                raise OSError("the disk is full")
            file.seek(0)
            file.write(self._header())

    def remove_bytecode(self) -> None:
        """Deletes what an earlier file of this name has left."""
        with suppress(FileNotFoundError):
            os.unlink(self._compiled)

    def _create(self) -> int:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
        mode = (self._status.st_mode | 0o200) & 0o666
        try:
            return os.open(self._compiled, flags, mode)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(self._compiled), exist_ok=True)
        except FileExistsError:
            self.remove_bytecode()  # it may be a link
        return os.open(self._compiled, flags, mode)


def compile_batch(name: str, root: str, files: list[str], cache: str, installed_ns: int) -> None:
    """Gives bytecode to the files that lack it."""
    sources = []
    for file in files:
        with suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
            sources.append(Source(root, file))
    lacking = {source for source in sources if not source.is_compiled(installed_ns)}
    if not lacking:
        return
    entry = os.path.join(cache, f"{name}-{sys.implementation.cache_tag}", _key(sources))
    codes = _load(entry)
    if codes is None:
        codes = [source.compile() for source in sources]
        _store(entry, codes)
    for source, code in zip(sources, codes):
        if source in lacking and code:
            source.write(code)
        elif source in lacking:
            source.remove_bytecode()


def _key(sources: list[Source]) -> str:
    digest = hashlib.sha256(_INTERPRETER.encode())
    for source in sources:
        digest.update(ascii((source.name, len(source.text))).encode())
        digest.update(source.text)
    return digest.hexdigest()


def _checksum(entry: str, data: bytes) -> bytes:
    return struct.pack("<I", zlib.crc32(data, zlib.crc32(os.path.basename(entry).encode())))


def _load(entry: str) -> list[bytes | None] | None:
    """An entry of the cache, if it is there and whole."""
    try:
        with open(entry, "rb", buffering=0) as file:
            checksum, data = file.read(4), file.readall()
    except OSError:
        return None
    if checksum != _checksum(entry, data):
        return None
    with suppress(OSError):  # it may be a colleague's
        os.utime(os.path.dirname(entry))  # `vendorbox cache prune` goes by this
    return list(marshal.loads(data))


def _store(entry: str, codes: list[bytes | None]) -> None:
    """Keeps an entry, unless the cache is full or read-only."""
    data = marshal.dumps(codes)
    staged = f"{entry}.{os.urandom(8).hex()}"
    try:
        os.makedirs(os.path.dirname(entry), exist_ok=True)
        with open(staged, "xb") as file:
            file.write(_checksum(entry, data))
            file.write(data)
        os.replace(staged, entry)
    except OSError:
        with suppress(OSError):
            os.unlink(staged)


def main() -> None:
    """Answers each batch with one line: `done`, or what went wrong."""
    warnings.simplefilter("ignore")
    for line in sys.stdin.buffer:
        try:
            compile_batch(**json.loads(line))
            answer = "done"
        except OSError as error:
            answer = ascii(error)
        os.write(sys.stdout.fileno(), f"{answer}\n".encode())


if __name__ == "__main__":
    main()
