"""Runs the checks of a project's boxes."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from vendorbox import process
from vendorbox.environment.existing import ExistingEnvironment
from vendorbox.errors import VendorboxError
from vendorbox.project.boxes import BoxSpec
from vendorbox.project.checks import DEFAULT_TIMEOUT, Check, ImportCheck
from vendorbox.project.manifest import Manifest
from vendorbox.project.paths import Project
from vendorbox.smoke.results import Result, save_results
from vendorbox.smoke.runner import Job, run_check
from vendorbox.smoke.settings import Settings
from vendorbox.sources.condition import some
from vendorbox.survey.entry_modules import entry_modules
from vendorbox.workflows.environments import Environment
from vendorbox.workflows.session import Options, usual_env
from vendorbox.workflows.status import BoxStatus, status
from vendorbox.workflows.sync import sync

log = logging.getLogger(__name__)


def smoke(project: Project, names: Sequence[str], options: Options, settings: Settings) -> list[Result]:
    manifest = project.read_manifest()
    specs = [manifest.box(name) for name in dict.fromkeys(names)] or list(manifest.boxes.values())
    environment, boxes = _prepare(project, manifest, options)
    target = environment.target.name if environment.target else None
    planned = [
        Job(spec.name, boxes[spec.name].path, check, settings.gpu)
        for spec in specs
        for check in _checks(spec, boxes[spec.name].path)
    ]

    def run(job: Job) -> Result:
        if not manifest.boxes[job.box].is_for(target):
            return Result(job.box, job.check.name, "skipped", message=f"the box is not for target `{target}`")
        if isinstance(job.check, ImportCheck) and not job.check.modules and not settings.gpu:
            return Result(job.box, job.check.name, "skipped", message="no module is safe to import; write a check")
        log.info("Checking %s: %s", job.box, job.check.name)
        result = run_check(job, environment.python, project.root)
        return replace(result, cures=boxes[job.box].cures, warnings=(*_caveats(boxes[job.box]), *result.warnings))

    pool = ThreadPoolExecutor(settings.jobs or 1)
    try:
        results = [replace(result, target=target) for result in pool.map(run, planned)]
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        process.end_all()
        pool.shutdown()
    for spec in specs:
        save_results(project, spec.name, boxes[spec.name].pin, [each for each in results if each.box == spec.name])
    return results


def _prepare(project: Project, manifest: Manifest, options: Options) -> tuple[Environment, dict[str, BoxStatus]]:
    """A box that was moved or edited is checked as it is."""
    found = status(project, manifest, options.env, options.target)
    needs = [*found.outdated, *(f"box `{box.name}` is missing" for box in found.boxes if box.state == "missing")]
    if needs and options.env is None:
        usual = usual_env(project)
        hint = f"run `vendorbox smoke --env {usual}`" if usual else "run `vendorbox sync`"
        raise VendorboxError("\n  ".join(["the project is not synced:", *needs]), hint=hint)
    if needs:
        sync(project, replace(options, keep_moved=True))
        found = status(project, manifest, options.env, options.target)
    elif isinstance(found.environment, ExistingEnvironment):
        found.environment.report_missing(manifest)
    assert found.environment is not None
    return found.environment, {box.name: box for box in found.boxes}


def _checks(box: BoxSpec, folder: Path) -> tuple[Check, ...]:
    roots = [folder / root for root in box.roots if (folder / root).is_dir()]
    return box.checks or (ImportCheck("import", DEFAULT_TIMEOUT, tuple(entry_modules(roots))),)


def _caveats(box: BoxStatus) -> list[str]:
    moved = ["the box is not at its locked commit"] if box.state == "moved" else []
    return moved + ([f"the box is edited: {some(box.edits)}"] if box.edits else [])
