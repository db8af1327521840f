"""From what a check has left behind to its result."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from vendorbox.project.manifest.checks import CommandCheck
from vendorbox.runtime.checks import protocol
from vendorbox.runtime.redaction import hide_secrets
from vendorbox.smoke.attempts import Attempt, Failure
from vendorbox.smoke.cards.gpu_usage import GpuUsage
from vendorbox.smoke.hints import hint_for, hint_for_cuda_on_a_cpu, hint_to_pin, lacks_cuda
from vendorbox.smoke.jobs import Job
from vendorbox.smoke.proof import what_was_proved
from vendorbox.smoke.refusals import refusal_in
from vendorbox.smoke.results import EARLIER_FAILURE, LEFT_OUT, Memory, ReferenceComparison, Result, StepResult
from vendorbox.support.text import first_few, one_line

_IDLE_SECONDS = 2
_NAMES_SHOWN = 20
# The last words of unittest and of pytest, which can exit with 0 when they have found no test, or skipped each one.
_NO_TEST_RAN = re.compile(
    r"^(Ran 0 tests in \S+\s+OK.*|Ran (\d+) tests? in \S+\s+OK \(skipped=\2\)"
    r"|[= ]*\d+ skipped(, \d+ (deselected|warnings?))* in \d.*)\s*\Z",
    re.MULTILINE,
)


class Outcome(NamedTuple):
    """A check's result, with the data that `--record` and `compare` take from the run."""

    result: Result
    fingerprint: Mapping[str, Any] | None = None
    divergence: Mapping[str, Any] | None = None  # for `compare`
    reached: Sequence[str] = ()  # the box's files that it has run
    found: Mapping[str, Any] | None = None  # by an errand of the search for a check


class Interruption(NamedTuple):
    """Why a check has no end of its own."""

    cause: str
    message: str


def read_outcome(
    job: Job, folder: Path, usage: GpuUsage, said: str, interruption: Interruption | None = None
) -> Outcome:
    """Judges a check by the files in its job's folder.

    `said` is the output of whatever ran the check. It matters only if the check did not get to its end.
    """
    attempt = Attempt(job, folder / protocol.FIRST)
    failures = {each.step: each for each in _failures(attempt, job, folder, usage, interruption)}
    first = next(iter(failures.values()), None)
    memory = {**attempt.memory, "nvml_peak": usage.peak, "per_step": tuple(attempt.memory.get("per_step", ()))}
    missing = None
    if first and first.cause == "missing-package":
        missing = re.search(r"No module named '?([\w.]+)", first.message)
    steps = ["setup", *job.steps] if "setup" in failures else job.steps
    result = Result(
        job.box,
        job.check.name,
        "failed" if first else "passed",
        # An import check runs no kernel, so its pass says nothing about the GPU.
        device="cpu" if job.check.kind == "import" and not first else job.settings.device_type,
        card=attempt.facts.get("card") if job.check.kind != "import" else None,
        torch=attempt.facts.get("torch"),
        seconds=round(attempt.facts.get("seconds", 0.0), 2),
        model=attempt.facts.get("model"),
        parameters=attempt.facts.get("parameters"),
        imported=attempt.imported,
        optimizer_steps=attempt.optimizer_steps if job.check.kind == "command" else None,
        cures=attempt.cures,
        steps=tuple(_step(name, job, attempt, failures) for name in steps),
        warnings=(*attempt.warnings, *_file_warnings(attempt, first)),
        confinement=attempt.facts.get("confinement"),
        left_out=tuple(attempt.facts.get("left_out", ())),
        memory=Memory(**memory) if any(memory.values()) else None,
        reference=ReferenceComparison(**attempt.facts["reference"]) if "reference" in attempt.facts else None,
        profile=attempt.facts.get("profile"),
        missing_module=missing[1] if missing else None,
        output=attempt.output if attempt.is_complete else attempt.output + hide_secrets(said),
    )
    result = replace(result, proved=what_was_proved(result))
    if first:
        hint = hint_for(first.cause, first.step, first.advice)
        if first.cause in ("cpu-only-torch", None) and result.device == "cpu" and lacks_cuda(first.message):
            hint = hint_for_cuda_on_a_cpu(attempt.cures)
        elif first.cause in ("network-access", None) and "download" in attempt.facts:
            hint = hint_to_pin(attempt.facts["download"], job.box)
        result = replace(
            result, cause=first.cause, message=first.message, hint=hint, traceback=first.traceback.rstrip()
        )
        return Outcome(result, found=attempt.facts.get("found"))
    facts = attempt.facts
    return Outcome(result, facts.get("fingerprint"), facts.get("divergence"), attempt.reached, facts.get("found"))


