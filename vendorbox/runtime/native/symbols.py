"""Lets the CPU half of an extension load without its CUDA half."""

from __future__ import annotations

import ctypes
import subprocess
import sys


def write_traps(library: str, module: str, file: str) -> str:
    """Writes C++ that defines whatever the library calls and nothing provides, as a function that raises."""
    import torch

    listing = subprocess.check_output(["nm", "-u", "-P", library], text=True)
    wanted = [line.split()[0] for line in listing.splitlines() if line.split()[1] == "U" and "@" not in line]
    providers = (ctypes.pythonapi, ctypes.CDLL(torch._C.__file__))
    absent = [name for name in wanted if not any(_defines(provider, name) for provider in providers)]
    message = f"{module} was built for a target with no GPU, and this function of it needs CUDA"
    with open(file, "w", encoding="utf-8") as source:
        source.write("#include <stdexcept>\n")
        for number, name in enumerate(absent):
            source.write(f'void absent{number}() __asm__("{name}");\n')
            source.write(f'void absent{number}() {{ throw std::runtime_error("{message}"); }}\n')
    return file


def _defines(provider: ctypes.CDLL, symbol: str) -> bool:
    try:
        ctypes.c_char.in_dll(provider, symbol[1:] if sys.platform == "darwin" else symbol)
    except ValueError:
        return False
    return True
