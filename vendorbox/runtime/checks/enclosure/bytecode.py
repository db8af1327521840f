"""Gives libraries' bytecode a place that a check may write, or every check would compile them anew."""

from __future__ import annotations

import os
from importlib.machinery import SourceFileLoader
from typing import Any

from vendorbox.runtime import layout
from vendorbox.runtime.checks.protocol import Job


def keep_bytecode(job: Job) -> None:
    """Sends libraries' new bytecode to the job's folder for it.

    Unlike `sys.pycache_prefix`, this still uses what a library has. Python tells by itself what is out of date.
    """
    loader: Any = SourceFileLoader
    get_data = loader.get_data
    set_data = loader.set_data

    def kept(path: Any) -> str | None:
        is_bytecode = isinstance(path, str) and path.endswith(".pyc") and os.path.isabs(path)
        if not is_bytecode or layout.is_inside(path, job["scratch"]) or layout.is_inside(path, job["copy"]):
            return None
        return str(job["bytecode"] + os.path.splitdrive(os.path.normpath(path))[1])

    def get_kept_data(self: Any, path: Any) -> Any:
        kept_path = kept(path)
        return get_data(self, kept_path if kept_path and os.path.exists(kept_path) else path)

    def set_kept_data(self: Any, path: Any, data: bytes, **options: Any) -> None:
        set_data(self, kept(path) or path, data, **options)

    if job["bytecode"]:
        loader.get_data = get_kept_data
        loader.set_data = set_kept_data
