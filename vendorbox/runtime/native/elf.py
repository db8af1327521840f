"""The table through which a shared library on 64-bit Linux calls the functions of others."""

from __future__ import annotations

import ctypes
import mmap
import os
import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

_LITTLE_ENDIAN_64 = b"\x7fELF\x02\x01"
_HEADER = struct.Struct("<40xQ12xH")  # where the sections' headers begin, and their number
_SECTION = struct.Struct("<4xI16xQQI20x")  # type, offset, size, and the section that it refers to
_SYMBOL = struct.Struct("<I2xH16x")  # the offset of its name, and the section that defines it
_RELOCATION = struct.Struct("<Q4xI8x")  # the place to fill in, and the symbol
_RELOCATIONS = 4
_DYNAMIC_SYMBOLS = 11
_LINK_MAP = 2  # a request of `dlinfo`


def slots_of(file: str, symbols: Container[str]) -> list[tuple[int, str]]:
    """Where a library keeps the address of each of these symbols, from its own start. Empty for any other file."""
    try:
        with open(file, "rb") as opened, mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return _slots_in(data, symbols) if data[:6] == _LITTLE_ENDIAN_64 else []
    except (OSError, ValueError, IndexError, struct.error):
        return []  # it is missing or damaged, which loading it will say


def _slots_in(data: mmap.mmap, symbols: Container[str]) -> list[tuple[int, str]]:
    first, count = _HEADER.unpack_from(data)
    sections = list(_SECTION.iter_unpack(data[first : first + count * _SECTION.size]))
    slots = []
    for kind, offset, size, link in sections:
        if kind == _RELOCATIONS and sections[link][0] == _DYNAMIC_SYMBOLS:
            _, table, table_size, strings = sections[link]
            wanted = {}
            for number, (name_offset, defined_in) in enumerate(_SYMBOL.iter_unpack(data[table : table + table_size])):
                start = sections[strings][1] + name_offset
                name = "" if defined_in else data[start : data.find(b"\0", start)].decode("latin-1")
                if name in symbols:
                    wanted[number] = name
            relocations = _RELOCATION.iter_unpack(data[offset : offset + size])
            slots += [(place, wanted[number]) for place, number in relocations if number in wanted]
    return slots


def load(file: str, flags: int) -> int:
    """Loads a library, or finds it loaded, and gives the address at which it starts."""
    library = ctypes.PyDLL(os.path.abspath(file), flags)
    link_map = ctypes.POINTER(ctypes.c_size_t)()  # its first field is that address
    if ctypes.PyDLL(None).dlinfo(ctypes.c_void_p(library._handle), _LINK_MAP, ctypes.byref(link_map)):
        raise OSError(f"there is no link map of {file}")
    return int(link_map[0])


def overwrite(slot: int, function: ctypes.c_void_p) -> None:
    """Puts a function's address into a slot, which the linker may have made read-only."""
    page = ctypes.c_void_p(slot - slot % mmap.PAGESIZE)
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mprotect(page, ctypes.c_size_t(mmap.PAGESIZE), mmap.PROT_READ | mmap.PROT_WRITE):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    ctypes.c_void_p.from_address(slot).value = function.value
