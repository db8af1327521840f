"""Which model a check has really built, whatever callable it names."""

from __future__ import annotations

import re
from typing import Any

import torch

from vendorbox.runtime.checks.journal import CheckJournal
from vendorbox.runtime.sandbox.namespace import PACKAGE

_HOME = re.compile(rf"^{re.escape(PACKAGE)}\.\w+\.")
_TORCHSCRIPTS_OWN = re.compile(r"^__torch__\.|___torch_mangle_\d+\.")


def report_model(model: Any, journal: CheckJournal, *, has_run: bool = False) -> None:
    """Tells the journal of a model's class and size. Lazy modules have no size until the model has run."""
    lazy = getattr(torch.nn.parameter, "UninitializedParameter", ())
    parameters = list(model.parameters())
    sizes = [each.numel() for each in parameters if not isinstance(each, lazy)]
    is_known = has_run or len(sizes) == len(parameters)
    journal.write(model=_class_of(_unwrapped(model)), parameters=sum(sizes) if is_known else None)


def _unwrapped(model: Any) -> Any:
    """The model inside torch's wrappers, which say nothing about it."""
    if type(model) in (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel):
        return _unwrapped(model.module)
    compiled = model._modules.get("_orig_mod") if isinstance(model._modules, dict) else None
    return model if compiled is None else _unwrapped(compiled)


def _class_of(model: Any) -> str:
    kind = type(model)
    # A decorator may have put a subclass of the same name in the place of the repo's class.
    kind = next((each for each in kind.__mro__ if each.__name__ == each.__qualname__ == kind.__name__), kind)
    module, name = kind.__module__, kind.__qualname__
    # An old torch lacks that name, and its object raises a RuntimeError if it is asked.
    if module.startswith("torch.jit") and hasattr(type(getattr(model, "_c", None)), "qualified_name"):
        module, _, name = _TORCHSCRIPTS_OWN.sub("", model._c.qualified_name).rpartition(".")
    return f"{_HOME.sub('', module)}:{name}"
