"""uv's torch against the cards that it must run on."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from packaging.requirements import Requirement

from vendorbox.environment.torch_builds import InstalledBuild, known_build
from vendorbox.environment.uv_project.packages import main_sets
from vendorbox.environment.uv_project.selections import selection_in_use, with_choice
from vendorbox.environment.uv_project.workspace import Workspace
from vendorbox.hardware import facts
from vendorbox.hardware.judge import Question, judge
from vendorbox.hardware.solver import solve
from vendorbox.hardware.targets import cards_of
from vendorbox.project.lock import PackageSet
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.manifest.targets import Target
from vendorbox.project.selection import Selection

_CAUSES = {"driver": "driver-too-old", "glibc": "glibc-mismatch", "exec-stack": "glibc-mismatch"}


class Misfit(NamedTuple):
    """A target on which the torch of uv.lock would not run."""

    target: str
    cause: str
    message: str
    question: Question
    release: str


def question_for(target: Target, python: str) -> Question:
    """What to ask the solver about a target."""
    return Question(python, cards_of(target), target.driver, target.glibc, target.platform)


def misfits(workspace: Workspace, manifest: Manifest) -> list[Misfit]:
    """The targets that uv.lock has no torch for. Where extras choose among several, any that fits will do."""
    choices = [with_choice(Selection(no_default_groups=True), each) for each in workspace.choices_of_torch()]
    by_choice = [main_sets(workspace, manifest, each) for each in choices or [selection_in_use(workspace)]]
    found = ([_misfit(each) for each in of_target] for of_target in zip(*by_choice, strict=True))
    return [each[-1] for each in found if all(each) and each[-1]]


def _misfit(main: PackageSet) -> Misfit | None:
    target = main.request.target
    version, _, variant = (main.torch or "").partition("+")
    question = question_for(target, main.request.python)
    if not (version and question.has_facts):
        return None
    build = known_build(InstalledBuild("torch", version, facts.cuda_of(variant) if variant else None, True))
    if build is None or not (build.cuda or variant == "cpu"):
        return None
    lead = f"uv.lock's torch {main.torch} is not for target `{target.name}`"
    if question.cards and not build.cuda:
        return Misfit(target.name, "cpu-only-torch", f"{lead}: it has no CUDA", question, version)
    verdict = judge(build, question)
    remarks = [*verdict.faults, *(each for each in verdict.warnings if each.id == "ptx-jit")]
    if remarks := [each for each in remarks if each.id != "python"]:
        cause = _CAUSES.get(remarks[0].id, "gpu-arch-unsupported")
        return Misfit(target.name, cause, f"{lead}: {'; '.join(each.text for each in remarks)}", question, version)
    return None


def best_for_all(questions: Sequence[Question], release: str | None) -> facts.TorchBuild | None:
    """A build that runs on all these machines, or else on the first; of this release of torch, if there is one."""
    with_cards = [each for each in questions if each.cards] or questions
    for asked in (questions, questions[:1]):
        for versions in (f"=={release}" if release else "", ""):
            for verdict in solve(replace(with_cards[0], torch=with_cards[0].torch & versions)).usable:
                verdicts = [judge(verdict.build, each) for each in asked]
                if not any(each.faults or "ptx-jit" in (one.id for one in each.warnings) for each in verdicts):
                    return verdict.build
    return None


def preferred_versions(
    manifest: Manifest, python: str, locked: Mapping[str, set[str]], known: Mapping[str, str]
) -> dict[str, str]:
    """Ranges for packages that may be new to uv.lock: the `known` versions, and those that go with its torch.

    Where it has no torch yet, that is the newest on PyPI which runs on every target.
    """
    ranges = {name: f"=={version.partition('+')[0]}" for name, version in known.items()}
    versions = {each.partition("+")[0] for each in locked.get("torch") or [known.get("torch", "")]}
    release = facts.release_of(min(versions)) if len(versions) == 1 and min(versions) else None
    if versions == {""}:
        questions = [replace(question_for(target, python), pypi_only=True) for target in manifest.targets]
        questions = [replace(each, torch=manifest.torch) for each in questions if each.has_facts]
        build = best_for_all(questions, None) if questions else None
        release = build.release if build else None
    for name in facts.COMPANIONS:
        ranges.pop(name, None)
    if release:
        ranges |= {name: f"=={version}" for name, version in {"torch": release.version, **release.companions}.items()}
        ranges |= {each.name: str(each.specifier) for each in map(Requirement, release.bounds) if each.name == "numpy"}
    return ranges
