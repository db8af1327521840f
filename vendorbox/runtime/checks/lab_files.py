"""Imports a file of the lab's that a check names, so that it imports as the box's own code does."""

from __future__ import annotations

import sys
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

from vendorbox.runtime.sandbox import router
from vendorbox.runtime.sandbox.importlib_bootstrap.loader import BoxLoader


def import_lab_file(box: str, path: str) -> ModuleType:
    """The file as a module of the box's. It is run once in a process."""
    namespace = router.enter(box)
    name = namespace.claim("__check__", unique=True)
    if name not in sys.modules:
        loader = BoxLoader(name, path, namespace)
        spec = spec_from_file_location(name, path, loader=loader)
        assert spec is not None
        __import__(namespace.package)
        module = sys.modules[name] = module_from_spec(spec)
        exec(loader.prepare(vars(module)), vars(module))  # not as an import, which would undo the check's settings
    return sys.modules[name]
