"""What can go wrong between a lab and a worker."""

from __future__ import annotations

from vendorbox.runtime.errors import BoxError


class WorkerDied(BoxError, RuntimeError):
    """The process that held the object is gone."""


class CannotCross(BoxError, RuntimeError):
    """A value or an operation has no meaning in the other process."""


class RemoteTraceback(Exception):
    """The `__cause__` of an error from the other process: how Python would have printed it there."""
