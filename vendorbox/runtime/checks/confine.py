"""What holds in every interpreter of a check: the box is its copy, real files and the network are out of reach."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
from types import ModuleType

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.enclosure.bytecode import keep_bytecode
from vendorbox.runtime.checks.enclosure.guard import refuse_writes
from vendorbox.runtime.checks.journal import CheckJournal, journal_of
from vendorbox.runtime.checks.offline import refuse_network
from vendorbox.runtime.checks.processes.process_tree import STACK_SIGNAL
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.checks.secret_hiding import note_secrets
from vendorbox.runtime.state import current_lab

_REDIRECT = "vendorbox.runtime.cures.replacements.cpu"


def confine(job_file: str) -> Job:
    """Holds this interpreter to the rules of a check, and gives the job that the file describes."""
    with open(job_file, encoding="utf-8") as file:
        job: Job = json.load(file)
    os.environ[protocol.JOB_VARIABLE] = job_file
    faulthandler.enable(2)
    if STACK_SIGNAL:
        stacks = os.open(os.path.join(job["reports"], protocol.STACKS), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        faulthandler.register(STACK_SIGNAL, stacks, all_threads=True)
    refuse_network(lambda host: journal_of(job).warn(f"tried to reach {host}, which was refused"))
    note_secrets(job)
    keep_bytecode(job)
    lab = current_lab()
    lab.state_folder = job["scratch"]  # the copy's bytecode is of no use later
    if job["box"] in lab.boxes:
        box = lab.boxes[job["box"]]
        box.folder = job["copy"]
        box.cures += (*job["trying"], *job["inferring"])
        box.inferred_cures += tuple(job["inferring"])
        box.uncured += tuple(job["sparing"])
    refuse_writes(job, journal_of(job).write)
    return job


def report_reached(job: Job) -> None:
    """Tells the journal which of the box's files this interpreter has run."""
    top = os.path.join(job["copy"], "")
    scopes = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()) if type(module) is ModuleType)
    files = {str(scope.get("__file__")) for scope in scopes}
    journal_of(job).write(reached=sorted(file[len(top) :] for file in files if file.startswith(top)))


def report_redirect(journal: CheckJournal) -> None:
    """Warns in the journal if the cure `cpu-redirect` has sent anything to the CPU."""
    if getattr(sys.modules.get(_REDIRECT), "was_used", False):
        journal.warn("it ran through the CPU redirect: the box's hard-coded CUDA was sent to the CPU")
