"""The command line: its arguments, and all printing."""

import gc
import os
import sys


def main() -> None:
    """The entry point. `run`, and a `sync` with nothing to do, end here without loading the rest of the tool."""
    arguments = sys.argv[1:]
    # Loading click would double the time that `run` takes.
    if arguments[:1] == ["run"] and arguments[1:2] not in (["--help"], ["-h"]):
        from vendorbox.cli.run import run_quickly

        run_quickly(arguments[1:])
    elif not (arguments[:1] == ["sync"] and _has_nothing_to_do(arguments)):
        # The collector's passes over the modules, as they load and at exit, are an eighth of a short command.
        gc.set_threshold(100_000)
        from vendorbox.cli.app import invoke

        status = invoke(arguments)
        gc.freeze()
        sys.exit(status)


def _has_nothing_to_do(arguments: list[str]) -> bool:
    from vendorbox.engine.stamps.stamp import recall
    from vendorbox.runtime.layout import find_project

    root = find_project(os.curdir)
    said = root and recall(root, arguments)
    if said:
        print(said)
    return bool(said)
