"""`vendorbox compare`."""

from dataclasses import asdict
from pathlib import Path

import click

from vendorbox.cli import options, output
from vendorbox.cli.terminal import help_pages


@help_pages.command(examples=["vendorbox compare flow", "vendorbox compare flow --torch 1.13.1"])
@click.argument("box", shell_complete=options.complete_box)
@click.option("--torch", metavar="VERSION", help="The release to compare with. The default is that of the box's time.")
@options.env
@options.target
@options.as_json
def compare(box: str, torch: str | None, env: Path | None, target: str | None, as_json: bool) -> int:
    """Compare a box's results under its old torch and yours.

    It runs the box's model checks under both releases, names the first layer whose output differs, and exits with 1 if
    there is such a layer.
    """
    from vendorbox.engine.environments import EnvironmentChoice
    from vendorbox.engine.options import Options
    from vendorbox.project.paths import Project
    from vendorbox.workflows.compare import compare

    project = Project.find()
    results = compare(project, box, torch, Options(EnvironmentChoice.of(project, env, target)))
    if as_json:
        output.show_json({"results": [asdict(result) for result in results]})
    for result in () if as_json else results:
        for warning in result.warnings:
            output.warn(f"{result.check}: {warning}")
        between = "torch {} and {}".format(*result.torch)
        if result.same:
            output.say(f"{result.check}: the same under {between}")
            continue
        size = "in shape, or in where it is finite" if result.difference is None else f"by {result.difference:.3g}"
        output.say(f"{result.check}: the output of `{result.module}` is the first to differ, {size}, between {between}")
        if result.origin != result.module:
            output.say(f"  The difference is made in the code of `{result.origin}`.")
        cured = f'Adding "{result.cure}" to boxes.{box}.cures takes it away.'
        output.say(f"  {cured}" if result.cure else '  No cure is known; isolation = "process" keeps the old result.')
    return not all(result.same for result in results)
