"""Smoke results, for the terminal."""

import textwrap
from collections.abc import Sequence

from vendorbox.cli import output
from vendorbox.project.text import size
from vendorbox.smoke.results import Result, summary

_OUTPUT_LINES = 25


def show_results(results: Sequence[Result]) -> None:
    for result in results:
        if result.status == "failed":
            _show_failure(result)
    rows = [
        (
            each.partition or "",
            each.box,
            each.check,
            each.status,
            each.card or each.device,
            f"{each.seconds:.1f} s",
            size(each.memory.peak) if each.memory and each.memory.peak else "",
            "; ".join(filter(None, [each.cause or each.message.partition("\n")[0], *each.notes])),
        )
        for each in results
    ]
    if rows:
        output.show_table(["Partition", "Box", "Check", "Result", "Device", "Time", "Peak", "Note"], rows)
    output.say(f"\n{summary(results)}")


def _show_failure(result: Result) -> None:
    first, *later = (step for step in result.steps if step.status == "failed")
    where = f" on {result.partition}" if result.partition else ""
    output.say(f"{result.box}: {result.check} failed{where} in step `{first.name}`")
    parts = [
        *(f"| {line}" for line in result.output.splitlines()[-_OUTPUT_LINES:]),
        result.traceback,
        *(line for line in result.message.splitlines() if line not in result.traceback),
        *(f"Step `{step.name}` failed too: {step.message}" for step in later),
        result.hint and f"fix: {result.hint}",
    ]
    output.say(textwrap.indent("\n".join(filter(None, parts)), "  ") + "\n")
