"""Notes each network that is constructed, with its arguments, and which of them an optimizer gets."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from types import FrameType
from typing import Any, Callable, Iterator, Sequence

import torch

from vendorbox.runtime import layout
from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.finding.cheap_weights import count_parameters
from vendorbox.runtime.checks.finding.descriptions import UNKNOWN
from vendorbox.runtime.checks.finding.signatures import training_methods
from vendorbox.runtime.checks.finding.tracing.describing import Describer, like

_LEVELS = 3  # of models within models that are reported, since the outer ones may only be trainers
_NEARLY_ALL = 0.9  # of a holder's parameters
_WRAPPERS = (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel, torch.nn.ModuleList, torch.nn.ModuleDict)
_PLAIN = (bool, int, float, str, list, tuple)
_MOST_REPORTED = 30  # on each level


class _Construction:
    def __init__(
        self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any], parent: _Construction | None
    ) -> None:
        self.module = module
        self.args = args
        self.kwargs = kwargs
        self.parent = parent
        self.level: int = parent.level + 1 if parent else 0
        self.described: dict[str, Any] | None = None
        self.attributes: dict[str, Any] = {}  # described; those that other code set once it was built
        self.functions: list[tuple[str, str]] = []  # the box's that were running, by file and name
        self.line: int | None = None
        self.inputs: dict[str, Any] | None = None


class Recorder:
    """Watches torch's modules in this process. `finish` is called when there is no more to learn.

    `likeliest` are the names of the classes that reading the repo points to.
    """

    def __init__(
        self,
        folder: str,
        script: str,
        likeliest: Sequence[str],
        plain_name: Callable[[str], str],
        finish: Callable[[], None],
    ) -> None:
        self._folder = folder
        self._script = script
        self._likeliest = likeliest
        self._finish = finish
        self.describer = Describer(folder, plain_name, self._describe_module)
        self._constructions: dict[int, _Construction] = {}  # by the id of the module, which each keeps alive
        self._optimised: dict[int, Any] = {}
        self._watch_torch()

    def is_building(self) -> bool:
        """Whether some network's constructor is running."""
        return self._enclosing(sys._getframe(1)) is not None

    def has_built(self) -> bool:
        """Whether any of the box's own networks has been constructed."""
        return any(each.line is not None and each.level == 0 for each in self._constructions.values())

    def sightings(self, parent: _Construction | None = None) -> list[dict[str, Any]]:
        """The box's networks that were built outside any other, each with those that it built in turn."""
        built = [each for each in list(self._constructions.values()) if each.parent is parent and each.line is not None]
        stacks = (
            [] if parent else [each for each in self._foreign_holders() if type(each.module) is torch.nn.Sequential]
        )
        return [self._sighting(each) for each in (*stacks, *built)[:_MOST_REPORTED]]

    def _foreign_holders(self) -> list[_Construction]:
        """The models of a library's class that were built outside any other, and that hold one of the box's."""
        own = {id(each.module) for each in self._constructions.values() if each.line is not None}
        outermost = [each for each in self._constructions.values() if each.parent is None and each.line is None]
        models = [
            each for each in outermost if "_modules" in vars(each.module) and not isinstance(each.module, _WRAPPERS)
        ]
        return [each for each in models if any(id(part) in own for part in each.module.modules())]

    def _is_in_foreign_model(self, module: Any) -> bool:
        holders = [each.module for each in self._foreign_holders() if each.module is not module]
        holders = [each for each in holders if any(part is module for part in each.modules())]
        return any(count_parameters(module) < _NEARLY_ALL * count_parameters(each) for each in holders)

    def _relative(self, file: str) -> str:
        return os.path.relpath(file, self._folder).replace(os.sep, "/") if file.startswith(self._folder) else ""

    def _sighting(self, construction: _Construction) -> dict[str, Any]:
        module = construction.module
        is_whole = "_modules" in vars(module)
        return {
            "model": self.describer.name(type(module)),
            "file": self._relative(self._file_of(type(module)) or ""),
            **(construction.described or self.describer.call(type(module), construction.args, construction.kwargs)),
            "functions": [each for each in construction.functions if each[0]],
            "is_in_foreign_model": is_whole and construction.parent is None and self._is_in_foreign_model(module),
            "line": construction.line,
            "attributes": construction.attributes,
            "inputs": construction.inputs,
            "parameters": count_parameters(module) if is_whole else 0,
            "is_optimised": is_whole and any(id(each) in self._optimised for each in module.parameters()),
            "has_optimizers": hasattr(type(module), "configure_optimizers"),
            "can_run": bool(training_methods(module)),
            "holds": sorted({type(each).__name__ for each in list(module.modules())[1:]}) if is_whole else [],
            "parts": self.sightings(construction),
        }

    def _file_of(self, kind: type) -> str | None:
        """The box's file that defines a class."""
        for each in kind.__mro__:
            scope = getattr(sys.modules.get(each.__module__), "__dict__", {})
            if scope.get(kind.__name__) is kind and layout.is_inside(scope.get("__file__") or os.sep, self._folder):
                return str(scope["__file__"])
        return None

    def _describe_module(self, module: Any) -> Any:
        construction = self._constructions.get(id(module))
        name = self.describer.name(type(module))
        if isinstance(module, (torch.nn.DataParallel, torch.nn.parallel.DistributedDataParallel)):
            return self._describe_module(module.module)
        if construction is None or name is None:
            return UNKNOWN
        call = construction.described or self.describer.call(type(module), construction.args, construction.kwargs)
        return {protocol.CALL: name, **call, "attributes": dict(construction.attributes)}

    def _enclosing(self, frame: FrameType) -> _Construction | None:
        for each in _frames_from(frame):
            if each.f_code.co_name == "__init__" and each.f_code.co_argcount:
                found = self._constructions.get(id(each.f_locals.get(each.f_code.co_varnames[0])))
                if found:
                    return found
        return None

    def _note_construction(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any], caller: FrameType) -> None:
        if caller.f_globals.get("__name__") in ("copy", "copyreg"):
            return
        construction = self._constructions[id(module)] = _Construction(module, args, kwargs, self._enclosing(caller))
        if construction.level < _LEVELS and self._file_of(type(module)):
            construction.described = self.describer.call(type(module), args, kwargs)  # now, before they are changed
            lines = (each.f_lineno for each in _frames_from(caller) if each.f_code.co_filename == self._script)
            construction.line = next(lines, 0)
            codes = (each.f_code for each in _frames_from(caller))
            construction.functions = [(self._relative(each.co_filename), each.co_name) for each in codes]

    def _note_call(self, module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        construction = self._constructions.get(id(module))
        if construction and construction.line is not None and not self.is_building():
            with suppress(Exception):
                call = Describer(self._folder, str, lambda _: UNKNOWN, arrays=like).call(module.forward, args, kwargs)
                construction.inputs = None if call["args"] else call["kwargs"]
            if self._optimised or type(module).__name__ in self._likeliest:  # or it is a part, being measured
                self._finish()

    def _note_attribute(self, module: Any, name: str, value: Any, setter: FrameType) -> None:
        construction = self._constructions.get(id(module))
        is_the_boxs = (
            layout.is_inside(setter.f_code.co_filename, self._folder) or setter.f_code.co_filename == self._script
        )
        if construction and is_the_boxs and setter.f_locals.get("self") is not module:
            described = self.describer.value(value)
            if described != UNKNOWN:
                construction.attributes[name] = described

    def _watch_torch(self) -> None:
        call, add_group = torch.nn.Module.__call__, torch.optim.Optimizer.add_param_group
        assign = torch.nn.Module.__setattr__

        def new(kind: Any, *args: Any, **kwargs: Any) -> Any:
            module = object.__new__(kind)
            self._note_construction(module, args, kwargs, sys._getframe(1))
            return module

        def called(module: Any, *args: Any, **kwargs: Any) -> Any:
            self._note_call(module, args, kwargs)
            return call(module, *args, **kwargs)

        def assigned(module: Any, name: str, value: Any) -> None:
            assign(module, name, value)
            if type(value) in _PLAIN:
                self._note_attribute(module, name, value, sys._getframe(1))

        def added(optimizer: Any, group: Any) -> None:
            add_group(optimizer, group)
            self._optimised.update({id(each): each for each in optimizer.param_groups[-1]["params"]})

        torch.nn.Module.__new__ = staticmethod(new)
        torch.nn.Module.__call__ = called
        torch.nn.Module.__setattr__ = assigned
        torch.optim.Optimizer.add_param_group = added


def _frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back
