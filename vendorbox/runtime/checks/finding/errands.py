"""What the tool may ask of a confined process while it looks for a check."""

from __future__ import annotations

import os
from typing import Any

from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.protocol import Job


def run_errand(job: Job, device: Any, journal: CheckJournal) -> None:
    """Traces or fits, as the job's `search` says. The answer is the journal's `found`."""
    os.environ["HF_HUB_OFFLINE"] = "1"  # or it would retry each refused download for half a minute
    if job["search"]["errand"] == "trace":
        from vendorbox.runtime.checks.finding.tracing.tracer import trace

        trace(job, journal)
    else:
        from vendorbox.runtime.checks.finding.fitting.fitter import fit

        fit(job, device, journal)
