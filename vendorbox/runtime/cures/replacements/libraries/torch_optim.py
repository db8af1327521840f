"""The arguments that `torch.optim` once took. Whatever is not one of torch's constructors passes unchanged."""

from __future__ import annotations

import inspect
import numbers
from functools import partial
from types import FunctionType, MethodType, SimpleNamespace
from typing import Any

_SCHEDULERS = "torch.optim.lr_scheduler"
_ADAMS = ("torch.optim.adam", "torch.optim.adamw")


def _initialiser(callee: Any) -> Any:
    """The function behind a class, a bound `__init__` or a plain one, if that is written in Python."""
    function = callee.__init__ if isinstance(callee, type) else callee  # type: ignore[misc]
    function = function.__func__ if isinstance(function, MethodType) else function
    return function if isinstance(function, FunctionType) and function.__name__ == "__init__" else None


def _places(callee: Any) -> list[str]:
    """The parameters that a call's arguments fill."""
    return list(inspect.signature(_initialiser(callee)).parameters)[0 if isinstance(callee, FunctionType) else 1 :]


def taking_verbose(callee: Any) -> Any:
    """What is called. One of torch's schedulers then takes `verbose`, by its name or its place."""
    function = _initialiser(callee)
    return partial(_make_scheduler, callee) if function and function.__module__ == _SCHEDULERS else callee


def _make_scheduler(callee: Any, *arguments: Any, **options: Any) -> Any:
    places, given = _places(callee), list(arguments)
    verbose = options.pop("verbose", False)
    if "patience" in places[:-1]:  # before torch 1.7 it came next, and then it came last
        place = places.index("patience") + 1
        if place < len(given) and isinstance(given[place], bool) and places[place] != "verbose":
            verbose = given.pop(place)
    if len(given) == len(places) + 1:
        verbose = given.pop()
    if verbose and "verbose" in places[len(given) :]:
        options["verbose"] = verbose
    if "verbose" in places:
        return callee(*given, **options)
    # The constructor takes a first step, in which a subclass may read it.
    if isinstance(callee, type):
        scheduler = callee.__new__(callee)  # type: ignore[call-overload]
        scheduler.verbose = verbose
        scheduler.__init__(*given, **options)
        return scheduler
    owner: Any = callee.__self__ if isinstance(callee, MethodType) else given[0]
    owner.verbose = verbose or getattr(owner, "verbose", False)
    return callee(*given, **options)


def with_verbose(owner: Any) -> Any:
    """The owner of `.verbose`, `.print_lr` or `.is_better`: for a scheduler, something that has them."""
    if not any(each.__module__ == _SCHEDULERS for each in type(owner).__mro__):
        return owner
    gone = {"verbose": False, "print_lr": _print_rate, "is_better": getattr(owner, "_is_better", None)}
    return SimpleNamespace(**{name: getattr(owner, name, otherwise) for name, otherwise in gone.items()})


def _print_rate(is_verbose: bool, group: object, lr: float, epoch: float | None = None) -> None:
    if is_verbose:
        when = (
            "Adjusting" if epoch is None else f"Epoch {epoch:{'.2f' if isinstance(epoch, float) else '05d'}}: adjusting"
        )
        print(f"{when} learning rate of group {group} to {lr:.4e}.")


def taking_any_betas(callee: Any) -> Any:
    """What is called. torch's `Adam` and what derives from it then take any real numbers as `betas`."""
    function = _initialiser(callee)
    is_adam = isinstance(callee, type) and any(each.__module__ in _ADAMS for each in callee.__mro__)
    return partial(_make_adam, callee) if is_adam or _is_torchs_adam(function) else callee


def _is_torchs_adam(function: Any) -> bool:
    return function is not None and function.__module__ in _ADAMS


def _make_adam(callee: Any, *arguments: Any, **options: Any) -> Any:
    given = list(arguments)
    if "betas" in options:
        options["betas"] = _as_floats(options["betas"])
    elif _is_torchs_adam(_initialiser(callee)) and "betas" in _places(callee)[: len(given)]:
        place = _places(callee).index("betas")
        given[place] = _as_floats(given[place])
    return callee(*given, **options)


def _as_floats(betas: Any) -> Any:
    is_of_numbers = hasattr(betas, "__len__") and all(isinstance(each, numbers.Real) for each in betas)
    return tuple(map(float, betas)) if is_of_numbers and not all(isinstance(each, float) for each in betas) else betas
