"""Chooses a build of torch for a machine. docs/reference/targets.md gives the rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from vendorbox.hardware import facts
from vendorbox.hardware.facts import TorchBuild, cuda_of
from vendorbox.hardware.judge import Question, Verdict, is_on_pypi, is_wanted, judge
from vendorbox.project.systems import version_numbers
from vendorbox.support.text import first_few

# A release this recent may have been followed by a patch that the facts lack. After an older one, it is a typo.
_STILL_PATCHED = timedelta(days=180)


@dataclass(frozen=True)
class Answer:
    """The builds that fit a question, and those that do not."""

    question: Question
    usable: tuple[Verdict, ...]  # the best first
    rejected: tuple[Verdict, ...]  # the newest first

    @property
    def best(self) -> Verdict | None:
        return self.usable[0] if self.usable else None


def solve(question: Question) -> Answer:
    """Judges every build that comes into question, and ranks those that fit."""
    builds = list(facts.builds())
    if not any(is_wanted(build, question.torch) for build in builds):
        builds += assumed_builds(question.torch)
    verdicts = [judge(build, question) for build in reversed(builds) if _is_of_its_kind(build, question)]
    usable = sorted((each for each in verdicts if not each.faults), key=lambda each: not each.build.confirmed)
    return Answer(question, tuple(usable), tuple(each for each in verdicts if each.faults))


def _is_of_its_kind(build: TorchBuild, question: Question) -> bool:
    """A GPU never gets a CPU build. A CPU gets a CUDA build if it asks for it, or if PyPI has no other."""
    if question.cards:
        return bool(build.cuda)
    if variant_in(question.torch):
        return True
    if facts.on_platform(build, question.platform) is None:
        return not build.cuda  # which stands for its release among the rejected
    return is_on_pypi(build, question.platform) if question.pypi_only else not build.cuda


def variant_in(versions: SpecifierSet) -> str | None:
    """The build that a range names, such as the `cu126` of `==2.7.1+cu126`."""
    return next(
        (each.version.partition("+")[2] for each in versions if "+" in each.version and "!" not in str(each)), None
    )


def assumed_builds(versions: SpecifierSet) -> list[TorchBuild]:
    """The likely builds of a release that the facts lack and `versions` names, if it may have come out since."""
    for version in _named_versions(versions):
        before = max((known for known in facts.releases() if known < version), default=None)
        if before is None or version in facts.releases():
            continue
        model = facts.releases()[before]
        if date.fromisoformat(model.date) + _STILL_PATCHED < date.fromisoformat(facts.as_of()):
            continue
        release = replace(model, version=version, companions={}, assumed=True)
        builds = [replace(build, release=release) for build in facts.builds_of(model)]
        variant = variant_in(versions)
        if variant and cuda_of(variant) and all(build.variant != variant for build in builds):
            builds.append(replace(builds[-1], variant=variant, cuda=cuda_of(variant), on_pypi=False))
        if any(is_wanted(build, versions) for build in builds):
            return builds
    return []


def _named_versions(versions: SpecifierSet) -> Iterator[Version]:
    for clause in versions:
        try:
            named = Version(Version(clause.version.removesuffix(".*")).public)
        except InvalidVersion:
            continue
        if clause.operator == ">":
            yield from map(
                Version, (f"{named.major}.{named.minor + 1}.0", f"{named.major}.{named.minor}.{named.micro + 1}")
            )
        elif clause.operator in ("==", "===", ">=", "~="):
            yield named if named.is_prerelease else Version(f"{named.major}.{named.minor}.{named.micro}")


def rejection_reasons(verdicts: Iterable[Verdict]) -> list[str]:
    """A line for each reason, with the builds that share it."""
    builds = defaultdict(list)
    for each in verdicts:
        reasons = each.faults or [warning for warning in each.warnings if warning.id == "unconfirmed"]
        builds["; ".join(reason.text for reason in reasons)].append(str(each.build))
    return [f"{first_few(names)}: {reason}" for reason, names in builds.items()]


def cautions(question: Question) -> list[str]:
    """What is doubtful about the question itself, whichever build answers it."""
    found = []
    if question.cards and not question.driver:
        found.append("no driver is given, so it is taken to be new enough for any build")
    if question.cards and not question.has_facts:
        found.append(f"the kernels of each build are known for Linux, and taken to be the same on {question.platform}")
    for card in question.cards:
        if (
            question.driver
            and card.last_driver_branch
            and version_numbers(question.driver)[0] > card.last_driver_branch
        ):
            found.append(f"{card.name} has no driver after {card.last_driver_branch}, and {question.driver} is given")
    return found
