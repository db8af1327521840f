"""The cure for code that takes a GPU for granted. Its edits decide when they run, and do nothing on a GPU."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from vendorbox.runtime.cures.cure import APPROXIMATE, BY_FIX, Cure
from vendorbox.runtime.cures.edits import Repair, add_keyword, pass_receiver_through, pass_through
from vendorbox.runtime.cures.gone_names import GoneNames
from vendorbox.runtime.cures.syntax.calls import argument, calls, has_arguments, lacks, method_calls
from vendorbox.runtime.cures.syntax.nodes import GLOBAL_NAME, is_super, literal
from vendorbox.runtime.cures.syntax.source import Source

TENSOR_TYPES = tuple(
    f"{kind}Tensor" for kind in ("Float", "Double", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool")
)
FUNCTIONS = ("set_device", "synchronize", "current_device", "get_device_name", "device", "device_of", "Event")

_NAMES = GoneNames({f"torch.cuda.{name}": f"cpu.{name}" for name in (*TENSOR_TYPES, *FUNCTIONS)})
_TYPE_NAMES = {f"torch.cuda.{name}" for name in TENSOR_TYPES}
_MAY_BE_A_DEVICE = re.compile(r"cuda|dev|gpu|rank|^\d+$", re.I)


def _hard_coded_cuda(source: Source) -> Iterator[Repair]:
    yield from _NAMES(source)
    for _, method in method_calls(source, "cuda", "pin_memory"):
        if not is_super(method.value):
            yield pass_receiver_through(source, method, "cpu.staying")
    for call, _ in method_calls(source, "to"):
        first = argument(call, "", 0)
        if first and _MAY_BE_A_DEVICE.search(source.tree.text_of(first)):
            yield pass_through(source, first, "cpu.destination")
    for call, reference in calls(source, "torch.load"):
        second = argument(call, "", 1)
        if second:
            yield pass_through(source, second, "cpu.place")
        if reference.is_likely and has_arguments(call) and lacks(call, "map_location", 1):
            yield add_keyword(source, call, f"map_location={GLOBAL_NAME}.cpu.storage_place()")
    yield from _devices_by_name(source)
    if not source.words.isdisjoint(TENSOR_TYPES):
        for string in source.tree.strings():
            if literal(string) in _TYPE_NAMES:
                yield pass_through(source, string, "cpu.type_name")


def _devices_by_name(source: Source) -> Iterator[Repair]:
    """Repairs each `device=` and `map_location=`: where a device is used, since it may come from a file of options."""
    names = ("device", "map_location")
    if not source.may_use("torch") or source.words.isdisjoint(names):
        return
    for keyword in source.tree.all(ast.keyword):
        if keyword.arg in names and literal(keyword.value) is not None and not isinstance(keyword.value, ast.Lambda):
            yield pass_through(source, keyword.value, "cpu.place")


CURES = (
    Cure(
        "cpu-redirect",
        "Hard-coded CUDA runs on the CPU, where there is no GPU",
        "",
        APPROXIMATE,
        _hard_coded_cuda,
        r"no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|on a CUDA device but|_cuda_\w+'|Cannot initialize CUDA"
        r"|torch\.cuda\.\w+ not available|no CUDA-capable device|driver on your system|pin_memory|CUDA driver",
        BY_FIX,
    ),
)
