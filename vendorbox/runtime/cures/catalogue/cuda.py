"""The cure for code that takes a GPU for granted. Its edits decide when they run, and do nothing on a GPU."""

from __future__ import annotations

import re
from typing import Iterator

from vendorbox.runtime.cures.cure import APPROXIMATE, BY_FIX, Cure
from vendorbox.runtime.cures.edits import GLOBAL_NAME, Edit, add_keyword, pass_receiver_through, pass_through
from vendorbox.runtime.cures.expressions import calls, method_calls, value_end
from vendorbox.runtime.cures.gone_names import GoneNames
from vendorbox.runtime.cures.source import SourceText

TENSOR_TYPES = tuple(
    f"{kind}Tensor" for kind in ("Float", "Double", "Half", "Long", "Int", "Short", "Char", "Byte", "Bool")
)
FUNCTIONS = ("set_device", "synchronize", "current_device", "get_device_name", "device", "device_of", "Event")

_NAMES = GoneNames({f"torch.cuda.{name}": f"cpu.{name}" for name in (*TENSOR_TYPES, *FUNCTIONS)})
_MAY_BE_A_DEVICE = re.compile(r"cuda|dev|gpu|rank|^\d+$", re.I)


def _hard_coded_cuda(source: SourceText) -> Iterator[Edit]:
    yield from _NAMES(source)
    for name in ("cuda", "pin_memory"):
        for call in method_calls(source, name):
            if not source.code[call.start : call.receiver_end].startswith("super("):
                yield from pass_receiver_through("cpu.staying", call)
    for call in method_calls(source, "to"):
        if call.positional:
            first = call.positional[0]
            if not first.code.startswith("*") and _MAY_BE_A_DEVICE.search(source.text[first.start : first.end]):
                yield from pass_through("cpu.destination", first.start, first.end)
    for call in calls(source, "torch.load"):
        if len(call.positional) > 1:
            second = call.positional[1]
            if not second.code.startswith("*"):
                yield from pass_through("cpu.place", second.start, second.end)
        if call.arguments and call.lacks("map_location", 1):
            yield add_keyword(call, f"map_location={GLOBAL_NAME}.cpu.storage_place()")
    yield from _keyword_arguments(source)
    for found in re.finditer(r"""(['"])torch\.cuda\.\w+Tensor\1""", source.text):
        if source.code[found.start()] == source.code[found.end() - 1] == '"':
            yield from pass_through("cpu.type_name", *found.span())


def _keyword_arguments(source: SourceText) -> Iterator[Edit]:
    """Edits each `device=` and `map_location=`: where a device is used, since it may be chosen in a file of options."""
    if not source.may_use("torch"):
        return
    for each in re.finditer(r"[(,]\s*(?:device|map_location)\s*=(?!=)\s*", source.code):
        end = value_end(source, each.end())
        is_a_lambdas = re.search(r"\blambda\b[^:]*$", source.code[max(0, each.start() - 200) : each.start()])
        if end and source.code[each.end() : end] != "None" and not is_a_lambdas:
            yield from pass_through("cpu.place", each.end(), end)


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
