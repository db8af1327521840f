"""Gives a process what a check says that its model expects, before the model's module is imported."""

from __future__ import annotations

import os
import sys
from typing import Any

import torch

from vendorbox.runtime.checks.journal import journal_of
from vendorbox.runtime.checks.kinds.model.making.definitions import import_only_definitions
from vendorbox.runtime.checks.kinds.model.making.weights import do_without_weights
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.sandbox.importlib_bootstrap.guard import guard


def prepare_process(job: Job, device: Any) -> None:
    """Applies the check's `argv`, `definitions_only`, `random_weights` and `process_group`. It may be called again."""
    check = job["check"]
    if check["argv"]:
        sys.argv[1:] = check["argv"]
        guard.enabled = False  # as under `run --box`. It would hide the command line from an import
    if check["definitions_only"]:
        import_only_definitions(job["box"], *check["model"].split(":"))
    if check["random_weights"]:
        do_without_weights(lambda source: journal_of(job).warn(f"it has random weights in place of {source}"))
    if check["process_group"]:
        start_group_of_one(job["scratch"], device)


def start_group_of_one(scratch: str, device: Any) -> None:
    """Starts torch.distributed with this process as its only member, unless it is running."""
    if torch.distributed.is_initialized():
        return
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    if sys.platform == "linux":
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"  # the host's name need not resolve
    has_nccl = device.type == "cuda" and torch.cuda.device_count() and torch.distributed.is_nccl_available()
    store = torch.distributed.FileStore(os.path.join(scratch, f"group-{os.getpid()}"), 1)
    torch.distributed.init_process_group("nccl" if has_nccl else "gloo", store=store, rank=0, world_size=1)
