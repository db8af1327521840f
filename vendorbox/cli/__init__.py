"""Arguments and printing."""

import sys


def main() -> None:
    arguments = sys.argv[1:]
    # Loading click would double the time that `run` takes.
    if arguments[:1] == ["run"] and arguments[1:2] not in (["--help"], ["-h"]):
        from vendorbox.cli.run import run_quickly

        run_quickly(arguments[1:])
    else:
        from vendorbox.cli.app import invoke

        sys.exit(invoke(arguments))
