"""`vendorbox solve`: the build of torch for a machine that is described, and why."""

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import click

from vendorbox.cli import options, output
from vendorbox.cli.terminal import help_pages
from vendorbox.errors import UsageError

if TYPE_CHECKING:
    from vendorbox.hardware.judge import Remark, Verdict
    from vendorbox.hardware.solver import Answer

_REASONS_SHOWN = 8


@help_pages.command(examples=["vendorbox solve --gpu A100,V100 --driver 535.104.05"])
@options.machine
@click.option("--python", metavar="VERSION", help="The version of Python. The default is the one that runs vendorbox.")
@click.option("--torch", metavar="SPEC", default="", help='A version of torch, or a range such as ">=2.4".')
@click.option(
    "--with",
    "companions",
    type=click.Choice(["torchvision", "torchaudio"]),
    multiple=True,
    help="This package must fit too. Repeatable.",
)
@click.option("--pypi-only", is_flag=True, help="Leave out the builds that only PyTorch's index has.")
@options.as_json
def solve(
    gpus: tuple[str, ...],
    driver: str | None,
    glibc: str | None,
    platform: str | None,
    python: str | None,
    torch: str,
    companions: tuple[str, ...],
    pypi_only: bool,
    as_json: bool,
) -> int:
    """Show which build of torch fits a machine, and why.

    The options describe the machine, which has only a CPU unless you give --gpu. It exits with 1 if no build fits.
    """
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    from vendorbox.hardware import solver
    from vendorbox.hardware.cards import find_card, platform_for
    from vendorbox.hardware.judge import Question
    from vendorbox.project import systems

    try:
        versions = systems.version_range(torch)
    except InvalidSpecifier:
        raise UsageError(f"--torch is not a version range: {torch!r}", hint='write --torch ">=2.4"') from None
    if python is not None and not systems.is_python(python):
        raise UsageError(f"--python is not a version of Python: {python!r}", hint="write --python 3.11")
    cards = tuple(dict.fromkeys(map(find_card, gpus)))
    platform = platform_for(cards, platform) or systems.PLATFORMS[0]
    question = Question(
        python or "{}.{}".format(*sys.version_info),
        cards,
        driver,
        glibc or (systems.DEFAULT_GLIBC if "linux" in platform else None),
        platform,
        versions,
        dict.fromkeys(companions, SpecifierSet()),
        pypi_only,
    )
    for caution in solver.cautions(question):
        output.warn(caution)
    answer = solver.solve(question)
    if as_json:
        output.show_json(_describe(answer))
    elif answer.best:
        _show(answer, answer.best)
    else:
        from vendorbox.hardware.remedies import no_answer, remedies_for

        raise no_answer(answer, remedies_for(question))
    return answer.best is None


def _packages(answer: "Answer", best: "Verdict") -> list[str]:
    release = best.build.release
    paired = [
        f"{name}=={release.companions[name]}" if release.companions else name for name in answer.question.companions
    ]
    return [f"torch=={release.version}", *paired, *release.bounds]


def _describe(answer: "Answer") -> dict[str, Any]:
    def ids(remarks: "Iterable[Remark]") -> list[str]:
        return list(dict.fromkeys(remark.id for remark in remarks))

    best = answer.best
    described: dict[str, Any] = {
        "best": best and str(best.build),
        "usable": {str(each.build): ids(each.warnings) for each in answer.usable},
        "rejected": {str(each.build): ids(each.faults) for each in answer.rejected},
        "packages": _packages(answer, best) if best else [],
        "message": "; ".join(warning.text for warning in best.warnings) if best else "",
        "remedies": [],
    }
    if best is None:
        from vendorbox.hardware.remedies import no_answer, remedies_for

        remedies = remedies_for(answer.question)
        described |= {"message": no_answer(answer, remedies).message, "remedies": [each._asdict() for each in remedies]}
    return described


def _show(answer: "Answer", best: "Verdict") -> None:
    from vendorbox.hardware.judge import is_on_pypi, is_wanted
    from vendorbox.hardware.solver import rejection_reasons

    question = answer.question
    build = best.build
    source = "PyPI" if is_on_pypi(build, question.platform) else f"PyTorch's index ({build.variant})"
    output.say(f"torch {build} is the best build for {question}")
    output.say(f"  packages: {' '.join(_packages(answer, best))}\n  from: {source}")
    for warning in best.warnings:
        output.say(f"  {warning.id}: {warning.text}")
    newer = [
        each
        for each in (*answer.usable, *answer.rejected)
        if (each.build.release.version, each.build.cuda) > (build.release.version, build.cuda)
        if is_wanted(each.build, question.torch)
    ]
    newer.sort(key=lambda each: (each.build.release.version, each.build.cuda))
    if newer:
        output.say("\n  ".join(["\nNewer builds were passed over:", *rejection_reasons(newer)[:_REASONS_SHOWN]]))
