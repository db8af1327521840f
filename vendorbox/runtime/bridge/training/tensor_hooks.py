"""Hooks on a tensor's gradient, which must run in whichever process works that gradient out."""

from __future__ import annotations

import contextlib
import functools
import weakref
from typing import Any, Callable, Iterator


class _HandedOver:
    """Takes the place of a hook that the other process calls from now on, so that its handle still removes it."""

    def __init__(self, hook: Callable[[Any], Any]) -> None:
        self.hook = hook

    def __call__(self, gradient: Any) -> None:
        return None


def is_retained(tensor: Any) -> bool:
    """Whether torch itself fills the `.grad` of this inner tensor. Old torch does it by an ordinary hook."""
    return bool(getattr(tensor, "retains_grad", False)) and hasattr(type(tensor), "retains_grad")


def has_new(tensor: Any, was_retained: bool) -> bool:
    """Whether `hand_over` would find anything."""
    hooks = tensor._backward_hooks
    if hooks and any(type(hook) is not _HandedOver for hook in hooks.values()):
        return True
    return not was_retained and is_retained(tensor)


def hand_over(tensor: Any, was_retained: bool) -> tuple[Any, ...]:
    """Silences the new hooks of an argument, and gives them for its original, which alone sees the whole gradient."""
    hooks = tensor._backward_hooks or {}
    found = []
    for key, hook in list(hooks.items()):
        if type(hook) is not _HandedOver:
            hooks[key] = _HandedOver(hook)
            found.append(_while_in(hooks, key))
    if not was_retained and is_retained(tensor):
        found.append(_retaining(weakref.ref(tensor)))
    return tuple(found)


def _while_in(hooks: dict[int, Any], key: int) -> Callable[[Any], Any]:
    return lambda gradient: hooks[key].hook(gradient) if key in hooks else None


def _retaining(reference: Any) -> Callable[[Any], None]:
    total = None

    def retain(gradient: Any) -> None:
        nonlocal total
        total = gradient.clone() if total is None else total + gradient
        tensor = reference()
        if tensor is not None:
            tensor.grad = total.clone()  # in place of the part that torch has seen here

    return retain


def as_function(hook: Any) -> Callable[[Any], Any]:
    """A hook of the other process's, for `register_hook`. A gradient that is undefined does not reach it."""
    return lambda gradient: None if gradient is None else hook(gradient)


@contextlib.contextmanager
def silenced(leaves: list[Any]) -> Iterator[None]:
    """A context in which the hooks of leaves do not run, since they will where the gradient is added to `.grad`."""
    tables = [leaf._backward_hooks for leaf in leaves if leaf._backward_hooks]
    quiet = [(table, key, hook) for table in tables for key, hook in table.items() if type(hook) is not _HandedOver]
    for table, key, hook in quiet:
        table[key] = _HandedOver(hook)
    try:
        yield
    finally:
        for table, key, hook in quiet:
            if key in table:
                table[key] = hook


class LeafHooks:
    """Has the hooks of a leaf run on its counterpart's gradient too, and the other way round."""

    _sent: tuple[int, ...] = ()
    _theirs: Any = None  # the handle of the one hook here that runs those of the counterpart

    def _own(self, tensor: Any) -> tuple[int, ...]:
        hooks = tensor._backward_hooks
        return tuple(key for key in hooks if self._theirs is None or key != self._theirs.id) if hooks else ()

    def differ(self, tensor: Any) -> bool:
        """Whether a hook has been added or removed."""
        return bool(tensor._backward_hooks or self._sent) and self._own(tensor) != self._sent

    def change(self, tensor: Any) -> Callable[[Any], Any] | None:
        """A function that runs the tensor's own hooks, or None if it has none. From now on it counts as sent."""
        self._sent = self._own(tensor)
        return functools.partial(_run, tensor._backward_hooks, self._sent) if self._sent else None

    def apply(self, tensor: Any, run: Any) -> None:
        """Takes on the hooks of the counterpart."""
        if self._theirs is not None:
            self._theirs.remove()
        self._theirs = tensor.register_hook(as_function(run)) if run is not None and tensor.requires_grad else None


def _run(hooks: dict[int, Any], keys: tuple[int, ...], gradient: Any) -> Any:
    for key in keys:
        result = hooks[key](gradient) if key in hooks else None
        gradient = gradient if result is None else result
    return gradient
