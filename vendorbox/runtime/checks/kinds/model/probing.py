"""A short run of a `model` check that only gives its numbers, to be compared with those of another run."""

from __future__ import annotations

from typing import Any

import torch

from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.kinds.model.subject import Subject
from vendorbox.runtime.checks.outputs.fingerprint import record_or_compare
from vendorbox.runtime.checks.outputs.tensors import floats_in, snapshot, widened
from vendorbox.runtime.checks.protocol import Job


def probe_model(job: Job, device: Any, journal: CheckJournal) -> None:
    """Records the outputs in training and in eval mode, the loss, and the size of each gradient."""
    with journal.step("import"):
        subject = Subject(job, device)
    with journal.step("build"):
        model = subject.build()
    with journal.step("forward"):
        batch = subject.batch()
        output = batch.through(model)
        loss = subject.loss(output, batch)
        outputs = {**snapshot(output), "loss": loss.detach().cpu()}
        subject.backward(loss)
        # A last layer that starts at zero hides a difference from the output, and not from its own gradient.
        gradients = floats_in([parameter.grad for parameter in model.parameters()])
        if gradients:
            outputs["gradients"] = torch.stack([widened(each).abs().sum().cpu() for each in gradients]).log1p()
        if "modes" not in job["check"]["skip"]:
            outputs.update({f"{name} in eval mode": each for name, each in subject.evaluate(model).items()})
        record_or_compare(job, outputs, journal, lambda: True)
