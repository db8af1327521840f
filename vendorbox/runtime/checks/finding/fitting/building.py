"""Completes a constructor's arguments, and changes them as its errors ask, until the model can be built."""

from __future__ import annotations

import dataclasses
import inspect
import os
import re
import sys
import traceback
from typing import Any, Iterator, Mapping

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.finding.cheap_weights import count_parameters, unfilled_weights
from vendorbox.runtime.checks.finding.descriptions import (
    NONE,
    PLACEHOLDER,
    UNKNOWN,
    Path,
    at,
    changed,
    has_unknown,
    name_at,
    walk,
)
from vendorbox.runtime.checks.finding.fitting.draft import FROM_OPTIONS, GUESSED, LEFT_OUT, NO_WEIGHTS, Draft
from vendorbox.runtime.checks.finding.guesses import asks_for_weights, guess_argument, holds_options
from vendorbox.runtime.checks.finding.signatures import named_parameters_of

_MOST_BUILDS = 60
_SIZE_OF_DATA = re.compile(r"vocab|token|class|feat|words|labels")  # which is 0 or None when there is no data
_NEAR_PLACEHOLDER = tuple(range(PLACEHOLDER, PLACEHOLDER + 5))  # as from `len(vocabulary) + 2`
_ANY_SIZE = 8


def complete_arguments(draft: Draft, factory: Any, options: Mapping[str, Any]) -> None:
    """Gives a value to each argument that is unknown or missing, and turns off the loading of weights."""
    parameters = {each.name: each for each in named_parameters_of(factory)}
    kwargs = draft.call["kwargs"]
    draft.none_by_default = [name for name, parameter in parameters.items() if parameter.default is None]
    for name, parameter in list(parameters.items())[len(draft.call["args"]) :]:
        if parameter.default is parameter.empty:
            if kwargs.get(name, UNKNOWN) == UNKNOWN:
                kwargs[name] = _config_for(draft, factory, parameter)
        elif kwargs.get(name) == UNKNOWN and not (parameter.default is None and _SIZE_OF_DATA.search(name)):
            del kwargs[name]
            draft.note((name,), LEFT_OUT)
        elif asks_for_weights(name) and parameter.default is True:
            kwargs.setdefault(name, True)
    changes = {}
    for path, value in walk(draft.call):
        name = name_at(path)
        is_named = bool(path) and path[-1] == name
        if value == UNKNOWN or (
            is_named and type(value) is int and value in (0, 1) and re.search(r"vocab|tokens?$", name)
        ):
            changes[path] = _value_for(draft, path, options)
        elif is_named and asks_for_weights(name) and _is_about_weights(value):
            changes[path] = False if value is True else NONE
            draft.note(path, NO_WEIGHTS)
        elif is_named and value in _NEAR_PLACEHOLDER and _SIZE_OF_DATA.search(name) and value not in options.values():
            draft.note(path, GUESSED)
    draft.call = changed(draft.call, changes)


def _config_for(draft: Draft, factory: Any, parameter: inspect.Parameter) -> Any:
    """A config of the class that the model names for it, as dataclasses and Hugging Face's models do; or unknown."""
    kind = getattr(factory, "config_class", None) if parameter.name == "config" else None
    kind = kind or parameter.annotation
    if isinstance(kind, str):
        kind = getattr(sys.modules.get(factory.__module__), kind, None)
    if not isinstance(kind, type) or not (dataclasses.is_dataclass(kind) or kind.__name__.endswith("Config")):
        return UNKNOWN
    required = [each.name for each in named_parameters_of(kind) if each.default is each.empty]
    return {protocol.CALL: draft.name_of(kind), "kwargs": dict.fromkeys(required, UNKNOWN)}


def enlarge_sizes_of_data(draft: Draft) -> bool:
    """Guesses each such size that is 1, as one that is worked out from missing data often is. False if none is."""
    ones = [path for path, value in walk(draft.call) if value is not True and value == 1 and path[-1] == name_at(path)]
    changes = {path: _value_for(draft, path, {}) for path in ones if _SIZE_OF_DATA.search(name_at(path))}
    draft.call = changed(draft.call, changes)
    return bool(changes)


def _is_about_weights(value: Any) -> bool:
    return value is True or (
        isinstance(value, str) and bool(re.search(r"[/.]|imagenet", value)) and not os.path.exists(value)
    )


def _value_for(draft: Draft, path: Path, options: Mapping[str, Any]) -> Any:
    """A value for the argument at a path: the repo's option of that name, or else a guess."""
    name = name_at(path)
    if holds_options(name):
        table = {key: value for key, value in options.items() if key != name and not has_unknown(value)}
        for key in table:
            draft.origins.setdefault(key, FROM_OPTIONS)
        return {protocol.ATTRDICT: table}
    if options.get(name, NONE) not in (NONE, 0) and not has_unknown(options[name]):
        draft.note(path, FROM_OPTIONS)
        return options[name]
    draft.note(path, GUESSED)
    guess = guess_argument(name)
    return _ANY_SIZE if guess is None else guess


