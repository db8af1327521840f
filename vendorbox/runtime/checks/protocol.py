"""What the tool and a check's processes agree on: a folder with a job in it, and the names of the steps."""

from __future__ import annotations

import os
from typing import Any, Dict

from vendorbox.runtime import layout

Job = Dict[str, Any]  # smoke/jobs.py writes it

JOB = "job.json"
TRACE = "trace.pt"  # in the folder where the two sides of `compare` meet
SUPERVISOR_PID = "pid"
JOB_VARIABLE = layout.CHECK_VARIABLE
DEVICE_MARK = "{device}"
SHARED_MEMORY = os.path.realpath("/dev/shm")
WRITE_REFUSAL = "smoke checks may not change real files"

# A table with one of these keys is a form: it stands for a value that TOML does not have.
NONE = "_none_"
TUPLE = "_tuple_"
PAIRS = "_pairs_"
NAMESPACE = "_namespace_"
ATTRDICT = "_attrdict_"
OBJECT = "_object_"
CALL = "_call_"
METHOD = "_method_"
TENSOR = "_tensor_"
CONFIG = "_config_"
FORMS = (NONE, TUPLE, PAIRS, NAMESPACE, ATTRDICT, OBJECT, CALL, METHOD, TENSOR, CONFIG)

# How a check was kept from real files. With READ_ONLY it ran in a copy, and mounts guarded all else.
OVERLAY = "overlay"
READ_ONLY = "read-only"
LANDLOCK = "landlock"
UNAIDED = "none"

# Each attempt has a folder in the job's. The last two follow a device-side assert.
FIRST = "first"
BLOCKING = "blocking"
ON_CPU = "cpu"
JOURNAL = "journal"
OUTPUT = "output"
STACKS = "stacks"
OPTIMIZER_STEPS = "optimizer-steps"  # a byte for each
PROSE = ("message", "traceback", "place", "warning", "refused")  # the keys in a journal that can hold a box's words

ESSENTIAL_STEPS = {
    "model": ("import", "build", "forward"),
    "script": ("import", "script"),
    "command": ("command",),
    "import": ("import",),
}
SKIPPABLE_STEPS = {
    "model": (
        *("backward", "finite", "optimise", "modes", "checkpoint", "spawn", "memory", "placement", "gpu"),
        *("reference", "drift", "distributed", "data-parallel"),
    ),
    "script": ("finite", "gpu", "drift"),
    "command": ("finite", "gpu"),
    "import": (),
}


def is_in_output(loss: str) -> bool:
    """Whether a check's `loss` says that the model returns its own, as in "output" or "output.loss"."""
    return loss.partition(".")[0] == "output" and ":" not in loss
