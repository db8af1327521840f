"""Lets people debug in a box's checkout, while an overlay or a copy of it runs.

Code keeps the name of the file that runs, since scripts find their configs and their outputs through `inspect`.
So it is the debuggers that are adapted.
"""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


def install(when_imported: Callable[[str, Callable[[Any], None]], None]) -> None:
    """Adapts each debugger once it is loaded."""
    when_imported("bdb", _adapt_bdb)
    when_imported("pdb", _adapt_pdb)
    when_imported("pydevd", _adapt_pydevd)
    if "_pydevd_bundle.pydevd_constants" in sys.modules:  # PyCharm runs pydevd as a script, under another name
        from vendorbox.runtime.debugging.in_pydevd import adapt_running_debugger

        adapt_running_debugger()


def _adapt_bdb(bdb: Any) -> None:
    from vendorbox.runtime.debugging.in_pdb import adapt

    adapt(bdb)


def _adapt_pdb(pdb: Any) -> None:
    from vendorbox.runtime.debugging.in_pdb import adapt_lookup

    adapt_lookup(pdb)


def _adapt_pydevd(pydevd: Any) -> None:
    from vendorbox.runtime.debugging.in_pydevd import adapt

    adapt(pydevd.PyDB)
