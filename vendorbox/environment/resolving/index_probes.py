"""Asks indexes whether they answer: to choose one for torch, and to end a resolve that waits in vain."""

import logging
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vendorbox import process
from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.resolving.indexes import PYPI, base_address, pinned_index, reaching, role_of
from vendorbox.environment.resolving.pylock import compile_requirements
from vendorbox.errors import VendorboxError
from vendorbox.project.manifest.document import Manifest

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 2
_PROBE_SETTINGS = {"UV_HTTP_TIMEOUT": "5", "UV_HTTP_CONNECT_TIMEOUT": "5"}


def _lists_torch(role: str, root: Path, offline: bool) -> bool:
    """Whether an index has torch.

    It asks through uv, which knows the user's proxies, certificates and logins, and raises if there is no answer.
    """
    settings = {name: os.environ.get(name, value) for name, value in _PROBE_SETTINGS.items()}
    try:
        with reaching(role):
            compile_requirements(
                ["torch"],
                ["--no-deps", "--python", sys.executable],
                source=pinned_index(role, ["torch"]),
                cwd=root,
                doing="asking the index for torch",
                offline=offline,
                env={**settings, "UV_HTTP_RETRIES": "0"},
            )
    except UvError as error:
        if not error.is_conflict:
            raise
        return "not found in the" not in " ".join(error.reason.split())
    return True


def choose_torch_index(manifest: Manifest, root: Path, offline: bool) -> str:
    """The `torch-index` for a manifest that does not say: PyTorch's if that answers, and otherwise PyPI."""
    try:
        if any(_lists_torch(role_of(variant), root, offline) for variant in _variants_of_use(manifest)):
            log.info('Taking torch from PyTorch\'s index (torch-index = "pytorch")')
            return "pytorch"
    except VendorboxError as error:
        log.debug("%s", error.message)
    log.info('PyTorch\'s index does not answer at %s, so torch comes from PyPI (torch-index = "pypi")', base_address())
    return PYPI


def _variants_of_use(manifest: Manifest) -> list[str]:
    """The builds to ask the index for. A mirror may hold only some."""
    from vendorbox.hardware import facts, solver

    variants = [solver.variant_in(manifest.torch) or "cpu"]
    if any(target.gpus for target in manifest.targets):
        variants += [build.variant for build in reversed(facts.builds())]
    return list(dict.fromkeys(variants))


@contextmanager
def watching(roles: set[str], root: Path) -> Iterator[None]:
    """Ends a resolve whose index is silent. uv waits for minutes, as it must while a mirror fetches a large wheel."""
    failures: list[VendorboxError] = []
    is_over = threading.Event()

    def watch() -> None:
        try:
            for role in sorted(roles, reverse=True):
                if not is_over.is_set():
                    _lists_torch(role, root, offline=False)
        except VendorboxError as error:
            failures.append(error)
            process.end_all()

    timer = threading.Timer(_PATIENCE_SECONDS, watch)
    timer.start()
    try:
        yield
    except VendorboxError:
        if failures:
            raise failures[0] from None
        raise
    finally:
        is_over.set()
        timer.cancel()
        process.end_all()
        timer.join()
