"""What holds in every interpreter of a check: the box is its copy, real files and the network are out of reach."""

from __future__ import annotations

import faulthandler
import json
import os
import sys
from functools import partial
from types import ModuleType
from typing import Iterable, Sequence

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.enclosure.bytecode import keep_bytecode
from vendorbox.runtime.checks.enclosure.guard import refuse_writes
from vendorbox.runtime.checks.journal import CheckJournal, journal_of
from vendorbox.runtime.checks.offline import refuse_network
from vendorbox.runtime.checks.processes.process_tree import STACK_SIGNAL
from vendorbox.runtime.checks.protocol import Job
from vendorbox.runtime.checks.secret_hiding import note_secrets
from vendorbox.runtime.checks.wanted_files import address_being_fetched
from vendorbox.runtime.sandbox.namespace import Namespace, namespaces, watchers
from vendorbox.runtime.state import current_lab

_REDIRECT = "vendorbox.runtime.cures.replacements.cpu"
_SCRIPTS = ("__main__", "__mp_main__")  # these are run, and not imported


def confine(job_file: str) -> Job:
    """Holds this interpreter to the rules of a check, and gives the job that the file describes."""
    with open(job_file, encoding="utf-8") as file:
        job: Job = json.load(file)
    os.environ[protocol.JOB_VARIABLE] = job_file
    faulthandler.enable(2)
    if STACK_SIGNAL:
        stacks = os.open(os.path.join(job["reports"], protocol.STACKS), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        faulthandler.register(STACK_SIGNAL, stacks, all_threads=True)
    refuse_network(partial(_report_refusal, job))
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
    watchers.append(partial(_report_run, job))
    return job


def _report_refusal(job: Job, host: str) -> None:
    journal_of(job).warn(f"tried to reach {host}, which was refused")
    address = address_being_fetched()
    if address:
        journal_of(job).write(download=address)


def _report_run(job: Job, namespace: Namespace, file: str, module: str, cures: Sequence[str]) -> None:
    """Tells the journal at once what of the box runs, since a process may be killed or end by `os._exit`."""
    if namespace.box.name != job["box"]:
        return
    reached = _within_box(job, [file])
    if reached or cures:
        imported = _as_imported(namespace, [module]) if reached and module else []
        journal_of(job).write(reached=reached, imported=imported, cures=list(cures))


def report_reached(job: Job) -> None:
    """Tells the journal of the box's files that another loader has run here, such as compiled modules."""
    scopes = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()) if type(module) is ModuleType)
    own = [scope for scope in scopes if _within_box(job, [str(scope.get("__file__"))])]
    if own and job["box"] in namespaces:
        names = [getattr(scope.get("__spec__"), "name", "") for scope in own if scope.get("__name__") not in _SCRIPTS]
        journal_of(job).write(
            reached=_within_box(job, [str(scope["__file__"]) for scope in own]),
            imported=_as_imported(namespaces[job["box"]], filter(None, names)),
        )


def _within_box(job: Job, files: Iterable[str]) -> list[str]:
    top = os.path.join(job["copy"], "")
    return [file[len(top) :] for file in map(os.path.normpath, files) if file.startswith(top)]


def _as_imported(namespace: Namespace, modules: Iterable[str]) -> list[str]:
    """The plain names of these modules, less what only stands in for an extension that was not built."""
    extensions = namespace.box.overlay and namespace.box.overlay.extensions
    absent = extensions.left_out if extensions else {}
    return [name for name in map(namespace.plain_name, modules) if name not in absent and name not in _SCRIPTS]


def was_redirected() -> bool:
    """Whether the cure `cpu-redirect` has sent anything to the CPU in this process."""
    return bool(getattr(sys.modules.get(_REDIRECT), "was_used", False))


def report_redirect(journal: CheckJournal) -> None:
    """Warns in the journal if the cure `cpu-redirect` has sent anything to the CPU."""
    if was_redirected():
        journal.warn("it ran through the CPU redirect: the box's hard-coded CUDA was sent to the CPU")
