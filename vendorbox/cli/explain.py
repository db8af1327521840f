"""The command that reads a log."""

import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import asdict, fields
from typing import BinaryIO

import click

from vendorbox.cli import options, output
from vendorbox.cli.terminal import help_pages
from vendorbox.errors import UsageError

_HINT = "name the file that holds a command's output, or pipe that in: COMMAND 2>&1 | vendorbox explain -"


@help_pages.command(examples=["vendorbox explain slurm-4242.out", "vendorbox run train.py 2>&1 | vendorbox explain -"])
@click.argument("log", type=click.Path(allow_dash=True, readable=False))
@options.as_json
def explain(log: str, as_json: bool) -> None:
    """Find the cause of the failure in a log, and its fix.

    LOG is a file, or - for standard input. It exits with 0 whether or not it finds a cause.
    """
    from vendorbox.diagnosis import Finding, explain_stream

    with _opened(log) as stream:
        finding = explain_stream(stream)
    if as_json:
        nothing = {field.name: None for field in fields(Finding)} | {"cause": "none"}
        output.show_json(asdict(finding) if finding else nothing)
    elif finding:
        output.say(f"cause: {finding.cause}\n  {finding.meaning}\n")
        output.say(f"line {finding.line_number}:\n  {finding.line}\n")
        output.say(f"fix: {finding.fix}")
    else:
        output.say("cause: none\n  The log shows no failure whose cause vendorbox knows.")
        output.say("  If the command did fail, see that the log holds its standard error too: COMMAND 2>&1")


def _opened(log: str) -> AbstractContextManager[BinaryIO]:
    if log == "-":
        if sys.stdin is None or sys.stdin.isatty():
            raise UsageError("nothing is piped in", hint=_HINT)
        return nullcontext(sys.stdin.buffer)
    try:
        return open(log, "rb")
    except OSError as error:
        raise UsageError(f"cannot read {log}: {error.strerror}", hint=_HINT) from error
