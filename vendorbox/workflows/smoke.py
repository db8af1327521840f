"""`vendorbox smoke`: runs the checks here, or as a Slurm job for each partition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from vendorbox.engine.checks import CheckPlan, RunAgain, run_checks
from vendorbox.engine.options import Options
from vendorbox.project.manifest.document import Manifest
from vendorbox.project.paths import Project
from vendorbox.smoke.jobs import Job
from vendorbox.smoke.results import Result
from vendorbox.smoke.settings import SmokeSettings
from vendorbox.smoke.verdict import Outcome


def smoke(
    project: Project, names: Sequence[str], options: Options, settings: SmokeSettings, partitions: Sequence[str] | None
) -> list[Result]:
    """Checks the named boxes, or else all. `partitions` is None for this machine, and empty for Slurm's default."""
    if partitions is None:
        return run_checks(project, names, options, settings)
    from vendorbox.smoke.slurm import SlurmBatch, run_on_slurm

    manifest = project.read_manifest()
    plans: dict[CheckPlan, RunAgain] = {}
    batches = []

    def run_again(
        partition: str | None, sbatch: Mapping[str, str | bool], jobs: Sequence[Job], python: Path
    ) -> list[Outcome]:
        return run_on_slurm([SlurmBatch(jobs, python, partition, sbatch)], project)[0]

    for partition in dict.fromkeys(partitions) or (None,):
        choice = replace(options.environment, target=options.environment.target or _target_for(partition, manifest))
        plan = CheckPlan(project, manifest, names, replace(options, environment=choice), settings, partition)
        described = [each for each in manifest.targets if each.name == plan.target or len(manifest.targets) == 1]
        sbatch = described[0].slurm if described else {}
        plans[plan] = partial(run_again, partition, sbatch)
        batches += [SlurmBatch(jobs, python, partition, sbatch) for python, jobs in plan.jobs.items()]
    outcomes_by_batch = iter(run_on_slurm(batches, project))
    results = []
    for plan, again in plans.items():
        results += plan.results([outcome for _ in plan.jobs for outcome in next(outcomes_by_batch)], again)
    next(iter(plans)).save(results)
    return results


def _target_for(partition: str | None, manifest: Manifest) -> str | None:
    """The target that names the partition, or else the only one that says anything about Slurm."""
    on_cluster = [target for target in manifest.targets if target.slurm]
    for target in on_cluster:
        if partition in str(target.slurm.get("partition")).split(","):
            return target.name
    return on_cluster[0].name if len(on_cluster) == 1 else None
