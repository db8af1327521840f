"""Arguments and printing."""

import gc
import sys


def main() -> None:
    arguments = sys.argv[1:]
    # Loading click would double the time that `run` takes.
    if arguments[:1] == ["run"] and arguments[1:2] not in (["--help"], ["-h"]):
        from vendorbox.cli.run import run_quickly

        run_quickly(arguments[1:])
    else:
        # The collector's passes over the modules, as they load and at exit, are an eighth of a short command.
        gc.set_threshold(100_000)
        from vendorbox.cli.app import invoke

        status = invoke(arguments)
        gc.freeze()
        sys.exit(status)
