"""Commands that run boxes."""

import re
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from vendorbox import progress
from vendorbox.cli import options, output
from vendorbox.cli.terminal import help_pages
from vendorbox.errors import UsageError

if TYPE_CHECKING:
    from vendorbox.smoke.results import Result

_REPORT = click.Path(dir_okay=False, writable=True, path_type=Path)


@help_pages.command(
    examples=["vendorbox smoke", "vendorbox smoke flow --fix", "vendorbox smoke --gpu --html report.html"]
)
@click.argument("names", metavar="[BOX]...", nargs=-1, shell_complete=options.complete_box)
@options.gpu
@click.option("--device", metavar="NAME", help="Run on another torch device, such as mps or cuda:1.")
@click.option(
    "-j",
    "--jobs",
    metavar="N",
    type=click.IntRange(min=1),
    help="Run N checks at a time. The default is one, or one for each GPU.",
)
@click.option(
    "--fix", is_flag=True, help="Write a check for a box that has none, and try repairs on a check that fails."
)
@click.option("--model", metavar="MODULE:NAME", help="With --fix: write a check for this model.")
@click.option(
    "--allow",
    "allowed",
    metavar="WHAT",
    multiple=True,
    callback=options.split_at_commas,
    help="With --fix: allow a repair that needs your consent. "
    "WHAT is the name of a cure, stub:MODULE, or isolation. Repeatable.",
)
@click.option("--profile", is_flag=True, help="Write a torch profiler trace of each check.")
@click.option("--record", is_flag=True, help="Keep a fingerprint of each check's outputs, to report drift later.")
@click.option("--slurm", is_flag=True, help="Run the checks as Slurm jobs.")
@click.option(
    "--partition",
    "partitions",
    metavar="A,B",
    multiple=True,
    callback=options.split_at_commas,
    help="With --slurm: run one job in each of these partitions.",
)
@click.option("--junit", metavar="FILE", type=_REPORT, help="Also write a report in JUnit XML.")
@click.option("--html", metavar="FILE", type=_REPORT, help="Also write a report as one self-contained web page.")
@options.env
@options.target
@options.as_json
def smoke(
    names: tuple[str, ...],
    gpu: bool,
    device: str | None,
    jobs: int | None,
    fix: bool,
    model: str | None,
    allowed: tuple[str, ...],
    profile: bool,
    record: bool,
    slurm: bool,
    partitions: tuple[str, ...],
    junit: Path | None,
    html: Path | None,
    env: Path | None,
    target: str | None,
    as_json: bool,
) -> int:
    """Check that each box works, on synthetic data.

    It runs the checks of each BOX, or else of every box, and exits with 1 if a check fails. The usual check trains a
    model for one step. A box with no check is only imported.
    """
    from vendorbox.cli.show_checks import describe_run, show_run
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.smoke.settings import SmokeSettings, chosen_device
    from vendorbox.workflows.smoke import smoke

    if partitions and not slurm:
        raise UsageError("--partition goes with --slurm", hint="add --slurm")
    if (allowed or model is not None) and not fix:
        raise UsageError(f"{'--allow' if allowed else '--model'} goes with --fix", hint="add --fix")
    if fix and (slurm or record):
        raise UsageError("--fix goes with neither --slurm nor --record", hint="run it by itself first")
    for name in partitions:
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise UsageError(f"{name!r} is not the name of a partition", hint="`sinfo` lists them")
    project = Project.find()
    settings = SmokeSettings(chosen_device(gpu, device), jobs, profile, record)
    for path in filter(None, (junit, html)):
        path.parent.mkdir(parents=True, exist_ok=True)  # now, rather than fail after the checks
    chosen = Options(EnvironmentChoice.of(project, env, target))
    repairs = []
    if fix:
        from vendorbox.workflows.fix import command as fixing

        with progress.task("working on the checks"):
            repairs = fixing.fix(project, names, chosen, settings, allowed, model)
        results = [result for repair in repairs for result in repair.results]
    else:
        results = smoke(project, names, chosen, settings, partitions if slurm else None)
    _write_reports(results, project.root.name, junit, html)
    if as_json:
        output.show_json(describe_run(results, repairs))
    else:
        show_run(results, repairs, chosen.environment.python)
    return any(result.status == "failed" for result in results)


def _write_reports(results: "list[Result]", title: str, junit: Path | None, html: Path | None) -> None:
    if junit:
        from vendorbox.smoke.junit import junit_report

        junit.write_bytes(junit_report(results))
    if html:
        from vendorbox.smoke.page import html_report

        html.write_bytes(html_report(results, title))


@help_pages.command(examples=["vendorbox demo demo-lab"])
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--torch", metavar="SPEC", help='Which torch, as in "==2.14.1". The default is the newest.')
@options.gpu
@options.env
@options.as_json
def demo(folder: Path, torch: str | None, gpu: bool, env: Path | None, as_json: bool) -> int:
    """Build and run a small example project.

    DIR is a new or empty folder. The project has five boxes. `demo` trains one step through them, and then runs
    `smoke`.
    """
    from vendorbox.cli.show_checks import show_results
    from vendorbox.workflows.demo.command import demo

    done = demo(folder, torch, env, gpu=gpu)
    if as_json:
        results = [asdict(result) for result in done.results]
        output.show_json({"project": done.project.root, "training": done.training, "results": results})
    else:
        output.say(f"\n{done.training}\n")
        show_results(done.results)
        output.say(f"\nThe project is in {done.project.root}; start with its train.py and vendorbox.toml.")
    return any(result.status == "failed" for result in done.results)
