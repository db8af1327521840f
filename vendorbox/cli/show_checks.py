"""Smoke results, for the terminal."""

import re
import shlex
import textwrap
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vendorbox.cli import output
from vendorbox.smoke.results import Result, count_by_status
from vendorbox.support.text import format_count, format_size

if TYPE_CHECKING:
    from vendorbox.workflows.fix.remedies import Remedy
    from vendorbox.workflows.fix.repair import Repair

_OUTPUT_LINES = 25
_CHECK_LINES = 40
# A frame of a traceback, with its lines of source.
_TORCH_FRAME = r' +File "[^"\n]*-packages[/\\]torch[/\\][^\n]*\n(?:    [^\n]*\n)*'
_FATES = {
    "no-help": "did not help",
    "not-enough": "was not enough, and led to",
    "not-installed": "could not be installed:",
    "objected": "was taken back, since",
}


def show_run(results: Sequence[Result], repairs: "Sequence[Repair]", env: Path | None) -> None:
    """Prints the outcome of `smoke`. It ends with the verdict, or else with what is left to try."""
    told = ["\n  ".join([f"{repair.box}:", *lines]) for repair in repairs if (lines := _lines_of(repair, env))]
    has_failed = any(result.status == "failed" for result in results)
    if told and not has_failed:
        output.say("\n" + "\n\n".join(told) + "\n")
    show_results(results)
    if told and has_failed:
        output.say("\n" + "\n\n".join(told))


def show_results(results: Sequence[Result]) -> None:
    """Prints each failure in full, then a table of all checks, and then the notes on its rows."""
    for result in results:
        if result.status == "failed":
            _show_failure(result)
    rows = [
        (
            each.partition or "",
            each.box,
            each.check,
            each.status,
            each.proved,
            each.card or each.device,
            f"{each.seconds:.1f} s",
            format_size(each.memory.peak) if each.memory and each.memory.peak else "",
        )
        for each in results
    ]
    if rows:
        headings = ["Partition", "Box", "Check", "Result", "Proved", "Device", "Time", "Peak memory"]
        output.show_table(headings, rows, detail=["Peak memory"])
    notes = [
        f"{each.box}: {each.check}{_where(each)}: {note}"
        for each in results
        for note in (_reason(each), *each.notes)
        if note
    ]
    if notes:
        output.say("\n".join(["", *notes]))
    output.say(f"\n{count_by_status(results)}")


def _where(result: Result) -> str:
    return f" on {result.partition}" if result.partition else ""


def _reason(result: Result) -> str:
    """Why a check did not pass. A failure has been shown in full above the table, and a skip has not."""
    if result.status == "failed":
        return result.cause or ""
    return ": ".join(filter(None, [result.cause, result.message.partition("\n")[0]]))


def _show_failure(result: Result) -> None:
    first, *later = (step for step in result.steps if step.status == "failed")
    output.say(f"{result.box}: {result.check} failed{_where(result)} in step `{first.name}`")
    parts = [
        *(f"| {line}" for line in result.output.splitlines()[-_OUTPUT_LINES:]),
        result.traceback if output.is_verbose() else _with_torch_folded(result.traceback),
        *(line for line in result.message.splitlines() if line not in result.traceback),
        *(f"Step `{step.name}` failed too: {step.message}" for step in later),
    ]
    if result.hint:
        parts.append(f"fix: {result.hint}")
    output.say(textwrap.indent("\n".join(filter(None, parts)), "  ") + "\n")


def _with_torch_folded(traceback: str) -> str:
    """Hides torch's frames, but for the one that raised. The reader is looking for the box's own lines."""

    def folded(run: re.Match[str]) -> str:
        hidden = re.findall(_TORCH_FRAME, run[0])
        raising = "" if traceback.startswith('  File "', run.end()) else hidden.pop()
        return f"  … {format_count(len(hidden), 'frame', 'frames')} inside torch, which -v shows\n{raising}"

    return re.sub(f"(?m)^(?:{_TORCH_FRAME}){{2,}}", folded, traceback)


def describe_run(results: Sequence[Result], repairs: "Sequence[Repair]") -> dict[str, Any]:
    """The JSON of `smoke`."""
    return {"results": [asdict(result) for result in results], "fixes": _describe_repairs(repairs)}


def _describe_repairs(repairs: "Sequence[Repair]") -> list[dict[str, Any]]:
    remedies = [
        {
            "box": each.box or repair.box,
            "status": status,
            "key": each.key,
            "value": each.value,
            "reason": each.reason,
            "allow": remedy.consent,
            "detail": detail,
        }
        for repair in repairs
        for remedy, status, detail in _fates(repair)
        for each in remedy.parts()
    ]
    checks = [
        {
            "box": repair.box,
            "status": "kept" if check.is_written else "no-help",
            "key": "smoke",
            "value": "\n".join(check.lines),
            "reason": "the check that was found" if check.is_written else "the best attempt at a check",
            "allow": None,
            "detail": "",
        }
        for repair in repairs
        for check in repair.checks
    ]
    return [*remedies, *checks]


def _fates(repair: "Repair") -> "list[tuple[Remedy, str, str]]":
    return [
        *((each, "kept", "") for each in repair.kept),
        *((each, "proposed", "") for each in repair.proposed),
        *((each.remedy, each.status, each.detail) for each in repair.dropped),
    ]


def _lines_of(repair: "Repair", env: Path | None) -> list[str]:
    """What `smoke --fix` kept, and for a box that still fails, what it tried and what it proposes."""
    lines = [f"kept {each} ({each.reason})" for each in repair.kept]
    for check in repair.checks:
        lines.append("wrote this check:" if check.is_written else "found no check that passes. The best attempt:")
        shown = check.lines[:_CHECK_LINES] if check.is_written else check.lines  # an attempt is nowhere else
        lines += [f"  {line}" for line in shown]
        if len(shown) < len(check.lines):
            lines.append(f"  … and {len(check.lines) - len(shown)} more lines, in vendorbox.toml")
    if any(result.status == "failed" for result in repair.results):
        lines += [f"{each.remedy} {_FATES[each.status]} {each.detail}".rstrip() for each in repair.dropped]
        lines += [_proposal(each, repair.box, env) for each in repair.proposed]
        if not all(check.is_written for check in repair.checks):
            lines.append(
                f"finish it under [[boxes.{repair.box}.smoke]], or choose another model with --model MODULE:NAME"
            )
        elif not repair.proposed:
            lines.append("nothing is left to try for what still fails")
    return lines


def _proposal(remedy: "Remedy", box: str, env: Path | None) -> str:
    if remedy.consent:
        command = ["vendorbox", "smoke", box, "--fix", "--allow", remedy.consent]
    else:
        from vendorbox.environment.missing_packages import pip_install

        assert env is not None  # in an environment of its own, --fix installs the package
        command = [*pip_install(env), remedy.value]
    risk = "; it lets a checkpoint run any code" if remedy.value == "torch-load-any" else ""
    return f"{remedy} may help{risk}: `{shlex.join(command)}`"
