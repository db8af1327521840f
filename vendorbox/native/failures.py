"""From all that a compiler or a setup.py printed to its first real error, the cause, and what to do."""

import re
from pathlib import Path

from vendorbox.diagnosis import explain_text
from vendorbox.errors import VendorboxError

_ERROR = re.compile(r"\b(fatal error|error|catastrophic error)\s*(#[\w-]+)?:|nvcc fatal|\.p(yx|xd|xi):\d+:\d+: |\bld: ")
_REMOVED = "removed-cpp-api"
_OLD_TORCH = 'or give the box a torch of its time, with isolation = "process"'
# What no header can mend: its sign in the output, the cause, and the hint.
_BEYOND_HEADERS = (
    (
        r"torch\.utils\.ffi|\bTH(Cuda|Float|Double|Long|Int|Byte)\w*Tensor",
        _REMOVED,
        "it is a cffi or TH extension, which no torch since 1.0 can build. Take it out of `build`; the cures "
        "cffi-nms, cffi-roi-align and cffi-roi-pool replace the usual operators",
    ),
    (
        r"at::(CPU|CUDA)\(|torch::(CPU|CUDA)\(|'Type' .*does not name a type|ATen/Type\.h"
        r"|no matching function for call to '(zeros|ones|empty)\((const )?at::Deprecated"
        r"|no member named '(tensor|toCFloat|toCDouble|toCLong)'|ATen/cuda/CUDA(Guard|Stream)\.h"
        r"|THCDeviceTensor\b|expected constructor, destructor, or type conversion.*\n.*PYBIND11_MODULE"
        r"|'(py|pybind11)' (has not been|was not) declared",
        _REMOVED,
        "it is written for torch's C++ interface from before 1.0. Take a newer release of the box, or port that line "
        "in a patch (`vendorbox edit BOX`)",
    ),
    (
        r"texture is not a template|'texture' does not name|cudaBindTexture|identifier .tex\dD",
        _REMOVED,
        f"it uses texture references, which CUDA 12 removed. Port them to texture objects in a patch, {_OLD_TORCH}",
    ),
    (
        r"atomicAdd\(double \*, double\).* has already been defined|redefinition of .*atomicAdd",
        _REMOVED,
        "it defines atomicAdd for doubles, which CUDA now has. Delete that function in a patch (`vendorbox edit BOX`)",
    ),
    (
        r"Killed signal|virtual memory exhausted|out of memory",
        "out-of-memory",
        "set MAX_JOBS=1, or ask for more memory",
    ),
    (
        r"undefined symbol",
        "extension-not-built",
        "it calls a function that none of its sources defines: a source or a library is missing from `build`",
    ),
    (r"Python\.h: No such", "missing-package", "install this Python's headers (Debian: python3-dev)"),
    (r"No module named", "missing-package", "add the package to the box's `requires`, or list the sources in `build`"),
)


class BuildError(VendorboxError):
    """A box did not build. `summary` is the line that its overlay keeps for whoever imports it."""

    def __init__(self, box: str, reason: VendorboxError) -> None:
        hint = reason.hint.replace("BOX", box)
        super().__init__(f"box `{box}` did not build: {reason.message}", hint=hint, cause=reason.cause)
        self.summary = reason.message.partition("\n")[0].removesuffix(":")


def explain_failure(doing: str, output: str, log: Path) -> VendorboxError:
    """The error for a failed step of a build: the first real error in its output, the cause and a hint."""
    first = _first_error(output.splitlines())
    message = "\n  ".join([f"{doing} failed:", *(line[:300] for line in first), f"The whole log is {log}"])
    for sign, cause, hint in _BEYOND_HEADERS:
        if re.search(sign, "\n".join(first)):
            return VendorboxError(message, hint=hint, cause=cause)
    finding = explain_text("\n".join(first)) or explain_text(output)
    if finding and finding.cause != _REMOVED:
        return VendorboxError(message, hint=f"{finding.meaning} {finding.fix}", cause=finding.cause)
    hint = "mend that line in a patch (`vendorbox edit BOX`), or name the module in `skip`"
    if finding:
        hint = f"it uses a part of torch that is gone. Port that line in a patch (`vendorbox edit BOX`), {_OLD_TORCH}"
    elif doing.startswith("running"):
        hint = "give the script the `args` or `env` that it wants, or list the sources in `build`"
    return VendorboxError(message, hint=hint, cause=finding.cause if finding else None)


def _first_error(lines: list[str]) -> list[str]:
    """The first error, with the source line that follows it. Of a traceback, it is the end that counts."""
    if "Traceback (most recent call last):" in lines:
        raised = max(number for number, line in enumerate(lines) if line.startswith("  File ")) + 1
        own = [line for line in lines[:raised] if re.match(r'  File "[^/<]', line)]
        return [*(line.strip() for line in own[-1:]), *[line for line in lines[raised:] if line[:1] != " "][:5]]
    start = next((number for number, line in enumerate(lines) if _ERROR.search(line)), None)
    if start is None:
        return [line for line in lines if line.strip()][-3:]
    # In a template or a macro of torch's, it is the box's line that matters.
    near = [*reversed(lines[max(0, start - 30) : start]), *lines[start + 1 : start + 30]]
    own = [line for line in near if re.match(r"[^/\s][^:]*:\d+:\d+: +(required|note: in expansion)", line)]
    shown = [line for line in lines[start + 1 : start + 3] if line.startswith(" ")]
    return [lines[start], *shown, *(own[:1] if lines[start].startswith("/") else ())]
