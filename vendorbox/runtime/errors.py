"""The root of vendorbox's errors, and the one that a lab's code can meet."""

from __future__ import annotations


class VendorboxError(Exception):
    """A failure that the user can act on. `cause` is a stable id for programs, where one is known."""

    exit_status = 1

    def __init__(self, message: str, *, hint: str = "", cause: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class BoxError(VendorboxError, ImportError):
    """A box is unknown, or not ready to be imported from."""


class BoxMoved(BoxError):
    """A box is not at its pin, or is no longer as it was when this process began."""


class SideEffectWarning(UserWarning):
    """Importing a box changed something in the process that the box or the lab may notice."""


def nearest(name: str, known: list[str], otherwise: str) -> str:
    """A hint for a misspelt name."""
    import difflib

    matches = difflib.get_close_matches(name, known, n=1)
    return f"did you mean `{matches[0]}`?" if matches else otherwise
