"""Seeing the calls of a library's function for a while, without changing which object that function is.

TorchScript, Numba and pickle all know a function by its identity.
"""

from __future__ import annotations

from types import FunctionType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # It takes the real function, the arguments and the options, and makes the call.
    Watcher = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]


def intercept(owner: Any, name: str, watcher: Watcher) -> Callable[[], None]:
    """Sends the calls of a module's or a class's function through `watcher`. Gives a function that ends this."""
    function = getattr(owner, name)
    if type(function) is FunctionType and len(function.__code__.co_freevars) < len(_FORWARDERS):
        return _replace_code(function, watcher)
    stand_in = _StandIn(owner, name, watcher)
    setattr(owner, name, stand_in)

    def end() -> None:
        if getattr(owner, name, None) is stand_in:
            setattr(owner, name, function)

    return end


def _replace_code(function: Any, watcher: Watcher) -> Callable[[], None]:
    """A Python function gets other code, which reaches it under every name that it has been imported by."""
    code = function.__code__
    keyword_defaults = function.__kwdefaults__
    real = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, function.__closure__)
    real.__kwdefaults__ = keyword_defaults
    function.__kwdefaults__ = {**(keyword_defaults or {}), "_real": real, "_watcher": watcher}
    function.__code__ = _FORWARDERS[len(code.co_freevars)].__code__

    def end() -> None:
        function.__code__ = code
        function.__kwdefaults__ = keyword_defaults

    return end


def _forwarders() -> tuple[Any, ...]:
    """Code can only replace code with as many free variables. A method that calls `super()` has one."""
    free = None

    def with_none(*arguments: Any, _real: Any, _watcher: Watcher, **options: Any) -> Any:
        return _watcher(_real, arguments, options)

    def with_one(*arguments: Any, _real: Any, _watcher: Watcher, **options: Any) -> Any:
        nonlocal free
        return _watcher(_real, arguments, options)

    return with_none, with_one


_FORWARDERS = _forwarders()


class _StandIn:
    """Takes the place of a compiled function. Whoever imports it meanwhile keeps it, so it passes for the real one."""

    def __init__(self, module: Any, name: str, watcher: Watcher) -> None:
        self.__wrapped__ = getattr(module, name)
        self._full_name = f"{module.__name__}.{name}"
        self._watcher = watcher

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return self._watcher(self.__wrapped__, arguments, options)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__wrapped__, name)

    def __eq__(self, other: object) -> bool:
        return bool(self.__wrapped__ == (other.__wrapped__ if isinstance(other, _StandIn) else other))

    def __hash__(self) -> int:
        return hash(self.__wrapped__)

    def __reduce__(self) -> tuple[Any, ...]:
        from pydoc import locate

        return locate, (self._full_name,)
