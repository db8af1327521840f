"""An `import` check: the modules that it lists, or those that were found in a box with no checks."""

from __future__ import annotations

from types import ModuleType

import vendorbox
from vendorbox.runtime.checks.faults import Fault
from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.checks.protocol import Job


def check_imports(job: Job, journal: CheckJournal) -> None:
    """Imports the check's modules. It fails if that runs no file of the box."""
    names = job["check"]["modules"]
    with journal.step("import"):
        if not names:
            raise Fault("nothing-to-check", "the box has no check, and no module that is safe to import")
        modules = [vendorbox.load(job["box"], name) for name in names]
        if all(map(_is_only_a_folder, modules)):
            raise Fault("nothing-to-check", f"`{names[0]}` is a folder with no __init__.py, so no code has run")


def _is_only_a_folder(module: object) -> bool:
    return type(module) is ModuleType and "__path__" in vars(module) and not vars(module).get("__file__")
