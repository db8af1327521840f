"""A `script` check: a file that defines `check(device)`, and imports as the box's own code does."""

from __future__ import annotations

import sys
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

from vendorbox.runtime import sandbox
from vendorbox.runtime.checks.journal import Journal
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader


def check_script(box: str, path: str, device: Any, journal: Journal) -> None:
    with journal.step("import"):
        namespace = sandbox.enter(box)
        name = namespace.claim("__check__", unique=True)
        loader = BoxLoader(name, path, namespace)
        spec = spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        __import__(namespace.package)
        script = sys.modules[name] = module_from_spec(spec)
        exec(loader.prepare(vars(script)), vars(script))  # not as an import, which would undo the check's settings
        if not callable(getattr(script, "check", None)):
            raise TypeError(f"{path} defines no function `check(device)`")
    with journal.step("script"):
        script.check(device)
