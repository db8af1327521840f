"""Runs the checks of a project's boxes, here or through Slurm."""

import logging
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from vendorbox.engine.change import is_read_only
from vendorbox.engine.options import Options
from vendorbox.engine.status import BoxStatus, status
from vendorbox.engine.sync import sync
from vendorbox.environment.base import Environment
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.boxes import BoxSpec
from vendorbox.project.manifest.checks import Check, ImportCheck
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.project.state_folder import StateEntry
from vendorbox.smoke.fingerprints import Fingerprints
from vendorbox.smoke.jobs import Job
from vendorbox.smoke.local import run_here
from vendorbox.smoke.results import Result
from vendorbox.smoke.saved_results import save_results
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.smoke.verdict import Outcome
from vendorbox.sources.condition import first_few
from vendorbox.survey.entry_modules import entry_modules

log = logging.getLogger(__name__)


def smoke(project: Project, names: Sequence[str], options: Options, settings: SmokeSettings) -> list[Result]:
    plan = CheckPlan(project, project.read_manifest(), names, options, settings)
    return _conclude(
        [plan], [[each for python, jobs in plan.jobs.items() for each in run_here(jobs, python, project.root)]]
    )


def smoke_on_slurm(
    project: Project, names: Sequence[str], options: Options, settings: SmokeSettings, partitions: Sequence[str]
) -> list[Result]:
    from vendorbox.smoke.slurm import SlurmBatch, run_on_slurm

    manifest, plans, batches = project.read_manifest(), [], []
    for partition in dict.fromkeys(partitions) or (None,):
        choice = replace(options.environment, target=options.environment.target or _target_for(partition, manifest))
        plan = CheckPlan(project, manifest, names, replace(options, environment=choice), settings, partition)
        described = [each for each in manifest.targets if each.name == plan.target or len(manifest.targets) == 1]
        plans.append(plan)
        sbatch = described[0].slurm if described else {}
        batches += [SlurmBatch(jobs, python, partition, sbatch) for python, jobs in plan.jobs.items()]
    finished = iter(run_on_slurm(batches, project))
    return _conclude(plans, [[each for _ in plan.jobs for each in next(finished)] for plan in plans])


def _target_for(partition: str | None, manifest: Manifest) -> str | None:
    """The one that names the partition; or else the only one that says anything about Slurm."""
    on_cluster = [target for target in manifest.targets if target.slurm]
    naming = [target for target in on_cluster if partition in str(target.slurm.get("partition")).split(",")]
    return naming[0].name if naming else on_cluster[0].name if len(on_cluster) == 1 else None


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
        self.project, self._settings, self._partition = project, settings, partition
        specs = [manifest.box(name) for name in dict.fromkeys(names)] or list(manifest.boxes.values())
        self.environment, self.boxes = prepare(project, manifest, options, [spec.name for spec in specs])
        self.target = self.environment.target_name
        self._prints = {spec.name: Fingerprints(project, spec.name, replacing=settings.record) for spec in specs}
        self._planned = [self._plan(spec, check) for spec in specs for check in self._checks(spec)]
        self.jobs: dict[Path, list[Job]] = {}  # by interpreter
        for job in (each for each in self._planned if isinstance(each, Job)):
            self.jobs.setdefault(self.boxes[job.box].python or self.environment.python, []).append(job)

    def results(self, outcomes: Iterable[Outcome]) -> Iterator[Result]:
        """From the outcomes of `jobs`, in their order."""
        by_job = dict(zip((id(job) for jobs in self.jobs.values() for job in jobs), outcomes, strict=True))
        for each in self._planned:
            result = self._complete(each, by_job[id(each)]) if isinstance(each, Job) else each
            yield replace(result, target=self.target)

    def _folder(self, box: str) -> Path:
        return self.boxes[box].overlay or self.boxes[box].path

    def _checks(self, spec: BoxSpec) -> tuple[Check, ...]:
        roots = (self._folder(spec.name) / root for root in spec.roots)
        return spec.checks or (ImportCheck(name="import", modules=tuple(entry_modules(filter(Path.is_dir, roots)))),)

    def _plan(self, spec: BoxSpec, check: Check) -> Job | Result:
        skipped = Result(spec.name, check.name, "skipped", partition=self._partition)
        if not spec.is_for(self.target):
            return replace(skipped, message=f"the box is not for target `{self.target}`")
        if spec.isolation and spec.isolation.device == "cpu" and self._settings.device_type != "cpu":
            return replace(skipped, message='the box has device = "cpu"')
        if check.needs_gpu and not self._settings.gpu:
            return replace(skipped, message="it needs a GPU; give --gpu")
        if isinstance(check, ImportCheck) and not check.modules and not self._settings.gpu:
            return replace(skipped, message="no module is safe to import; write a check")
        trace = self._trace(spec.name, check.name) if self._settings.profile else None
        return Job(spec.name, self._folder(spec.name), check, self._settings, self._prints[spec.name].of(check), trace)

    def _trace(self, box: str, check: str) -> Path:
        name = " ".join(filter(None, [check, self._partition]))
        safe = re.sub(r"[^\w-]", "-", name)[:80]
        unique = "" if safe == name else f"-{zlib.crc32(name.encode()):08x}"
        return self.project.state_entry(StateEntry.REPORTS) / "traces" / box / f"{safe}{unique}.json"

    def _complete(self, job: Job, outcome: Outcome) -> Result:
        box, prints, result = self.boxes[job.box], self._prints[job.box], outcome.result
        if outcome.fingerprint:
            prints.record(job.check, result.torch, outcome.fingerprint)
            log.info("Recorded %s in %s", job.check.name, prints.path.relative_to(self.project.root))
        caveats = [
            box.state == "moved" and "the box is not at its locked commit",
            box.edits and f"the box is edited: {first_few(box.edits)}",
            prints.is_stale(job.check)
            and "the check has changed since its outputs were recorded, so they are not compared",
            job.trace
            and not result.profile
            and result.status == "passed"
            and "it has no profile: only torch in a model or script check is traced",
        ]
        return replace(
            result, cures=box.cures, warnings=(*(each for each in caveats if isinstance(each, str)), *result.warnings)
        )


def _conclude(plans: Sequence[CheckPlan], outcomes: Sequence[Sequence[Outcome]]) -> list[Result]:
    results = [result for plan, each in zip(plans, outcomes, strict=True) for result in plan.results(each)]
    for name in () if is_read_only(plans[0].project) else {result.box for result in results}:
        save_results(plans[0].project, name, plans[0].boxes[name].pin, [each for each in results if each.box == name])
    return results


def prepare(
    project: Project, manifest: Manifest, options: Options, names: Sequence[str]
) -> tuple[Environment, dict[str, BoxStatus]]:
    """A box that was moved or edited is checked as it is."""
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
    return found.environment, {box.name: box for box in found.boxes}
