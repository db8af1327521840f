"""`apex.amp` while mixed precision is off, when it changes nothing."""

from __future__ import annotations

from contextlib import nullcontext
from types import SimpleNamespace
from typing import Any, ContextManager

from vendorbox.runtime.errors import BoxError


def _unchanged(function: Any) -> Any:
    return function


def _ignore(*_: object) -> None:
    pass


float_function = half_function = promote_function = _unchanged
register_float_function = register_half_function = register_promote_function = load_state_dict = _ignore
state_dict = dict


def _require_off(enabled: bool) -> None:
    if enabled:
        raise BoxError(
            "the code asks apex for mixed precision, which the cure `apex-amp` does not give",
            hint="choose full precision in its options, or install apex from its source and drop the cure",
        )


def init(enabled: bool = True, **_: object) -> Any:
    """The handle of apex's older interface. It raises unless mixed precision is off."""
    _require_off(enabled)
    return SimpleNamespace(scale_loss=scale_loss, is_active=bool, wrap_optimizer=_unchanged)


def initialize(models: Any, optimizers: Any = None, enabled: bool = True, opt_level: str = "O1", **_: object) -> Any:
    """Gives the models and optimizers back unchanged. It raises unless mixed precision is off."""
    _require_off(enabled and opt_level != "O0")
    return models if optimizers is None else (models, optimizers)


def scale_loss(loss: Any, *_: object, **__: object) -> ContextManager[Any]:
    """A context that gives the loss unscaled."""
    return nullcontext(loss)


def master_params(optimizer: Any) -> Any:
    """The optimizer's own parameters, since at full precision there are no master copies."""
    return (parameter for group in optimizer.param_groups for parameter in group["params"])
