"""An installed library that a box imports may be unable to load without a package that only the box has.

`torch.utils.tensorboard` is such, for a private Lightning with its private tensorboard.
"""

from __future__ import annotations

from vendorbox.runtime.import_locks import is_import_machinery
from vendorbox.runtime.sandbox import authors, places
from vendorbox.runtime.sandbox.namespace import Namespace, find_outside_boxes, lenders

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def lend_what_is_missing(error: BaseException, namespace: Namespace) -> bool:
    """Whether a failed import of the box's is worth another try, since the library now gets what it lacked."""
    top = str(error.name).partition(".")[0] if isinstance(error, ModuleNotFoundError) else ""
    if not top or not namespace.has_private(top) or find_outside_boxes(top) is not None:
        return False
    scope: dict[str, Any] = {}
    entry = error.__traceback__
    while entry is not None:
        scope = scope if is_import_machinery(entry.tb_frame) else entry.tb_frame.f_globals
        entry = entry.tb_next
    borrower = (_package_of(scope), top)
    if borrower in lenders or authors.author_of(scope) is not places.LIBRARY:
        return False
    lenders[borrower] = namespace
    return True


def lender_of(name: str, scope: dict[str, Any]) -> Namespace | None:
    """The box whose private package the code with these globals gets for a name."""
    return lenders.get((_package_of(scope), name.partition(".")[0]))


def _package_of(scope: dict[str, Any]) -> str:
    return str(scope.get("__package__") or scope.get("__name__"))
