"""Commands that run boxes."""

from dataclasses import asdict
from pathlib import Path

import click

from vendorbox.cli import options, output, reports


@click.command()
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
@click.option("--profile", is_flag=True, help="Write a torch profiler trace of each check.")
@click.option("--record", is_flag=True, help="Keep a fingerprint of each check's outputs, to report drift later.")
@options.env
@options.target
@options.as_json
def smoke(
    names: tuple[str, ...],
    gpu: bool,
    device: str | None,
    jobs: int | None,
    profile: bool,
    record: bool,
    env: Path | None,
    target: str | None,
    as_json: bool,
) -> int:
    """Prove on synthetic data that each box works."""
    from vendorbox.project.paths import Project
    from vendorbox.smoke.settings import Settings, chosen_device
    from vendorbox.workflows.session import Options
    from vendorbox.workflows.smoke import smoke

    settings = Settings(chosen_device(gpu, device), jobs, profile, record)
    results = smoke(Project.find(), names, Options(env, target), settings)
    if as_json:
        output.show_json({"results": [asdict(result) for result in results]})
    else:
        reports.show_results(results)
    return any(result.status == "failed" for result in results)


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
@click.option("--torch", metavar="SPEC", help='Which torch, as in "==2.14.1". The default is the newest.')
@options.gpu
@options.env
@options.as_json
def demo(folder: Path, torch: str | None, gpu: bool, env: Path | None, as_json: bool) -> int:
    """Build a small real project in DIR, and run it."""
    from vendorbox.workflows.demo import demo
    from vendorbox.workflows.session import Options

    done = demo(folder, torch, Options(env), gpu=gpu)
    if as_json:
        results = [asdict(result) for result in done.results]
        output.show_json({"project": done.project.root, "training": done.training, "results": results})
    else:
        output.say(f"\n{done.training}\n")
        reports.show_results(done.results)
        output.say(f"\nThe project is in {done.project.root}; start with its train.py and vendorbox.toml.")
    return any(result.status == "failed" for result in done.results)
