"""Shows the error that ends a box's script with the files that people edit."""

from __future__ import annotations

import io
import re
import sys
from contextlib import redirect_stderr

from vendorbox.runtime.debugging.counterparts import same_in_checkout


def show_error(error: BaseException) -> None:
    """Prints an error as Python would, but names the checkout's file wherever that has the text that ran."""
    if sys.excepthook is not sys.__excepthook__ or sys.stderr is None:
        sys.excepthook(type(error), error, error.__traceback__)
        return
    with redirect_stderr(io.StringIO()) as printed:
        sys.excepthook(type(error), error, error.__traceback__)
    sys.stderr.write(re.sub(r'(?<=File ").*(?=", line )', _name_in_checkout, printed.getvalue()))


def _name_in_checkout(found: re.Match[str]) -> str:
    return same_in_checkout(found[0]) or found[0]
