"""Whether an error on a CPU means that the code has kernels for a GPU alone.

A hard-coded `.cuda()` does not: the same code would run on a CPU, and the cure `cpu-redirect` sends it there. Only the
error that ended the run is judged, so that a fault in a fallback stays a fault.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from vendorbox.support.text import one_line

_LONGEST_QUOTE = 120
_LINK = re.compile(r"^(?:During handling of the above exception|The above exception was the direct cause).*$", re.M)
_FRAME = re.compile(r'^  File "(.*)", line \d+, in (.*)\n(?:    (.*)\n)?(?:    .*\n)*', re.M)

_LEFT_OUT = re.compile(r"the extension (\S+) is not built: it needs CUDA")
_HALF_BUILT = re.compile(r"(\S+) was built for a target with no GPU")
_NO_CPU_KERNEL = re.compile(
    r"Could not run '(\S+)' with arguments from the 'CPU' backend.*only available for these backends: \[(.*?)\]"
)
_OPERATOR_REFUSES = re.compile(
    r"""
      \bCPU\ (?:(?:version|mode|tensors?|inputs?)\ )?(?:is\ |are\ )?(?:currently\ )?not\ (?:yet\ )?(?:support|implement)
    | \bnot\ (?:yet\ )?(?:implement|support)(?:ed)?\ (?:on|for|in)\ (?:the\ )?CPU\b
    | \bdoes\ not\ support\ CPU\b | \bno\ CPU\ (?:implementation|kernel) | implementation\ for\ device\ cpu\ not\ found
    | \bmust\ (?:be|reside)\ (?:(?:a\ )?(?:CUDA|GPU)\ tensor|on\ (?:a\ |the\ )?(?:CUDA|GPU)\b)
    | \bonly\ (?:supports?|implemented\ (?:for|on))\ (?:CUDA|GPU)(?:\ tensors?|\.?$)
    | Expected\ [\w.()]+\.is_cuda\(\)\ to\ be\ true
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Here the operator does run on a CPU, in another type.
_ABOUT_A_TYPE = re.compile(r"\b(?:half|b?float\d*|[fb]p?16|double|dtype|precision)\b", re.IGNORECASE)
_ASSERTS_CUDA = re.compile(r"assert [\w.]+\.is_cuda(?: and [\w.]+\.is_cuda)*\s*(?:[,#].*)?")
_IN_TRITON = re.compile(r"[/\\]triton[/\\](?:runtime|backends|common|compiler)\b")
_NO_DRIVER = re.compile(
    r"no NVIDIA driver|not compiled with CUDA|No CUDA GPUs|libcuda\.so|cannot be accessed from Triton \(cpu tensor"
)


class _Frame(NamedTuple):
    file: str
    function: str
    code: str


class _Raised(NamedTuple):
    """One error of a chain."""

    frames: list[_Frame]
    message: str


def why_gpu_is_needed(message: str, traceback: str) -> str | None:
    """Why only a GPU can run the code that failed like this on a CPU, as a clause. None for any other failure."""
    chain = [_read(part) for part in reversed(_LINK.split(traceback))]
    chain[0] = chain[0]._replace(message=message)
    why = _judge(chain[0])
    for error, handled in pairwise(chain):
        if why or not _only_rewords(error, handled):
            break
        why = _judge(handled)
    return why


def _read(traceback: str) -> _Raised:
    frames = list(_FRAME.finditer(traceback))
    message = traceback[frames[-1].end() if frames else 0 :].strip()
    return _Raised([_Frame(*frame.groups("")) for frame in frames], message)


def _only_rewords(error: _Raised, handled: _Raised) -> bool:
    """Whether the function that caught an error has raised the next one itself, and has tried nothing else."""
    if not (error.frames and handled.frames):
        return False
    raiser, catcher = error.frames[-1], handled.frames[0]
    return (raiser.file, raiser.function) == (catcher.file, catcher.function) and raiser.code.startswith("raise ")


def _judge(error: _Raised) -> str | None:
    if found := _LEFT_OUT.search(error.message):
        return f"the extension {found[1]} has CUDA sources only"
    if found := _HALF_BUILT.search(error.message):
        return f"it calls a CUDA kernel of the extension {found[1]}"
    if found := _NO_CPU_KERNEL.search(error.message):
        backends = found[2].split(", ")
        return f"the operator {found[1]} has no CPU kernel" if "CUDA" in backends and "CPU" not in backends else None
    is_in_triton = any(_IN_TRITON.search(frame.file) for frame in error.frames)
    if re.search(r"\b0 active drivers", error.message) or (is_in_triton and _NO_DRIVER.search(error.message)):
        return "a Triton kernel finds no GPU driver"
    for line in _own_words(error.message):
        if _OPERATOR_REFUSES.search(line) and not _ABOUT_A_TYPE.search(line):
            return f"an operator refuses the CPU ({one_line(line, _LONGEST_QUOTE)})"
    code = error.frames[-1].code if error.frames else ""
    if error.message.startswith("AssertionError") and _ASSERTS_CUDA.fullmatch(code):
        return f"an operator refuses the CPU ({one_line(code, _LONGEST_QUOTE)})"
    return None


def _own_words(message: str) -> list[str]:
    """The lines of a message that state an error. A SyntaxError and TorchScript also quote source code."""
    return [line for line in message.splitlines() if re.match(r"[\w.]*(?:Error|Exception): ", line)]
