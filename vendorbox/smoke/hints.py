"""The fix for each cause of a failed check."""

import re
import shlex
from collections.abc import Collection

WITHOUT_REDIRECT = (
    "The cure cpu-redirect does not reach this use of CUDA. Patch it, or give the check needs_gpu = true."
)
_NO_CUDA = re.compile(r"no NVIDIA driver|orch not compiled with CUDA|No CUDA GPUs|object on a CUDA device but")
_SKIP = "If that is meant, add `{step}` to the check's `skip`."
_OWN = {
    "no-gradient": f"Look for a detach, a no_grad, frozen weights, or layers that are kept in a plain list. {_SKIP}",
    "checkpoint-mismatch": "Keep state in `register_buffer`, `nn.Parameter` or `nn.ModuleList`, which are saved.",
    "memory-leak": f"Keep `tensor.item()` in place of a tensor, or bound the list or cache that grows. {_SKIP}",
    "unpicklable-spawn": f"Move the function or class to the top of its module. {_SKIP}",
    "device-mismatch": "Make new tensors with `device=x.device`, and keep constant ones in `register_buffer`.",
    "gpu-unused": "The code must compute on the GPU. Look for a hard-coded `.cpu()` or device. "
    "A script gets the device as its argument `device`, and a command as {{device}}.",
    "device-disagreement": "Look at the code that runs only on a GPU, such as a custom kernel; or raise `tolerance`.",
    "device-side-assert": "A kernel was given a bad index or value. Check the ranges of the inputs and the target.",
    "reference-mismatch": "One of the two is wrong. If this much rounding is expected, raise `tolerance`.",
    "output-drift": "Find out what changed. To accept the new outputs, run `vendorbox smoke --record`.",
    "unused-parameters": "Freeze or remove them, or write multi_gpu = {{ find_unused_parameters = true }}.",
    "never-ran": "Make `check` a plain function that does its work: no `yield`, and `asyncio.run(...)` for async code.",
    "no-test-ran": "Name tests that can run here. If they all need a GPU, give the check needs_gpu = true.",
    "no-optimizer-step": (
        "See that the data fills a batch and that the options ask for an epoch. A script that starts one worker for "
        "each GPU starts none on a CPU: give the check needs_gpu = true. If it updates its weights without a "
        "torch.optim.Optimizer, take `trains` out."
    ),
    "needs-gpu": "On a machine with a GPU, run `vendorbox sync` and then `vendorbox smoke --gpu`.",
    "returned-false": "Find out why it is False. If it is data to record and no verdict, return it as a number.",
    "returned-nan": f"Find the first operation that gives NaN. {_SKIP}",
    "nothing-to-check": "Run `vendorbox smoke --fix` to have a check written, or write a [[boxes.NAME.smoke]] table.",
    "timeout": "The stacks show where each thread stood. If it is only slow, raise the check's `timeout`.",
    "crash": "Compiled code has failed, or the system has killed the process for its memory. The output may tell.",
    "network-access": "Turn the download off in the check's arguments, or pin its file with `vendorbox files add`.",
    "no-gpu": "See `vendorbox doctor` and CUDA_VISIBLE_DEVICES. On a cluster, add --slurm.",
    "gpu-busy": (
        "The card is in exclusive-process mode, and another process holds it; `nvidia-smi` shows which. "
        "Name a free one in CUDA_VISIBLE_DEVICES, and let the check use it from one process."
    ),
    "job-refused": "Correct the target's `slurm` options, or --partition.",
    "job-cancelled": "Run it again.",
    "job-timeout": "Raise `time` among the target's `slurm` options.",
    "job-failed": "See the job's output. The compute nodes must see the project and its environment.",
}


def hint_to_pin(url: str, box: str) -> str:
    """What to tell the user about a check that was refused this download."""
    command = shlex.join(["vendorbox", "files", "add", url, "--box", box])
    return f"It was refused a download. Pin that with `{command}`, or turn it off in the check's arguments."


def lacks_cuda(message: str) -> bool:
    """Whether an error is torch's answer to code that asks for CUDA where there is none."""
    return _NO_CUDA.search(message) is not None


def hint_for_cuda_on_a_cpu(cures: Collection[str]) -> str:
    """What to tell the user about a check on the CPU that has asked for CUDA, and has run with these cures."""
    if "cpu-redirect" in cures:
        return WITHOUT_REDIRECT
    return (
        "The code asks for CUDA, and this check ran on the CPU. "
        "Run `vendorbox smoke --fix`, which tries the cure cpu-redirect. On a machine with a GPU, give --gpu."
    )


def hint_for(cause: str | None, step: str, advice: str = "") -> str:
    """What to tell the user to do about a failed step. `advice` is the diagnosis's. Empty if no cause is known."""
    if cause in _OWN:
        return _OWN[cause].format(step=step)
    from vendorbox.diagnosis import CAUSES

    return (advice or CAUSES[cause].fix) if cause and cause in CAUSES else ""