def _file_warnings(attempt: Attempt, failure: Failure | None) -> Iterator[str]:
    if left_out := attempt.facts.get("left_out"):
        yield f"it ran without {first_few(left_out, _NAMES_SHOWN)}; list what it needs in the check's `copy`"
    if refused := [path for path in attempt.refused if not (failure and path in failure.message)]:
        yield f"tried to change {first_few(refused, _NAMES_SHOWN)}, which was refused"
    elif not failure and (line := refusal_in(attempt.output.splitlines(), attempt.facts.get("confinement"))):
        yield f"a write seems to have been refused: {one_line(line)}"


def _failures(
    attempt: Attempt, job: Job, folder: Path, usage: GpuUsage, interruption: Interruption | None
) -> list[Failure]:
    failures = list(attempt.failures)
    # Slurm signals every process of a job, and the check's own may be the first to hear.
    if interruption and attempt.facts.get("exit_status") in (-9, -15):
        failures[-1] = Failure(attempt.last_step, *interruption)
    elif not attempt.is_complete:
        failures.append(Failure(attempt.last_step, *(interruption or ("crash", "the check's supervisor was stopped"))))
    if failures and (folder / protocol.BLOCKING).exists():
        failures[-1] = _with_reruns(failures[-1], job, folder)
    if failures and failures[-1].cause == "timeout" and (usage.idle_seconds or 0) > _IDLE_SECONDS:
        idle = f"; the GPU was idle for the last {usage.idle_seconds:.0f} s"
        failures[-1] = replace(failures[-1], message=failures[-1].message + idle)
    if (
        not failures
        and _reads_the_log(job)
        and (finding := attempt.finding_in_output)
        and finding.cause == "non-finite-loss"
    ):
        failures.append(Failure("finite", finding.cause, f"the command ended well, but printed: {finding.line}"))
    if not failures and job.check.kind == "command" and _NO_TEST_RAN.search(attempt.output):
        failures.append(Failure("command", "no-test-ran", "the command ended well, but ran no test"))
    if not failures and isinstance(job.check, CommandCheck) and job.check.trains and not attempt.optimizer_steps:
        failures.append(Failure("command", "no-optimizer-step", "the command ended well, but no optimizer took a step"))
    return failures


def _reads_the_log(job: Job) -> bool:
    return job.check.kind == "command" and "finite" not in job.check.skip


def _with_reruns(failure: Failure, job: Job, folder: Path) -> Failure:
    """Adds what the reruns showed to the failure of a kernel's assert.

    A kernel's assert shows later, on another line. Blocking launches find the line, and the CPU the value.
    """
    blocking, on_cpu = (
        next(iter(Attempt(job, folder / name).failures), None) for name in (protocol.BLOCKING, protocol.ON_CPU)
    )
    lines = [failure.message.partition("\n")[0]]
    if blocking:
        place = f", at {blocking.place}" if blocking.place else ""
        lines.append(f"With blocking launches it fails in step `{blocking.step}`{place}")
    lines.append(f"On the CPU: {on_cpu.message}" if on_cpu else "On the CPU it passes")
    # There, hard-coded CUDA may fail before the real fault is reached.
    causes = [each.cause for each in (failure, on_cpu) if each and each.cause == "label-out-of-range"]
    traceback = failure.traceback
    if blocking:
        traceback = blocking.traceback or Attempt(job, folder / protocol.BLOCKING).output
    return replace(
        failure, cause=next(iter(causes), "device-side-assert"), message="\n".join(lines), traceback=traceback
    )


def _step(name: str, job: Job, attempt: Attempt, failures: Mapping[str, Failure]) -> StepResult:
    if name in failures:
        return StepResult(name, "failed", failures[name].message, failures[name].cause)
    if name in job.check.skip:
        return StepResult(name, "skipped", LEFT_OUT)
    if name == "finite" and _reads_the_log(job) and not failures:
        return StepResult(name, "passed")
    if name in attempt.steps:
        return StepResult(name, attempt.steps[name]["status"], attempt.steps[name].get("message", ""))
    return StepResult(name, "skipped", EARLIER_FAILURE if failures else f"it does not apply on {job.settings.device}")