def measure(draft: Draft, call: dict[str, Any] | None = None) -> int:
    """How many parameters the model has with these arguments. It raises if it cannot be built."""
    with unfilled_weights():
        return count_parameters(draft.subject(call).construct())


def build_until_it_works(draft: Draft, options: Mapping[str, Any]) -> int:
    """Mends the draft until its model can be built, and gives its size. Otherwise it raises the last error."""
    untried: Iterator[dict[str, Any]] = iter(())
    met: dict[str, Exception] = {}
    call = draft.call
    for _ in range(_MOST_BUILDS):
        try:
            size = measure(draft, call)
        except Exception as error:
            if needs_process_group(error) and not draft.keys.get("process_group"):
                draft.keys["process_group"] = True
                continue
            frames = traceback.extract_tb(error.__traceback__)
            place = f"{frames[-1].filename}:{frames[-1].lineno}:{error}"
            if place not in met and (not met or _is_further(error, list(met.values())[-1])):
                met[place] = error
                draft.call = call
                untried = _repairs(draft, error, " ".join(each.line or "" for each in frames[-3:]), options)
            call = next(untried, {})
            if not call:
                break
        else:
            draft.call = call
            return size
    raise list(met.values())[-1]


def needs_process_group(error: BaseException) -> bool:
    """Whether an error says that torch.distributed has not been started."""
    return "process group" in str(error).lower() and "initialized" in str(error)


def _is_further(error: Exception, earlier: Exception) -> bool:
    """Whether an error comes no earlier than another, in the first function where their ways part."""
    for ours, theirs in zip(traceback.walk_tb(error.__traceback__), traceback.walk_tb(earlier.__traceback__)):
        if ours[0].f_code is not theirs[0].f_code:
            break
        if ours[1] != theirs[1]:
            return ours[1] > theirs[1] or ours[0].f_code.co_name != "__init__"
    return True


def _repairs(draft: Draft, error: Exception, lines: str, options: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Other arguments that might get past an error. `lines` is the code that raised it."""
    call, said = draft.call, str(error)
    missing = re.search(r"'(?:Namespace|AttrDict)' object has no attribute '(\w+)'", said)
    key = missing[1] if missing else error.args[0] if isinstance(error, KeyError) and error.args else None
    if isinstance(key, str):
        tables = [path for path, _ in walk(call) if path[-1:] in ((protocol.NAMESPACE,), (protocol.ATTRDICT,))]
        tables = [path for path in tables if key not in at(call, path)]
        if tables:
            yield changed(call, {(*path, key): _value_for(draft, (key,), options) for path in tables})
    unexpected = re.search(r"unexpected keyword argument '(\w+)'", said)
    if unexpected:
        draft.note((unexpected[1],), LEFT_OUT)
        yield {**call, "kwargs": {name: each for name, each in call["kwargs"].items() if name != unexpected[1]}}
    for name in re.findall(r"'(\w+)'", said) if re.search(r"missing \d+ required", said) else ():
        if name not in call["kwargs"]:
            call = changed(call, {("kwargs", name): _value_for(draft, ("kwargs", name), options)})
            yield call
    words = set(re.findall(r"\w+", lines + said))
    # A default of None often only means that the caller must choose.
    unset = [name for name in draft.none_by_default if name in words and name not in call["kwargs"] and "None" in said]
    call = {**call, "kwargs": {**call["kwargs"], **dict.fromkeys(unset, NONE)}}
    named = [(path, value) for path, value in walk(call) if path and path[-1] == name_at(path)]
    for path, value in sorted(named, key=lambda each: name_at(each[0]) not in words):
        is_guess = draft.origins.get(name_at(path)) == GUESSED
        if is_guess or (name_at(path) in words and (value == NONE or value == 0)):
            for other in _other_guesses(name_at(path), value, said):
                draft.note(path, GUESSED)
                yield changed(call, {path: other})


def _other_guesses(name: str, value: Any, said: str) -> list[Any]:
    if value == NONE or value == 0:
        guess = guess_argument(name) or _ANY_SIZE
        return [[guess] * 3] if re.search(r"iterable|subscriptable|len\(\)", said) else [guess]
    if re.search(r"'(int|float)'.*(iterable|subscriptable|len\(\))|unpack non-iterable|unpack \(expected", said):
        one = value[0] if isinstance(value, list) and value else value
        return [[one] * count for count in (4, 2, 3, 5)]
    if "list index out of range" in said and isinstance(value, list):
        return [value + value[-1:]]
    return [NONE, False, 1, 64] if type(value) is int else []
