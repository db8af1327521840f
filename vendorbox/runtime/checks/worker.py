"""The check's process. Its one argument is the file that describes the job."""

from __future__ import annotations

import faulthandler
import json
import os
import random
import signal
import sys
from importlib.util import find_spec
from typing import Any

import vendorbox
from vendorbox.runtime.checks.journal import Fault, Journal, Stopped
from vendorbox.runtime.checks.offline import refuse_network
from vendorbox.runtime.state import current_lab

_SEED = 0


def main() -> None:
    with open(sys.argv[1], encoding="utf-8") as file:
        job = json.load(file)
    sys.argv[:] = [job["check"]["name"]]  # some modules parse arguments when they are imported
    sys.path[:] = [entry for entry in sys.path if entry not in ("", os.getcwd())]
    faulthandler.enable()
    if hasattr(faulthandler, "register"):  # at the time limit, show where every thread stands
        faulthandler.register(signal.SIGTERM, all_threads=True, chain=True)

    journal = Journal(job["journal"])
    refuse_network(lambda host: journal.warn(f"tried to reach {host}, which was refused"))
    try:
        _run(job, journal)
    except Stopped:
        pass
    for box in current_lab().boxes.values():
        if box.side_effects:
            journal.warn(f"importing `{box.name}` changes {'; '.join(box.side_effects)}")
    journal.write(done=True)
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)  # a thread that the box left running must not turn a result into a timeout


def _run(job: dict[str, Any], journal: Journal) -> None:
    box, check = job["box"], job["check"]
    with journal.step("setup"):
        vendorbox.box(box).folder = job["copy"]
        current_lab().state_folder = job["scratch"]  # the copy's bytecode is of no use later
        needs_torch = job["gpu"] or check["kind"] == "model"
        device = _prepare(job["gpu"], needs_torch or (check["kind"] == "script" and bool(find_spec("torch"))))

    if check["kind"] == "import":
        with journal.step("import"):
            for module in check["modules"]:
                vendorbox.load(box, module)
        return
    journal.write(device=str(device))
    if check["kind"] == "model":
        from vendorbox.runtime.checks.model import check_model

        check_model(box, check, device, journal)
    else:
        from vendorbox.runtime.checks.script import check_script

        check_script(box, check["script"], device, journal)
    if job["gpu"]:
        with journal.step("gpu"):
            _require_gpu_was_used(device)


def _prepare(gpu: bool, with_torch: bool) -> Any:
    """Seeds what can be seeded, and gives the device."""
    random.seed(_SEED)
    if not with_torch:
        return "cpu"
    import torch

    torch.manual_seed(_SEED)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(_SEED)
    if gpu and torch.version.cuda is None:
        raise Fault("cpu-only-torch", f"--gpu needs CUDA, and torch {torch.__version__} is built without it")
    if gpu and not torch.cuda.is_available():
        raise Fault("no-gpu", "--gpu needs a CUDA GPU, and torch finds none; see `nvidia-smi` and CUDA_VISIBLE_DEVICES")
    return torch.device("cuda" if gpu else "cpu")


def _require_gpu_was_used(device: Any) -> None:
    import torch

    torch.cuda.synchronize(device)  # an error in a kernel shows only now
    if not torch.cuda.max_memory_allocated(device):
        raise Fault("gpu-unused", "the check put no tensor on the GPU; it must use the `device` that it is given")
