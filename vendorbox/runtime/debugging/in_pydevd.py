"""Breakpoints in a checkout, for the debuggers that stand on pydevd: debugpy, which VS Code uses, and PyCharm's."""

from __future__ import annotations

import sys
from typing import Any

from vendorbox.runtime.debugging.counterparts import as_it_runs, in_checkout, running_lines, same_in_checkout

_adapted: set[type] = set()


def adapt(kind: Any) -> None:
    """Has debuggers of this class repeat each breakpoint of a checkout in the file that runs."""
    if kind in _adapted:
        return
    _adapted.add(kind)
    consolidate = kind.consolidate_breakpoints
    on_change = kind.on_breakpoints_changed

    def consolidate_breakpoints(debugger: Any, *arguments: Any) -> None:
        consolidate(debugger, *arguments)
        _repeat_breakpoints(debugger)

    def on_breakpoints_changed(debugger: Any, *arguments: Any, **options: Any) -> None:
        _repeat_breakpoints(debugger)  # all of a file's are removed with no more than this
        on_change(debugger, *arguments, **options)

    kind.consolidate_breakpoints = consolidate_breakpoints
    kind.on_breakpoints_changed = on_breakpoints_changed
    _show_checkout()


def _repeat_breakpoints(debugger: Any) -> None:
    """Gives each file that runs its own breakpoints, and those of the checkout's file, by line."""
    by_file = debugger.breakpoints
    for running in {as_it_runs(file) or file for file in list(by_file)}:
        file = in_checkout(running)
        if file:
            lines = running_lines(file, running)
            repeated = {lines[line]: each for line, each in by_file.get(file, {}).items() if line in lines}
            own = debugger.file_to_id_to_line_breakpoint.get(running, {})
            by_file[running] = {**repeated, **{each.line: each for each in own.values()}}


def adapt_running_debugger() -> None:
    """Adapts the debugger that has started this process, with the breakpoints that it has already."""
    debugger = sys.modules["_pydevd_bundle.pydevd_constants"].GlobalDebuggerHolder.global_dbg
    if debugger is not None:
        adapt(type(debugger))
        for file, by_id in list(debugger.file_to_id_to_line_breakpoint.items()):
            debugger.consolidate_breakpoints(file, by_id, debugger.breakpoints)


def _show_checkout() -> None:
    """Has debugpy open the checkout's file where it stops, if that has the text that runs."""
    module = sys.modules.get("_pydevd_bundle.pydevd_source_mapping")
    if module is None:
        return
    original = module.SourceMapping.map_to_client

    def map_to_client(mapping: Any, file: str, line: int) -> Any:
        same = same_in_checkout(file)
        return (same, line, True) if same else original(mapping, file, line)

    module.SourceMapping.map_to_client = map_to_client
