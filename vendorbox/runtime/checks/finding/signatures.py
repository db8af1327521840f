"""The parameters that a box's classes and functions take."""

from __future__ import annotations

import inspect
from typing import Any

VARIADIC = (inspect.Parameter.VAR_POSITIONAL, inspect.Parameter.VAR_KEYWORD)
# Their methods only say that they are missing.
_FRAMEWORKS = ("torch.nn.modules.module", "pytorch_lightning.", "lightning.")


def parameters_of(function: Any) -> list[inspect.Parameter]:
    """The parameters of a function, or those of the first constructor of a class that names any."""
    functions = [vars(each).get("__init__") for each in function.__mro__] if isinstance(function, type) else [function]
    for each in filter(None, functions):
        try:
            parameters = list(inspect.signature(each).parameters.values())[isinstance(function, type) :]
        except (TypeError, ValueError):
            return []
        if [parameter.kind for parameter in parameters] != list(VARIADIC):
            return parameters
    return []


def named_parameters_of(function: Any) -> list[inspect.Parameter]:
    """Those that have a name, with those of the base classes to which a constructor hands on its `**kwargs`."""
    found: dict[str, inspect.Parameter] = {}
    for each in function.__mro__ if isinstance(function, type) else [function]:
        parameters = parameters_of(each)
        for parameter in parameters:
            is_inherited_need = each is not function and parameter.default is parameter.empty
            if parameter.kind not in VARIADIC and not is_inherited_need:  # which the subclass most often fills itself
                found.setdefault(parameter.name, parameter)
        if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
            break
    return list(found.values())


def training_methods(model: Any) -> list[str]:
    """The methods through which a model might be trained, the likeliest first."""
    names = "forward compute_loss loss get_loss forward_train training_losses training_step train_step".split()  # noqa: SIM905
    own = [each for each in type(model).__mro__ if not each.__module__.startswith(_FRAMEWORKS)]
    found = [name for name in names if any(name in vars(each) for each in own)]
    # Some models leave the whole pass to their callers, and have only its stages.
    stages = [name for each in own for name in vars(each) if name.startswith("forward_") and name not in names]
    if "forward" in found and not _only_raises(model.forward):
        return found
    return [name for name in found if name != "forward"] + stages


def _only_raises(function: Any) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and code.co_names == ("NotImplementedError",)
