"""The modules of an isolated box, under their dotted names."""

from __future__ import annotations

import sys
from types import ModuleType

from vendorbox.runtime.sandbox.dotted.walking import is_the_labs, submodule

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any

    from vendorbox.runtime.sandbox.namespace import Namespace


class WorkersModuleLoader:
    """Makes a module that passes names on to one in a box's worker.

    A proxy itself must not lie in `sys.modules`, where libraries would ask it things for as long as the process lives.
    """

    def __init__(self, namespace: Namespace, plain: str) -> None:
        self._namespace = namespace
        self._plain = plain

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        try:
            remote = self._namespace.import_from_worker(self._plain, None, whole=True, sees_lab=False)
        except ModuleNotFoundError as error:
            if not f".{error.name}".endswith(f".{self._plain}"):
                raise
            raise ModuleNotFoundError(f"No module named {module.__name__!r}", name=module.__name__) from None

        def __getattr__(name: str) -> Any:
            if name.startswith("__") and name not in ("__all__", "__version__"):
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            try:
                return getattr(remote, name)
            except AttributeError:
                if not is_the_labs(sys._getframe().f_back):
                    raise
            return submodule(module.__name__, name)

        vars(module)["__getattr__"] = __getattr__
