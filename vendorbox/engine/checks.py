"""Plans the checks of a project's boxes, runs them here, and makes results of their outcomes."""

import logging
import re
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from vendorbox.engine.change import is_read_only
from vendorbox.engine.deferred_builds import deferred_build_behind
from vendorbox.engine.options import Options
from vendorbox.engine.status import ProjectStatus, status
from vendorbox.engine.sync import sync
from vendorbox.environment.base import Environment
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.checks import Check, ImportCheck
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.runtime.overlay_record import OverlayRecord
from vendorbox.runtime.overlays import show_new_files
from vendorbox.runtime.state import Lab
from vendorbox.smoke.fingerprints import Fingerprints
from vendorbox.smoke.gpu_skips import with_need_for_gpu
from vendorbox.smoke.jobs import Job
from vendorbox.smoke.local import run_here
from vendorbox.smoke.results import NEEDS_GPU, Result
from vendorbox.smoke.saved_results import save_results
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.smoke.verdict import Outcome
from vendorbox.sources.overlay.data import show_data
from vendorbox.support.text import first_few

log = logging.getLogger(__name__)


# Runs more jobs where the first ones ran, with the given interpreter.
RunAgain = Callable[[Sequence[Job], Path], list[Outcome]]


def run_checks(
    project: Project, names: Sequence[str], options: Options, settings: SmokeSettings, *, both_ways: bool = True
) -> list[Result]:
    """Runs the checks of the named boxes on this machine, or else those of every box, and saves the results."""
    plan = CheckPlan(project, project.read_manifest(), names, options, settings)
    outcomes = []
    for python, jobs in plan.jobs.items():
        outcomes += run_here(jobs, python, project.root)
    results = plan.results(outcomes, partial(run_here, root=project.root) if both_ways else None)
    plan.save(results)
    return results


def save_search_results(project: Project, name: str, options: Options, results: Sequence[Result]) -> None:
    """Keeps for `status` what a search for a box's first check has ended with, since no check was written."""
    manifest = project.read_manifest()
    found = status(project, manifest, options.environment)
    save_results(project, name, found.box(name).pin, found.circumstances(manifest).basis_of(name), results)


