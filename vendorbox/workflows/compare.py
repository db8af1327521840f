"""`vendorbox compare`: a box's model checks under the torch that it was written for, and under the project's."""

import logging
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from vendorbox.engine.change import changing
from vendorbox.engine.checks import prepare_for_checks
from vendorbox.engine.isolated import IsolatedEnvironment
from vendorbox.engine.options import Options
from vendorbox.errors import UsageError, VendorboxError
from vendorbox.hardware import facts
from vendorbox.project.manifest.boxes import BoxSpec, Isolation
from vendorbox.project.manifest.checks import ModelCheck
from vendorbox.project.paths import Project
from vendorbox.runtime.abi import abi_of
from vendorbox.runtime.cures.by_torch_release import comes_after
from vendorbox.runtime.cures.catalogue.silent import CHANGES
from vendorbox.smoke.jobs import Job
from vendorbox.smoke.local import run_here
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.smoke.verdict import Outcome
from vendorbox.survey.survey import survey

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Comparison:
    """How one check's outputs differ between the two. Its fields are those of `compare --json`."""

    box: str
    check: str
    same: bool
    module: str | None  # the first whose output differs; the class's name for the model itself
    origin: str | None  # the one whose own code made the difference
    difference: float | None  # the largest in that output; None for another shape
    cure: str | None
    torch: tuple[str | None, str | None]  # then and now
    warnings: tuple[str, ...]


@dataclass(frozen=True)
class _Side:
    python: Path
    folder: Path

    def run(self, jobs: Sequence[Job], project: Project) -> list[Outcome]:
        return run_here([replace(job, folder=self.folder) for job in jobs], self.python, project.root)


def compare(project: Project, name: str, torch: str | None, options: Options) -> list[Comparison]:
    """Runs each model check under both releases, finds the first module that differs, and tries cures on it."""
    manifest = project.read_manifest()
    box = manifest.box(name)
    checks = [check for check in box.checks if isinstance(check, ModelCheck)]
    if not checks:
        raise UsageError(
            f"box `{name}` has no `model` check to compare", hint=f"`vendorbox smoke {name} --fix` looks for one"
        )
    asked = _release(torch) if torch else None
    lab_environment, standing = prepare_for_checks(project, manifest, options, [name])
    found = standing.box(name)
    todays = abi_of(lab_environment.path, lab_environment.version)["torch"]
    if todays is None:
        raise VendorboxError(f"{lab_environment.python} has no torch", hint="install it, or leave out --env")

    def side_with(version: str) -> _Side:
        isolation = Isolation(None, SpecifierSet(f"=={version}"), "cpu")
        own = IsolatedEnvironment(project, manifest, project.read_lock(), lab_environment, box, isolation)
        with changing(project, options):
            environment = own.sync(options)
            overlays = own.overlays(environment)
            overlays.sync(options, must_build=manifest.boxes)
        return _Side(environment.python, overlays.imported().get(name, found.path))

    usual = _Side(found.python or lab_environment.python, found.overlay or found.path)
    then = usual if box.isolation and not asked else side_with(asked or _era_of(box, found.path))
    now = side_with(Version(todays).public) if box.isolation else usual
    with tempfile.TemporaryDirectory(prefix="vendorbox-compare-") as scratch:
        jobs = [
            Job(name, found.path, check, SmokeSettings(), exchange=Path(tempfile.mkdtemp(dir=scratch)))
            for check in checks
        ]
        before = _passed(then.run(jobs, project))
        after = _passed(now.run(jobs, project))
        return [_conclude(*each, box, now, project) for each in zip(jobs, before, after, strict=True)]


def _release(text: str) -> str:
    """The release that --torch names. Two numbers stand for the last patch of them that the facts know."""
    try:
        wanted = Version(text.removeprefix("=="))
    except InvalidVersion as error:
        raise UsageError(f"{text!r} is not a release of torch", hint="write --torch 1.3.1") from error
    series = [each for each in facts.releases() if each.release[:2] == wanted.release]
    return str(max(series, default=wanted))


def _era_of(box: BoxSpec, folder: Path) -> str:
    era = survey(folder, box.roots).era
    if era.torch is None:
        raise UsageError(f"nothing in box `{box.name}` says which torch it was written for", hint="give --torch 1.3.1")
    release = next((each for each in facts.releases() if each >= Version(era.torch)), max(facts.releases()))
    log.info("Taking torch %s as the box's own: %s", release, era.evidence[0])
    return str(release)


def _passed(outcomes: list[Outcome]) -> list[Outcome]:
    failures = [each.result for each in outcomes if each.result.status != "passed"]
    if failures:
        result = failures[0]
        raise VendorboxError(
            f"check `{result.check}` fails under torch {result.torch}:\n{result.traceback.strip() or result.message}",
            hint="it must run under both; choose another with --torch, or mend it with `vendorbox smoke --fix`",
            cause=result.cause,
        )
    return outcomes


def _conclude(job: Job, before: Outcome, after: Outcome, box: BoxSpec, now: _Side, project: Project) -> Comparison:
    found = _divergence(after)
    module, origin = (None if found.get(key) is None else found[key] or found["model"] for key in ("module", "origin"))
    warnings = [*after.result.warnings]
    if found.get("random") is not None:
        warnings.append(
            f"`{found['random'] or found['model']}` is random in eval mode, so what it feeds is not compared"
        )
    versions = before.result.torch, after.result.torch
    cure = next(_cures_that_help(job, found["place"], box, versions, now, project), None) if module else None
    return Comparison(
        box.name, job.check.name, not module, module, origin, found.get("difference"), cure, versions, tuple(warnings)
    )


def _cures_that_help(
    job: Job, place: int, box: BoxSpec, versions: Sequence[str | None], now: _Side, project: Project
) -> Iterator[str]:
    """The cures that take this difference away. Each is tried."""
    old, new = map(str, versions)
    known = (change.id for change in CHANGES if change.can_be_undone and change.id not in box.cure_ids)
    cures = [cure for cure in known if comes_after(cure, old) and not comes_after(cure, new)]
    for cure, outcome in zip(cures, now.run([replace(job, trying=(each,)) for each in cures], project), strict=True):
        if outcome.divergence and outcome.divergence.get("place", place + 1) > place:
            yield cure


def _divergence(outcome: Outcome) -> Mapping[str, Any]:
    assert outcome.divergence is not None
    return outcome.divergence
