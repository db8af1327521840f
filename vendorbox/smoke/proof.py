"""What a check has proved, in a few words."""

from collections.abc import Iterable

from vendorbox.smoke.results import Result
from vendorbox.support.text import format_count

_IMPORTED_ONLY = "imported only"
# By the furthest step that has passed.
_OF_A_MODEL = {
    "optimise": "trained {}",
    "backward": "ran {} forward and backward only",
    "forward": "ran {} forward only",
    "build": "built {} only",
}


def what_was_proved(result: Result) -> str:
    """How far a check got, also if it failed after that. Empty if that is nowhere."""
    passed = {step.name for step in result.steps if step.status == "passed"}
    if result.optimizer_steps is not None:
        steps = format_count(result.optimizer_steps, "optimizer step", "optimizer steps")
        if "command" in passed:
            return f"ran the command, with {steps}"
        return f"took {steps}" if result.optimizer_steps else ""
    if "script" in passed:
        return "ran the script"
    for step, words in _OF_A_MODEL.items():
        if step in passed and result.model:
            return words.format(model_and_size(result))
    return _IMPORTED_ONLY if "import" in passed else ""


def strongest(proofs: Iterable[str]) -> str:
    """Of what several checks have proved, the one to show for all: a training step first, and an import last."""
    return max(proofs, key=lambda each: (each.startswith("trained"), each not in ("", _IMPORTED_ONLY), bool(each)))


def model_and_size(result: Result) -> str:
    """The model that a check has built, as in `models.net:Net (25.6M parameters)`."""
    if result.parameters is None:
        return str(result.model)
    return f"{result.model} ({_short(result.parameters)} parameter{'' if result.parameters == 1 else 's'})"


def _short(count: int) -> str:
    rounded = float(f"{count:.3g}")  # first, so that 999,999 is 1M
    size, unit = next((each for each in ((1e9, "B"), (1e6, "M"), (1e3, "k")) if rounded >= each[0]), (1, ""))
    return f"{rounded / size:g}{unit}"
