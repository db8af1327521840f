"""The proof: a real kernel on each visible GPU, under the environment's own torch."""

import logging
from typing import NamedTuple

from vendorbox import process
from vendorbox.diagnosis import explain_text
from vendorbox.doctor.examined_environment import ExaminedEnvironment, Problem
from vendorbox.runtime.redaction import hide_secrets

log = logging.getLogger(__name__)

_SECONDS = 90
_RAN = "ran on "
# A product goes through cuBLAS, and a sum through a kernel of torch's own.
_SCRIPT = f"""
import torch
torch.cuda.init()
for index in range(torch.cuda.device_count()):
    ones = torch.ones(64, 64, device="cuda:%d" % index)
    total = ones.mm(ones).sum().item()
    assert total == 64 ** 3, "the GPU computed %r where %d is right" % (total, 64 ** 3)
    print("\\n{_RAN}cuda:%d, %s" % (index, torch.cuda.get_device_name(index)), flush=True)
"""


class KernelRun(NamedTuple):
    """What came of running a small kernel on the GPUs."""

    devices: list[str]  # those that gave the right result
    problem: Problem | None


def run_kernel(examined: ExaminedEnvironment) -> KernelRun:
    """Multiplies two matrices on each visible GPU, in a child with a time limit."""
    log.info("Running a kernel on the GPU")
    finished = process.run(
        [examined.python, "-B", "-c", _SCRIPT],
        cwd=examined.python.parent,
        timeout=_SECONDS,
        activity="waiting for the GPU",
        own_group=True,
    )
    devices = [line.removeprefix(_RAN) for line in finished.stdout.splitlines() if line.startswith(_RAN)]
    if finished.ok and devices:
        return KernelRun(devices, None)
    if finished.timed_out:
        hint = (
            "the driver may be compiling kernels that this build lacks; `vendorbox solve` names a build that has them"
        )
        return KernelRun(devices, Problem("timeout", f"a small kernel gave no result in {_SECONDS} s", hint))
    stderr = hide_secrets(finished.stderr)  # before a long line is cut
    if finding := explain_text(stderr):
        return KernelRun(
            devices, Problem(finding.cause, f"torch cannot run a kernel on the GPU: {finding.line}", finding.fix)
        )
    said = [line for line in stderr.splitlines() if "Error" in line] or stderr.splitlines()
    if said:
        reason = said[-1]
    elif finished.status:
        reason = f"exit status {finished.status}"
    else:
        reason = "torch sees no GPU"
    hint = "see whether `nvidia-smi` works, and whether another process holds the GPU alone or fills it"
    return KernelRun(devices, Problem("gpu-unusable", f"torch cannot run a kernel on the GPU: {reason}", hint))