class CheckPlan:
    """The checks to run in one environment."""

    def __init__(
        self,
        project: Project,
        manifest: Manifest,
        names: Sequence[str],
        options: Options,
        settings: SmokeSettings,
        partition: str | None = None,
    ) -> None:
        self.project = project
        self._manifest = manifest
        self._settings = settings
        self._partition = partition
        specs = manifest.boxes_to_check(names)
        self.environment, found = prepare_for_checks(project, manifest, options, [spec.name for spec in specs])
        self.boxes = {box.name: box for box in found.boxes}
        now = found.circumstances(manifest)
        self._bases = {spec.name: now.basis_of(spec.name) for spec in specs}
        self._specs = {spec.name: spec for spec in specs}
        self.target = self.environment.target_name
        self._fingerprints = {spec.name: Fingerprints(project, spec.name, replacing=settings.record) for spec in specs}
        self._planned = [self._plan(spec, check) for spec in specs for check in self._checks(spec)]
        self.jobs: dict[Path, list[Job]] = {}  # by interpreter
        for job in self._planned:
            if isinstance(job, Job):
                self.jobs.setdefault(self.boxes[job.box].python or self.environment.python, []).append(job)

    def results(self, outcomes: Iterable[Outcome], run_again: RunAgain | None) -> list[Result]:
        """A result for every check, skipped ones too. `outcomes` are those of `jobs`, in their order.

        With `run_again`, a check that has run code with an open choice of behaviour is also tried the other way.
        """
        by_job = dict(zip((id(job) for jobs in self.jobs.values() for job in jobs), outcomes, strict=True))
        if run_again:
            for python in self.jobs:
                by_job |= self._try_both_ways(python, by_job, run_again)
        results = [self._complete(each, by_job[id(each)]) if isinstance(each, Job) else each for each in self._planned]
        return [replace(result, target=self.target) for result in results]

    def save(self, results: Sequence[Result]) -> None:
        """Keeps each box's results for `status`, unless the project is read-only."""
        if is_read_only(self.project):
            return
        for name in {result.box for result in results}:
            own = [each for each in results if each.box == name]
            save_results(self.project, name, self.boxes[name].pin, self._bases[name], own)

    def _folder(self, box: str) -> Path:
        return self.boxes[box].overlay or self.boxes[box].path

    def _checks(self, spec: BoxSpec) -> tuple[Check, ...]:
        if spec.checks:
            return spec.checks
        from vendorbox.survey.default_check import modules_to_check  # slow to load, and most boxes have checks

        modules = modules_to_check(self._folder(spec.name), spec.roots, self.boxes[spec.name].path.resolve().name)
        return (ImportCheck(name="import", modules=modules),)

    def _plan(self, spec: BoxSpec, check: Check) -> Job | Result:
        skipped = Result(spec.name, check.name, "skipped", partition=self._partition)
        if not spec.is_for(self.target):
            return replace(skipped, message=f"the box is not for target `{self.target}`")
        if spec.isolation and spec.isolation.device == "cpu" and self._settings.device_type != "cpu":
            return replace(skipped, message='the box has device = "cpu"')
        if check.needs_gpu and not self._settings.gpu:
            return replace(skipped, message=NEEDS_GPU)
        trace = self._trace(spec.name, check.name) if self._settings.profile else None
        return Job(
            spec.name, self._folder(spec.name), check, self._settings, self._fingerprints[spec.name].of(check), trace
        )

    def _trace(self, box: str, check: str) -> Path:
        name = " ".join(filter(None, [check, self._partition]))
        safe = re.sub(r"[^\w-]", "-", name)[:80]
        unique = "" if safe == name else f"-{zlib.crc32(name.encode()):08x}"
        return self.project.state_entry(StateEntry.REPORTS) / "traces" / box / f"{safe}{unique}.json"

    def _try_both_ways(self, python: Path, by_job: Mapping[int, Outcome], run_again: RunAgain) -> dict[int, Outcome]:
        """New outcomes for those jobs of an interpreter that have computed something with a box's code."""
        ran = [(job, by_job[id(job)]) for job in self.jobs[python] if job.check.kind != "import"]
        ran = [(job, outcome) for job, outcome in ran if outcome.reached and outcome.result.torch]
        if not ran:
            return {}
        from vendorbox.engine.both_ways import BothWays
        from vendorbox.engine.inferred_cures import BoxHistory

        histories = {name: BoxHistory(self.boxes[name].path) for name in {job.box for job, _ in ran}}
        trials = {id(job): BothWays(job, outcome, self._specs[job.box], histories[job.box]) for job, outcome in ran}
        jobs = [job for trial in trials.values() for job in trial.jobs]
        outcomes = iter(run_again(jobs, python) if jobs else ())
        return {key: trial.judge([next(outcomes) for _ in trial.jobs]) for key, trial in trials.items()}

    def _complete(self, job: Job, outcome: Outcome) -> Result:
        box = self.boxes[job.box]
        fingerprints = self._fingerprints[job.box]
        result = outcome.result
        if outcome.fingerprint:
            fingerprints.record(job.check, result.torch, outcome.fingerprint)
            log.info("Recorded %s in %s", job.check.name, fingerprints.path.relative_to(self.project.root))
        caveats = []
        if box.state == "moved":
            caveats.append("the box is not at its locked commit")
        if box.edits:
            caveats.append(f"the box is edited: {first_few(box.edits)}")
        if fingerprints.is_stale(job.check):
            caveats.append("the check has changed since its outputs were recorded, so they are not compared")
        if job.trace and not result.profile and result.status == "passed":
            caveats.append("it has no profile: only torch in a model or script check is traced")
        if result.status == "failed" and self._settings.device_type == "cpu":
            record = OverlayRecord.read(str(box.overlay)) if box.overlay else None
            compiled = record.extensions.modules if record and record.extensions else []
            may_skip = job.check.kind == "model" or not self._specs[job.box].checks
            result = with_need_for_gpu(result, compiled, may_skip=may_skip)
        said = f"{result.message}\n{result.traceback}"
        if result.status == "failed" and (unbuilt := deferred_build_behind(said, self._manifest, job.box)):
            hint = f"Box `{unbuilt}` is not compiled yet: run `smoke --fix`, or take `deferred` out of its `build`."
            result = replace(result, cause="extension-not-built", hint=hint)
        cures = tuple(cure for cure in box.cures if cure in result.cures)
        return replace(result, cures=cures, warnings=(*caveats, *result.warnings))


def prepare_for_checks(
    project: Project, manifest: Manifest, options: Options, names: Sequence[str]
) -> tuple[Environment, ProjectStatus]:
    """Gives the environment and the boxes' states, once the named boxes can be checked.

    Only a project with an environment of the user's is synced here. A box that was moved or edited is checked as it is.
    """
    found = status(project, manifest, options.environment)
    needs = [*found.outdated, *(f"box `{box.name}` is missing" for box in found.boxes if box.state == "missing")]
    needs += [f"box `{name}` is not ready: {why}" for name, why in found.unready.items() if name in names]
    if needs and options.environment.is_managed:
        hint = f"run `{options.environment.command_line('sync')}`"
        raise VendorboxError("\n  ".join(["the project is not synced:", *needs]), hint=hint)
    if needs:
        for failure in sync(project, replace(options, keep_moved=True)).failures:
            log.warning("%s", failure)  # and its checks fail
        found = status(project, manifest, options.environment)
    elif found.environment:
        found.environment.report_missing(manifest)
    assert found.environment is not None
    for box in Lab(str(project.root), str(found.environment.prefix)).boxes.values():
        if box.overlay:  # now, since a check may not write there
            show_new_files(box.name, box.overlay, box.checkout)
    for spec in manifest.boxes.values():
        show_data(project, spec)
    return found.environment, found
