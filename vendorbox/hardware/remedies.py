"""For a question with no answer: why not, and the nearest changes that would give one."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from vendorbox.errors import VendorboxError
from vendorbox.hardware import facts
from vendorbox.hardware.judge import Question, Verdict, is_wanted
from vendorbox.hardware.solver import Answer, rejection_reasons, solve
from vendorbox.project.systems import DEFAULT_GLIBC, version_numbers

_REASONS_SHOWN = 3
_CAUSES = {"python": "no-wheel-for-python", "arch": "gpu-arch-unsupported", "driver": "driver-too-old"}


class SuggestedChange(NamedTuple):
    """One change to a question that would give it an answer."""

    change: str  # python, torch, torch-index, driver, glibc, companions or gpus
    text: str


def no_answer(
    answer: Answer, remedies: list[SuggestedChange], subject: str = "", details: tuple[str, ...] = ()
) -> VendorboxError:
    """The error for a question that no build fits: why the closest fail, and what to change."""
    question = answer.question
    wanted = [each for each in answer.rejected if is_wanted(each.build, question.torch)]
    closest = sorted(wanted, key=lambda each: len({fault.id for fault in each.faults}))
    reasons = rejection_reasons(closest)[:_REASONS_SHOWN]
    headline = f"no build of torch{question.torch} fits {subject}{question}"
    hint = ", or ".join(remedy.text for remedy in remedies)
    return VendorboxError(
        "\n  ".join([headline, *details, *(reasons or ["no release has such a version"])]),
        hint=hint or "check the machine's description; for a torch built by other means, use --env",
        cause=_CAUSES.get(closest[0].faults[0].id) if closest else None,
    )


def remedies_for(question: Question) -> list[SuggestedChange]:
    """The single changes that would each give an answer. Only if none is enough do torch and Python change together."""
    found = [*_other_python(question), *_other_torch(question), *_other_machine(question), *_fewer_demands(question)]
    if found:
        return found
    for python in _pythons_by_distance(question):
        if remedy := next(_other_torch(replace(question, python=python)), None):
            return [SuggestedChange("torch", f"{remedy.text} with Python {python}")]
    return []


def _pythons_by_distance(question: Question) -> list[str]:
    pythons = {
        python
        for release in facts.releases().values()
        for python in release.pythons
        if version_numbers(python) >= (3, 7)
    }
    minor = version_numbers(question.python)[1]
    return sorted(pythons, key=lambda python: (abs(version_numbers(python)[1] - minor), -version_numbers(python)[1]))


def _other_python(question: Question) -> Iterator[SuggestedChange]:
    for python in _pythons_by_distance(question):
        if best := solve(replace(question, python=python)).best:
            yield SuggestedChange("python", f"use Python {python} (for {best.build})")
            return


def _other_torch(question: Question) -> Iterator[SuggestedChange]:
    order = list(facts.releases())
    wanted = {order.index(build.release.version) for build in facts.builds() if is_wanted(build, question.torch)}

    def cost(verdict: Verdict) -> tuple[bool, int, int]:
        place = order.index(verdict.build.release.version)
        is_troubled = any(warning.id != "minor-compat" for warning in verdict.warnings)
        return is_troubled, min(abs(place - each) for each in wanted or {len(order)}), len(verdict.warnings)

    if usable := solve(replace(question, torch=SpecifierSet())).usable:
        build = min(usable, key=cost).build
        yield SuggestedChange("torch", f"use torch {build.release.version} ({build})")


def _other_machine(question: Question) -> Iterator[SuggestedChange]:
    if question.pypi_only and (best := solve(replace(question, pypi_only=False)).best):
        yield SuggestedChange("torch-index", f"take torch from PyTorch's own index (for {best.build})")
    if question.driver:
        branch = min((card.last_driver_branch for card in question.cards if card.last_driver_branch), default=9999)
        toolkits = {facts.toolkit(each.build.cuda) for each in solve(replace(question, driver=None)).usable}
        for driver in sorted({driver for toolkit in toolkits for driver in toolkit}, key=version_numbers):
            if version_numbers(driver)[0] <= branch and (best := solve(replace(question, driver=driver)).best):
                yield SuggestedChange("driver", f"update the driver to {driver} (for {best.build})")
                break
    if question.glibc and (best := solve(replace(question, glibc=DEFAULT_GLIBC)).best):
        yield SuggestedChange("glibc", f"run in a container with glibc {DEFAULT_GLIBC} (for {best.build})")


def _fewer_demands(question: Question) -> Iterator[SuggestedChange]:
    for name, versions in question.companions.items():
        others = {other: wanted for other, wanted in question.companions.items() if other != name}
        if best := solve(replace(question, companions=others)).best:
            yield SuggestedChange("companions", f"do without {name}{versions} (for {best.build})")
    alone = {card: solve(replace(question, cards=(card,))).best for card in question.cards}
    if len(alone) > 1 and all(alone.values()):
        builds = ", ".join(f"{best.build} for {card.name}" for card, best in alone.items() if best)
        yield SuggestedChange("gpus", f"give these cards separate targets ({builds})")
