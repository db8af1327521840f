"""Turns the failure of a check that a CPU cannot run into a skip."""

from collections.abc import Sequence
from dataclasses import replace

from vendorbox.smoke.hints import hint_for
from vendorbox.smoke.proof import model_and_size
from vendorbox.smoke.results import EARLIER_FAILURE, GPU_ONLY, Result, StepResult
from vendorbox.support.text import first_few

_EXTENSIONS_SHOWN = 8


def with_need_for_gpu(failed: Result, compiled: Sequence[str], *, may_skip: bool) -> Result:
    """The result of a check that has failed on a CPU: skipped if it lacks only a GPU, and otherwise as it is.

    `compiled` are the box's extensions that were built. Without `may_skip` only the hint changes, since the user's own
    code has chosen what to run on a CPU.
    """
    from vendorbox.diagnosis import why_gpu_is_needed

    later = [step for step in failed.steps if step.status == "failed"][1:]
    why = why_gpu_is_needed(failed.message, failed.traceback)
    if not why or not all(why_gpu_is_needed(step.message, "") for step in later):
        return failed
    if not may_skip:
        return replace(failed, hint="It runs code that has no CPU version. Give the check needs_gpu = true.")
    parts = [
        why,
        f"built {model_and_size(failed)}" if failed.model else "",
        f"compiled {first_few(compiled, _EXTENSIONS_SHOWN)}" if compiled else "",
    ]
    return replace(
        failed,
        status="skipped",
        cause=GPU_ONLY,
        message="; ".join(filter(None, parts)),
        hint=hint_for(GPU_ONLY, ""),
        steps=tuple(map(_without_failure, failed.steps)),
        missing_module=None,
    )


def _without_failure(step: StepResult) -> StepResult:
    if step.status == "failed":
        return replace(step, status="skipped", cause=GPU_ONLY, message=step.message.partition("\n")[0])
    return replace(step, message="an earlier step needs a GPU") if step.message == EARLIER_FAILURE else step
