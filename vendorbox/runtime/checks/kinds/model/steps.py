"""Runs the steps of a `model` check in their order."""

from __future__ import annotations

import gc
from typing import Any

from vendorbox.runtime.checks.devices import profiling, synchronise
from vendorbox.runtime.checks.faults import NotApplicable
from vendorbox.runtime.checks.journal import CheckJournal, StepFailed
from vendorbox.runtime.checks.kinds.model import agreement, memory, parallel, placement, reference, saving, training
from vendorbox.runtime.checks.kinds.model.identity import report_model
from vendorbox.runtime.checks.kinds.model.subject import Subject, Trial
from vendorbox.runtime.checks.processes.fresh_processes import FreshProcesses
from vendorbox.runtime.checks.protocol import Job

_LATER_STEPS = {
    "optimise": training.optimise,
    "modes": training.change_modes,
    "checkpoint": saving.save_and_load,
    "spawn": saving.send_to_worker,
    "memory": memory.watch_memory,
    "placement": placement.try_second_gpu,
    "gpu": agreement.compare_with_cpu,
    "reference": reference.compare_with_reference,
    "drift": agreement.compare_with_record,
    "distributed": parallel.train_distributed,
    "data-parallel": parallel.train_data_parallel,
}


def check_model(job: Job, device: Any, journal: CheckJournal, fresh_processes: FreshProcesses) -> None:
    """Builds the model and takes it through the job's steps. A later step that fails seldom stops the rest."""
    with journal.step("import"):
        subject = Subject(job, device)
    with journal.step("build"):
        trial = Trial(subject, subject.build(), journal, fresh_processes)
        report_model(trial.model, journal)
    _first_pass(trial)
    for name, step in _LATER_STEPS.items():
        if name in job["steps"]:
            try:
                with journal.step(name):
                    step(trial)
                    synchronise(device)
            except StepFailed:
                if name == "modes" or not _is_usable(device):  # every later step would fail in the same way
                    raise
            gc.collect()
    if job["profile"]:
        with journal.step("profile"), profiling(job["profile"], journal):
            subject.train_step(trial.model)


def _first_pass(trial: Trial) -> None:
    subject, model, journal, _ = trial
    with journal.step("forward"):
        batch = subject.batch()
        with training.watching_outputs(model) as culprits:
            output = batch.through(model)
        report_model(model, journal, has_run=True)
        loss = subject.loss(output, batch)
        synchronise(subject.device)
    if "backward" in subject.job["steps"]:
        with journal.step("backward"):
            if not loss.requires_grad:
                raise NotApplicable("the loss needs no gradient")
            loss.backward()
            synchronise(subject.device)
    if "finite" in subject.job["steps"]:
        with journal.step("finite"):
            training.require_finite(trial, output, loss, culprits)


def _is_usable(device: Any) -> bool:
    """Whether the device still works. After some errors, CUDA fails for the rest of the process."""
    try:
        synchronise(device)
    except RuntimeError:
        return False
    return True
