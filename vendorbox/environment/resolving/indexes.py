"""Where PyTorch's own index is from this machine. The lock has only roles, such as `pytorch/cu126`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from vendorbox.environment.programs.uv import UvError
from vendorbox.environment.resolving.pylock import PinnedIndex
from vendorbox.errors import VendorboxError
from vendorbox.support.urls import is_url

PYPI = "pypi"

_OFFICIAL = "https://download.pytorch.org/whl"


def role_of(variant: str) -> str:
    """The lock's name for the part of PyTorch's index that has a build, such as `cu126`."""
    return f"pytorch/{variant}"


def base_address() -> str:
    """The URL of PyTorch's index, or of the mirror that VENDORBOX_TORCH_INDEX names."""
    base = os.environ.get("VENDORBOX_TORCH_INDEX", "").strip() or _OFFICIAL
    return base.rstrip("/") if is_url(base) else Path(base).expanduser().absolute().as_uri()


def address_of(role: str) -> str | None:
    """The URL of the index with this role. None stands for the index that the user's uv settings name."""
    return None if role == PYPI else f"{base_address()}/{role.removeprefix('pytorch/')}"


def pinned_index(role: str, names: list[str]) -> PinnedIndex | None:
    """The index with this role as the source of these packages. None for PyPI, which needs no pinning."""
    address = address_of(role)
    return PinnedIndex(role, address, tuple(names)) if address else None


@contextmanager
def reaching(role: str) -> Iterator[None]:
    """Wraps uv's work with an index, so that a failure of PyTorch's gets the hint that suits it."""
    try:
        yield
    except UvError as error:
        address = address_of(role)
        if address and not error.is_conflict and f"/{role.removeprefix('pytorch/')}/" in error.reason:
            raise _no_answer_error(address, error) from None
        raise


def _no_answer_error(address: str, error: UvError) -> VendorboxError:
    return VendorboxError(
        f"PyTorch's index does not answer at {address}\n  {error.reason.splitlines()[-1].strip()}",
        hint='set VENDORBOX_TORCH_INDEX to a mirror of it. To take torch from PyPI, write torch-index = "pypi"',
    )
