"""Which function a decorator's wrapper stands for, so that a block which the wrapper opens can cover it."""

from __future__ import annotations

from types import CodeType, FunctionType, MethodType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

    Text = tuple[str, int, int]  # a file, and the first and the last line on which a function may begin

# Flags of a code object, as `inspect` has them.
TAKES_ANY_ARGUMENTS = 0x04
GENERATOR = 0x20
COROUTINE = 0x80
ASYNC_GENERATOR = 0x200
RUNS_LATER = GENERATOR | COROUTINE | ASYNC_GENERATOR


def function_behind(callable_: Any) -> FunctionType | None:
    """The Python function that does a callable's work, past `functools.wraps`, `partial` and binding."""
    for _ in range(100):  # a mock has no end of attributes
        if not callable(callable_):
            break
        if type(callable_) is MethodType:
            callable_ = callable_.__func__
        elif type(callable_).__module__ == "functools" and hasattr(callable_, "func"):
            callable_ = callable_.func
        elif "__wrapped__" in getattr(callable_, "__dict__", ()):
            callable_ = callable_.__wrapped__
        else:
            break
    return callable_ if type(callable_) is FunctionType else None


def text_of(code: CodeType) -> Text:
    """Where a function stands, with those that are defined in it."""
    inner = [text_of(each)[2] for each in code.co_consts if isinstance(each, CodeType)]
    return code.co_filename, code.co_firstlineno, max([code.co_firstlineno, *inner])


def wrapped_by(frame: FrameType) -> list[FunctionType]:
    """The functions that a frame has in its closure, if it is a decorator's wrapper."""
    code = frame.f_code
    closure = frame.f_locals
    found = [function for function in (function_behind(closure.get(name)) for name in code.co_freevars) if function]
    if not code.co_flags & TAKES_ANY_ARGUMENTS:  # then it must have taken the function's place
        found = [each for each in found if getattr(each.__globals__.get(each.__name__), "__code__", None) is code]
    for function in found:  # the list grows, for wrappers below that do without `functools.wraps`
        if function.__code__.co_flags & TAKES_ANY_ARGUMENTS:
            found += [each for each in _in_closure(function) if each not in found]
    return found


def _in_closure(function: FunctionType) -> list[FunctionType]:
    found = []
    for cell in function.__closure__ or ():
        try:
            found.append(function_behind(cell.cell_contents))
        except ValueError:
            pass  # an empty cell
    return [each for each in found if each]


def require_run_within(wrapper: CodeType, wrapped: Any) -> None:
    """Raises if a function's body would only run once its wrapper has returned, and so outside the block."""
    function = function_behind(wrapped)
    if function is not None and function.__code__.co_flags & RUNS_LATER & ~wrapper.co_flags:
        raise TypeError(
            f"the block would end before the body of `{function.__name__}` runs\n"
            "hint: write `with vendorbox.use(...):` inside the function"
        )
