"""What became of a check."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "skipped"]

LEFT_OUT = "left out by `skip`"
EARLIER_FAILURE = "an earlier step failed"
NEEDS_GPU = "it needs a GPU; give --gpu"
GPU_ONLY = "needs-gpu"  # the cause of a check that has found this out by running


@dataclass(frozen=True)
class StepResult:
    """How one step of a check ended."""

    name: str
    status: Status
    message: str = ""  # what went wrong, or why it was skipped
    cause: str | None = None


@dataclass(frozen=True)
class Memory:
    """What a check used of memory, in bytes. None stands for what was not measured."""

    # Of tensors, in one training step. On a GPU these are the allocator's figures.
    at_rest: int | None = None
    peak: int | None = None
    before_backward: int | None = None
    after_backward: int | None = None
    nvml_peak: int | None = None  # on the card, with CUDA's context and the allocator's reserve
    process_peak: int | None = None  # resident in the host's memory
    per_step: tuple[int, ...] = ()  # live after each training step
    growth_per_step: int | None = None  # of a leak


@dataclass(frozen=True)
class ReferenceComparison:
    """A model against its `reference`. A difference is the largest error, as a share of the tensor's largest value."""

    name: str
    output_difference: float | None = None
    gradient_difference: float | None = None
    seconds: float | None = None  # for one forward and backward pass
    reference_seconds: float | None = None
    peak: int | None = None  # bytes of tensors in that pass
    reference_peak: int | None = None

    def __str__(self) -> str:
        pairs = {"time": (self.seconds, self.reference_seconds), "memory": (self.peak, self.reference_peak)}
        ratios = [f"{ours / theirs:.2g} times the {what}" for what, (ours, theirs) in pairs.items() if ours and theirs]
        return f"{' and '.join(ratios)} of {self.name}"


@dataclass(frozen=True)
class Result:
    """How one check ended. Its fields are those of `smoke --json`."""

    box: str
    check: str
    status: Status
    cause: str | None = None
    message: str = ""
    hint: str = ""  # the fix
    device: str = "cpu"  # a type, such as "cuda", and never an index
    card: str | None = None
    target: str | None = None
    partition: str | None = None
    torch: str | None = None
    seconds: float = 0.0
    proved: str = ""  # how far it got, in a few words
    model: str | None = None  # MODULE:CLASS of what was built
    parameters: int | None = None
    imported: tuple[str, ...] = ()  # the box's modules
    optimizer_steps: int | None = None  # of a command, in all its processes
    steps: tuple[StepResult, ...] = ()
    cures: tuple[str, ...] = ()  # those that have edited a file that it ran, and the stubs that it imported
    warnings: tuple[str, ...] = ()
    confinement: str | None = None  # what kept it from real files
    left_out: tuple[str, ...] = ()  # of the box's scratch copy
    memory: Memory | None = None
    reference: ReferenceComparison | None = None
    profile: str | None = None  # the trace's path
    missing_module: str | None = None
    traceback: str = ""
    output: str = ""

    @property
    def notes(self) -> list[str]:
        """What a reader should know, whether or not the check passed."""
        left_out = [step.name for step in self.steps if step.message == LEFT_OUT]
        notes = [
            f"used the cures: {', '.join(self.cures)}" if self.cures else "",
            f"ran without {', '.join(left_out)}" if left_out else "",
            str(self.reference or ""),
            f"trace in {self.profile}" if self.profile else "",
        ]
        return [*filter(None, notes), *self.warnings]


def count_by_status(results: Sequence[Result]) -> str:
    """A summary of results, as in `3 passed, 1 failed`."""
    totals = Counter(result.status for result in results)
    summary = ", ".join(f"{number} {status}" for status, number in totals.items()) or "There are no boxes"
    if without_gpu := sum(result.message == NEEDS_GPU or result.cause == GPU_ONLY for result in results):
        summary += f" ({without_gpu} not run for want of a GPU; give --gpu)"
    return summary
